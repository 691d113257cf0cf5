#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "system/clock.h"

namespace offpath {

/// Latencies in fixed memory. Values below 256 ns are exact; above, each power of two has 128
/// buckets, so a bucket's middle is within 0.4% of every value in it.
class Histogram {
 public:
  struct Bucket {
    Nanos middle;
    std::uint64_t count;
  };

  void record(Nanos value) noexcept {
    value = std::clamp<Nanos>(value, 0, kLargest);
    const int shift = shift_for(value);
    ++counts_[(static_cast<std::size_t>(shift) << kPrecisionBits) + (value >> shift)];
    ++count_;
    sum_ += static_cast<double>(value);
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
  }

  void merge(const Histogram& other) noexcept {
    for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
    count_ += other.count_;
    sum_ += other.sum_;
    min_ = std::min(min_, other.min_);
    max_ = std::max(max_, other.max_);
  }

  /// Those that hold a value, ascending.
  [[nodiscard]] std::vector<Bucket> buckets() const {
    std::vector<Bucket> filled;
    for (std::size_t i = 0; i < counts_.size(); ++i) {
      if (counts_[i] == 0) continue;
      const std::size_t shift = std::max<std::size_t>(i >> kPrecisionBits, 1) - 1;
      const std::size_t low = (i - (shift << kPrecisionBits)) << shift;
      filled.push_back({static_cast<Nanos>(low + (std::size_t{1} << shift) / 2), counts_[i]});
    }
    return filled;
  }

  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }
  /// These three are exact, and mean nothing while the histogram is empty.
  [[nodiscard]] double mean() const noexcept { return sum_ / static_cast<double>(count_); }
  [[nodiscard]] Nanos min() const noexcept { return min_; }
  [[nodiscard]] Nanos max() const noexcept { return max_; }

 private:
  static constexpr int kPrecisionBits = 7;
  /// Three days.
  static constexpr int kValueBits = 48;
  static constexpr Nanos kLargest = (Nanos{1} << kValueBits) - 1;

  static int shift_for(Nanos value) noexcept {
    const int bits = 64 - std::countl_zero(static_cast<std::uint64_t>(value));
    return std::max(bits - kPrecisionBits - 1, 0);
  }

  std::vector<std::uint64_t> counts_ =
      std::vector<std::uint64_t>((kValueBits - kPrecisionBits + 1) << kPrecisionBits);
  std::uint64_t count_ = 0;
  double sum_ = 0;
  Nanos min_ = std::numeric_limits<Nanos>::max();
  Nanos max_ = 0;
};

}  // namespace offpath
