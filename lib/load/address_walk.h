#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "system/alignment.h"

namespace offpath {

/// Offsets for ops of one size, spread over a range. Each op has whole cache lines to itself.
/// The walk takes long strides, so that neighbours in time are far apart, and visits every slot
/// once before it repeats.
class AddressWalk {
 public:
  AddressWalk(std::uint64_t size, std::uint64_t range) noexcept
      : slot_bytes_(round_up(size, kCacheLine)),
        slots_(std::max<std::uint64_t>(range / slot_bytes_, 1)),
        end_(slots_ * slot_bytes_) {
    constexpr double kGoldenSection = 0.618;
    auto stride = static_cast<std::uint64_t>(static_cast<double>(slots_) * kGoldenSection);
    while (std::gcd(stride, slots_) != 1) ++stride;
    step_ = stride * slot_bytes_;
  }

  [[nodiscard]] std::uint64_t slots() const noexcept { return slots_; }
  [[nodiscard]] std::uint64_t slot_bytes() const noexcept { return slot_bytes_; }
  /// The memory that the walk needs.
  [[nodiscard]] std::uint64_t extent() const noexcept { return end_; }

  std::uint64_t next() noexcept {
    const std::uint64_t current = offset_;
    offset_ += step_;
    if (offset_ >= end_) offset_ -= end_;
    return current;
  }

  /// Calls `use(item, base + next())` for each item, with the walk in registers.
  template <class Items, class Use>
  void spread(Items items, std::uint64_t base, Use use) noexcept {
    const std::uint64_t step = step_;
    const std::uint64_t lap = end_;
    std::uint64_t address = base + offset_;
#pragma GCC unroll 4
    for (auto& item : items) {
      use(item, address);
      address += step;
      if (address >= base + lap) address -= lap;
    }
    offset_ = address - base;
  }

 private:
  std::uint64_t slot_bytes_;
  std::uint64_t slots_;
  std::uint64_t end_;
  std::uint64_t step_ = 0;
  std::uint64_t offset_ = 0;
};

}  // namespace offpath
