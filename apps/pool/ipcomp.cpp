/// RFC 3173 with DEFLATE (RFC 2394), in transport mode.

#include "packet/big_endian.h"
#include "packet/frame.h"
#include "pipelines.h"
#include "system/bytes.h"

namespace offpath::pool {
namespace {

constexpr std::uint8_t kIpComp = 108;
constexpr std::uint16_t kDeflate = 2;
constexpr std::size_t kIpCompHeader = 4;
/// As RFC 2394 advises.
constexpr std::size_t kLeastWorthwhile = 90;

/// What follows the IP header.
Bytes carried_by(const Packet& packet) noexcept {
  return {&packet.frame().data()[packet.transport_offset()],
          std::to_address(packet.payload().end())};
}

}  // namespace

void build_ipcomp(Pipeline& pipeline) {
  pipeline.transform("screen", [small = pipeline.reason("too_small")](Packet& packet) {
    if (packet.flaw() != Flaw::none) return packet.pass(reason_for(packet.flaw()));
    if (carried_by(packet).size() < kLeastWorthwhile) packet.pass(small);
  });
  pipeline.accelerate(
      "deflate", {Offload::Op::deflate},
      [](const Packet& packet) { return Job{carried_by(packet)}; },
      [in_vain = pipeline.reason("incompressible")](Packet& packet, std::optional<Bytes> deflated) {
        const std::size_t network = packet.network_offset();
        const std::size_t start = packet.transport_offset();
        if (!deflated || kIpCompHeader + deflated->size() >= carried_by(packet).size() ||
            !packet.resize(start + kIpCompHeader + deflated->size())) {
          return packet.pass(in_vain);
        }
        const std::span<std::byte> frame = packet.edit();
        packet::write32(&frame[start], packet::read8(&frame[network + 9]) << 24U | kDeflate);
        copy_to(*deflated, &frame[start + kIpCompHeader]);
        packet::seal_ip_header(frame.subspan(network, start - network), frame.size() - network,
                               kIpComp);
        packet.parse();
      });
}

}  // namespace offpath::pool
