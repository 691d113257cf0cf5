/// What a packet's headers say, for `offpath/pool.h`.
#pragma once

#include <array>
#include <cstdint>

namespace offpath::packet {

/// An IPv4 five-tuple, in host byte order. The ports are 0 unless it is TCP or UDP.
struct Flow {
  std::uint32_t source = 0;
  std::uint32_t destination = 0;
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
  std::uint8_t protocol = 0;
  std::array<std::uint8_t, 3> unused{};

  bool operator==(const Flow&) const = default;
};

/// Why a frame has no flow. `not_ipv4` includes IPv6.
enum class Flaw : std::uint8_t { none, truncated, not_ipv4, malformed, fragment };

}  // namespace offpath::packet
