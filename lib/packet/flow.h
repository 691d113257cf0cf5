#pragma once

#include <cstdint>

#include "offpath/flow.h"
#include "packet/hash.h"

namespace offpath::packet {

inline constexpr std::uint8_t kTcp = 6;
inline constexpr std::uint8_t kUdp = 17;

inline std::uint64_t hash_of(const Flow& flow, std::uint64_t seed) noexcept {
  const std::uint64_t addresses = std::uint64_t{flow.source} << 32U | flow.destination;
  const std::uint64_t rest = std::uint64_t{flow.protocol} << 32U |
                             std::uint64_t{flow.source_port} << 16U | flow.destination_port;
  return hash_of(rest, hash_of(addresses, seed));
}

}  // namespace offpath::packet
