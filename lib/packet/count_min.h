#pragma once

#include <algorithm>
#include <vector>

#include "packet/hash.h"
#include "system/failure.h"

namespace offpath::packet {

/// The flow monitor kernel: a count-min sketch, for one thread.
///
/// An estimate is never too low. It is too high by more than e / `width` of all that was added with
/// a probability of about e^-`depth`. A counter stops at its largest value.
template <std::unsigned_integral Counter>
class BasicCountMin {
 public:
  BasicCountMin(std::size_t depth, std::size_t width, std::uint64_t seed)
      : width_(width), seed_(seed) {
    require_range("a sketch's depth", depth, 1, 16);
    require_range("a sketch's width", width, 1, 1U << 28U);
    counters_.resize(depth * width);
  }

  /// Returns the key's new estimate.
  std::uint64_t add(const auto& key, Counter amount) noexcept {
    return least(key, [&](std::size_t at) {
      return counters_[at] += std::min<Counter>(amount, ~counters_[at]);
    });
  }

  [[nodiscard]] std::uint64_t estimate(const auto& key) const noexcept {
    return least(key, [&](std::size_t at) { return counters_[at]; });
  }

  void clear() noexcept { std::fill(counters_.begin(), counters_.end(), 0); }

  /// Lets the past fade.
  void halve() noexcept {
    for (Counter& counter : counters_) counter /= 2;
  }

 private:
  std::uint64_t least(const auto& key, auto counter) const noexcept {
    SeededRandom columns(hash_of(key, seed_));
    std::uint64_t found = UINT64_MAX;
    for (std::size_t row = 0; row < counters_.size(); row += width_) {
      found = std::min<std::uint64_t>(found, counter(row + scaled(columns.next(), width_)));
    }
    return found;
  }

  std::vector<Counter> counters_;
  std::uint32_t width_;
  std::uint64_t seed_;
};

using CountMin = BasicCountMin<std::uint64_t>;

}  // namespace offpath::packet
