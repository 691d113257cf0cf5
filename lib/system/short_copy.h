#pragma once

#include <cstddef>
#include <cstring>

namespace offpath {

inline constexpr std::size_t kShortCopyBytes = 64;

/// Copies up to `kShortCopyBytes` bytes, as overlapping moves of fixed sizes that need no call.
inline void copy_short(std::byte* to, const std::byte* from, std::size_t length) noexcept {
  const auto move_ends = [&]<std::size_t Width>() {
    std::memcpy(to, from, Width);
    std::memcpy(to + length - Width, from + length - Width, Width);
  };
  if (length == 8) {
    std::memcpy(to, from, 8);
  } else if (length >= 32) {
    move_ends.operator()<32>();
  } else if (length >= 16) {
    move_ends.operator()<16>();
  } else if (length >= 8) {
    move_ends.operator()<8>();
  } else {
    for (std::size_t i = 0; i < length; ++i) to[i] = from[i];
  }
}

inline void copy_mostly_short(std::byte* to, const std::byte* from, std::size_t length) noexcept {
  if (length <= kShortCopyBytes) return copy_short(to, from, length);
  std::memcpy(to, from, length);
}

}  // namespace offpath
