/// The sending end of an ESP tunnel (RFC 4303) with AES-GCM and a tag of 16 bytes (RFC 4106).

#include "packet/big_endian.h"
#include "packet/frame.h"
#include "pipelines.h"
#include "system/alignment.h"
#include "system/bytes.h"

namespace offpath::pool {
namespace {

constexpr std::uint8_t kEsp = 50;
constexpr std::uint8_t kIpInIp = 4;
constexpr std::size_t kOuterHeader = 20;
/// The SPI and the sequence number, which are also the associated data.
constexpr std::size_t kEspHeader = 8;
constexpr std::size_t kIv = 8;
constexpr std::size_t kSalt = 4;
constexpr std::size_t kTag = 16;
constexpr std::size_t kBeforeInner = kOuterHeader + kEspHeader + kIv;

struct Tunnel {
  std::uint32_t spi;
  std::uint32_t source;
  std::uint32_t destination;
  std::uint32_t first_sequence;
  /// Each run has its own, so that a key can be used again.
  std::uint64_t first_iv;
  Reason exhausted;

  void operator()(Packet& packet) const noexcept {
    if (packet.flaw() != Flaw::none) return packet.drop(reason_for(packet.flaw()));
    const std::uint64_t sequence = first_sequence + packet.number - 1;
    if (sequence > UINT32_MAX) return packet.drop(exhausted);
    const std::size_t network = packet.network_offset();
    const std::size_t inner = std::to_address(packet.payload().end()) - &packet.frame()[network];
    const std::size_t padded = round_up(inner + 2, 4);
    if (!packet.resize(network + kBeforeInner + padded + kTag))
      return packet.drop(Reason::too_long);
    std::byte* const ip = &packet.edit()[network];
    std::byte* const plain = ip + kBeforeInner;
    std::memmove(plain, ip, inner);
    for (std::size_t i = inner; i < padded - 2; ++i)
      plain[i] = static_cast<std::byte>(i - inner + 1);
    packet::write16(plain + padded - 2, (padded - 2 - inner) << 8U | kIpInIp);
    // The class of service stays, and so does "don't fragment" (RFC 4301, 5.1.2.1).
    ip[0] = std::byte{0x45};
    packet::write16(ip + 4, sequence);
    ip[8] = std::byte{64};
    packet::write32(ip + 12, source);
    packet::write32(ip + 16, destination);
    packet::seal_ip_header({ip, kOuterHeader}, kBeforeInner + padded + kTag, kEsp);
    const std::uint64_t iv = first_iv + packet.number;
    std::byte* next = ip + kOuterHeader;
    for (const std::uint64_t word : {std::uint64_t{spi}, sequence, iv >> 32U, iv})
      packet::write32(std::exchange(next, next + 4), word);
    // Its flow stays the inner one, so that the replicas share the work.
    const Flow flow = packet.flow;
    packet.parse();
    packet.flow = flow;
  }
};

}  // namespace

void build_ipsec(Pipeline& pipeline) {
  std::vector<std::byte> key;
  for (Words words(pipeline, "key"); words.has_more();)
    key.push_back(static_cast<std::byte>(words.next()));
  if (key.size() < kSalt) fail("the key lacks its salt");
  std::array<std::byte, kSalt> salt{};
  copy_to(std::span(key).last(kSalt), salt.data());
  key.erase(key.end() - kSalt, key.end());
  Words its(pipeline, "tunnel");
  pipeline.transform("encapsulate",
                     Tunnel{its.next(), its.next(), its.next(), its.next(), pipeline.salt(),
                            pipeline.reason("out_of_sequence_numbers")});
  pipeline.accelerate(
      "encrypt", {Offload::Op::encrypt, key, kEspHeader},
      [salt](const Packet& packet) {
        const Bytes esp = packet.payload();
        Job job{esp.subspan(kEspHeader + kIv, esp.size() - kEspHeader - kIv - kTag),
                {},
                esp.first(kEspHeader)};
        copy_to(esp.subspan(kEspHeader, kIv), copy_to(salt, job.nonce.data()));
        return job;
      },
      [failed = pipeline.reason("not_encrypted")](Packet& packet, std::optional<Bytes> sealed) {
        if (!sealed) return packet.drop(failed);
        copy_to(*sealed, packet.edit().last(sealed->size()).data());
      });
}

}  // namespace offpath::pool
