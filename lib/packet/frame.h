/// Ethernet frames, without their check sequence. Any bytes are safe to pass in.
#pragma once

#include <cstddef>
#include <span>

#include "packet/flow.h"

namespace offpath::packet {

struct Parsed {
  Flaw flaw = Flaw::none;
  Flow flow{};
  /// Where the IP header and what it carries begin.
  std::uint16_t network_offset = 0;
  std::uint16_t transport_offset = 0;
  /// What follows the TCP or UDP header, or else the IP header, without the frame's padding.
  std::span<const std::byte> payload{};
};

/// Looks through up to two VLAN tags. Checksums are left to the NIC.
Parsed parse(std::span<const std::byte> frame) noexcept;
/// Of its Ethernet header and VLAN tags, whatever they carry.
std::size_t link_header_bytes(std::span<const std::byte> frame) noexcept;

/// The echo kernel: addresses the frame to its sender, which leaves its checksums valid. `parsed`
/// is of this frame or of a copy. A frame with a flaw is not changed.
void turn_around(std::span<std::byte> frame, const Parsed& parsed) noexcept;

/// Of a whole IPv4 header: sets the packet's length and protocol, and the checksum.
void seal_ip_header(std::span<std::byte> header, std::size_t length,
                    std::uint8_t protocol) noexcept;

inline constexpr std::size_t kUdpFrameHeaders = 42;

/// Puts headers before the payload that lies at `kUdpFrameHeaders`. The MAC addresses are made up
/// from the IP addresses. Throws `Error` if no IP packet has that size.
void write_udp_headers(std::span<std::byte> frame, const Flow& flow);

}  // namespace offpath::packet
