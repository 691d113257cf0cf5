#include "packet/frame.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "packet/big_endian.h"
#include "system/failure.h"

namespace offpath::packet {
namespace {

constexpr std::size_t kMac = 6;
constexpr std::size_t kEthernet = 14;
constexpr std::size_t kVlanTag = 4;
constexpr std::size_t kIp = 20;
constexpr std::size_t kUdpHeader = 8;
constexpr std::size_t kTcpHeader = 20;
constexpr std::uint16_t kIpv4Type = 0x0800;
/// The more-fragments flag and the offset.
constexpr std::uint16_t kFragmentBits = 0x3fff;

template <std::size_t Size>
void swap_with_next(std::byte* field) noexcept {
  std::array<std::byte, Size> first;
  std::memcpy(first.data(), field, Size);
  std::memcpy(field, field + Size, Size);
  std::memcpy(field + Size, first.data(), Size);
}

bool is_vlan(std::uint16_t type) noexcept { return type == 0x8100 || type == 0x88a8; }
bool has_ports(const Flow& flow) noexcept { return flow.protocol == kTcp || flow.protocol == kUdp; }

/// So that it is stored at once: a copy of it would otherwise wait for each field's store.
Flow in_one_piece(const Flow& flow) noexcept {
  static_assert(std::endian::native == std::endian::little);
  using Halves = std::uint64_t __attribute__((vector_size(sizeof(Flow))));
  const auto wide = [](std::uint64_t field, unsigned place) { return field << place; };
  return std::bit_cast<Flow>(
      Halves{flow.source | wide(flow.destination, 32),
             flow.source_port | wide(flow.destination_port, 16) | wide(flow.protocol, 32)});
}

/// 0 if the segment cannot hold the header that it claims.
std::size_t header_size(std::uint8_t protocol, std::span<const std::byte> segment) noexcept {
  if (protocol == kUdp) return segment.size() >= kUdpHeader ? kUdpHeader : 0;
  const std::size_t size = segment.size() >= kTcpHeader ? (read8(&segment[12]) >> 4U) * 4 : 0;
  return size >= kTcpHeader && size <= segment.size() ? size : 0;
}

}  // namespace

std::size_t link_header_bytes(std::span<const std::byte> frame) noexcept {
  std::size_t network = kEthernet;
  while (network <= std::min(frame.size(), kEthernet + kVlanTag) &&
         is_vlan(read16(&frame[network - 2]))) {
    network += kVlanTag;
  }
  return network;
}

Parsed parse(std::span<const std::byte> frame) noexcept {
  const std::size_t network = link_header_bytes(frame);
  if (frame.size() < network) return {Flaw::truncated};
  if (read16(&frame[network - 2]) != kIpv4Type) return {Flaw::not_ipv4};
  if (frame.size() < network + kIp) return {Flaw::truncated};

  const std::byte* ip = &frame[network];
  const std::size_t header = (read8(ip) & 0xfU) * 4;
  const std::size_t total = read16(ip + 2);
  if (read8(ip) >> 4U != 4 || header < kIp || total < header) return {Flaw::malformed};
  if (frame.size() < network + total) return {Flaw::truncated};
  if ((read16(ip + 6) & kFragmentBits) != 0) return {Flaw::fragment};

  Flow flow{.source = read32(ip + 12), .destination = read32(ip + 16), .protocol = read8(ip + 9)};
  std::span<const std::byte> rest(ip + header, total - header);
  if (has_ports(flow)) {
    const std::size_t size = header_size(flow.protocol, rest);
    if (size == 0) return {Flaw::malformed};
    flow.source_port = read16(rest.data());
    flow.destination_port = read16(rest.data() + 2);
    rest = rest.subspan(size);
  }
  return {Flaw::none, in_one_piece(flow), static_cast<std::uint16_t>(network),
          static_cast<std::uint16_t>(network + header), rest};
}

void turn_around(std::span<std::byte> frame, const Parsed& parsed) noexcept {
  if (parsed.flaw != Flaw::none) return;
  swap_with_next<kMac>(frame.data());
  swap_with_next<4>(&frame[parsed.network_offset + 12]);
  if (has_ports(parsed.flow)) swap_with_next<2>(&frame[parsed.transport_offset]);
}

void seal_ip_header(std::span<std::byte> header, std::size_t length,
                    std::uint8_t protocol) noexcept {
  write16(&header[2], length);
  header[9] = std::byte{protocol};
  write16(&header[10], 0);
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < header.size(); at += 2) sum += read16(&header[at]);
  while (sum > UINT16_MAX) sum = (sum & UINT16_MAX) + (sum >> 16U);
  write16(&header[10], ~sum);
}

void write_udp_headers(std::span<std::byte> frame, const Flow& flow) {
  require_range("a frame's size", frame.size(), kUdpFrameHeaders, kEthernet + UINT16_MAX);
  std::fill_n(frame.begin(), kUdpFrameHeaders, std::byte{0});
  // Locally administered.
  frame[0] = frame[kMac] = std::byte{2};
  write32(&frame[2], flow.destination);
  write32(&frame[kMac + 2], flow.source);
  write16(&frame[kEthernet - 2], kIpv4Type);

  std::byte* ip = &frame[kEthernet];
  ip[0] = std::byte{0x45};
  ip[8] = std::byte{64};
  write32(ip + 12, flow.source);
  write32(ip + 16, flow.destination);
  seal_ip_header({ip, kIp}, frame.size() - kEthernet, kUdp);

  write16(ip + kIp, flow.source_port);
  write16(ip + kIp + 2, flow.destination_port);
  write16(ip + kIp + 4, frame.size() - kEthernet - kIp);
}

}  // namespace offpath::packet
