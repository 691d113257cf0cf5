#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>

#include "system/failure.h"

namespace offpath {

/// A value that nobody can guess.
template <class T>
T secret() {
  T value{};
  if (getrandom(&value, sizeof value, 0) != sizeof value) {
    fail("cannot get random bytes: {}", error_text(errno));
  }
  return value;
}

/// SplitMix64: one word of state, and the same sequence on every machine and standard library.
class SeededRandom {
 public:
  explicit SeededRandom(std::uint64_t seed) noexcept : state_(seed) {}

  std::uint64_t next() noexcept {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31U);
  }

  /// In [0, 1).
  double fraction() noexcept { return static_cast<double>(next() >> 11U) * 0x1p-53; }

 private:
  std::uint64_t state_;
};

}  // namespace offpath
