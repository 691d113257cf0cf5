/// Seeded hashes for tables and sketches. Where keys come from the network, seed with `secret()`.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "system/random.h"

namespace offpath::packet {

/// XXH3, so the same on every machine.
std::uint64_t hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed) noexcept;

inline std::uint64_t hash_of(std::string_view key, std::uint64_t seed) noexcept {
  return hash_bytes(std::as_bytes(std::span(key)), seed);
}

std::uint64_t hash_of(std::integral auto key, std::uint64_t seed) noexcept {
  return SeededRandom(static_cast<std::uint64_t>(key) ^ seed).next();
}

/// Spreads 32 bits of a hash over [0, count), without a division.
constexpr std::uint32_t scaled(std::uint32_t hash, std::uint32_t count) noexcept {
  return (std::uint64_t{hash} * count) >> 32U;
}

}  // namespace offpath::packet
