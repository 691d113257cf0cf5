/// The two patterns of messages, the same for both frameworks.
#pragma once

#include <cstdint>

namespace offpath::peers {

/// Ping-pong: two actors pass one counter back and forth, so many times in all.
inline constexpr std::uint64_t kBounces = 2'000'000;

/// Fan-in: each sender sends bursts of numbers to one sink, which asks for the next after each.
inline constexpr std::uint64_t kSenders = 16;
inline constexpr std::uint64_t kBurst = 1000;
inline constexpr std::uint64_t kBursts = 200;

}  // namespace offpath::peers
