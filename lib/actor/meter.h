#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>

namespace offpath::actor {

/// Of some durations.
struct Sums {
  double count = 0;
  double sum = 0;
  double squares = 0;

  [[nodiscard]] double mean() const noexcept { return count > 0 ? sum / count : 0; }
  /// The mean and three standard deviations: iPipe's stand-in for the 99th percentile.
  [[nodiscard]] double tail() const noexcept {
    return count > 0 ? mean() + 3 * std::sqrt(std::max(squares / count - mean() * mean(), 0.0)) : 0;
  }

  Sums operator-(const Sums& other) const noexcept {
    return {count - other.count, sum - other.sum, squares - other.squares};
  }
  /// A moving average: what it had counts for `kept` of its weight.
  void fold(const Sums& more, double kept = 1) noexcept {
    *this = {count * kept + more.count, sum * kept + more.sum, squares * kept + more.squares};
  }
};

/// Running sums that one thread at a time adds to, and any may read.
class Meter {
 public:
  void add(double value, double times = 1) noexcept {
    const Sums before = read();
    count_.store(before.count + times, std::memory_order_relaxed);
    sum_.store(before.sum + times * value, std::memory_order_relaxed);
    squares_.store(before.squares + times * value * value, std::memory_order_relaxed);
  }

  [[nodiscard]] Sums read() const noexcept {
    return {count_.load(std::memory_order_relaxed), sum_.load(std::memory_order_relaxed),
            squares_.load(std::memory_order_relaxed)};
  }

 private:
  std::atomic<double> count_{0};
  std::atomic<double> sum_{0};
  std::atomic<double> squares_{0};
};

}  // namespace offpath::actor
