#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "system/clock.h"
#include "system/random.h"

namespace offpath {

/// The open-loop load generator: when each request of a period is due, whatever became of the
/// earlier ones. Gaps are exponential, as in a Poisson process, but scaled so that the period
/// holds the offered number of requests and chance cannot move the rate.
class Arrivals {
 public:
  Arrivals(double per_s, Nanos period, std::uint64_t seed)
      : left_(static_cast<std::uint64_t>(count_in(per_s, period))),
        gaps_(std::clamp<std::uint64_t>(left_, 1, kMaxGaps)) {
    SeededRandom random(seed);
    for (double& gap : gaps_) gap = -std::log1p(-random.fraction());
    const double mean_gap = static_cast<double>(period) / static_cast<double>(left_);
    const double scale = mean_gap * static_cast<double>(gaps_.size()) /
                         std::accumulate(gaps_.begin(), gaps_.end(), 0.0);
    for (double& gap : gaps_) gap *= scale;
  }

  /// `period`, lengthened to hold a whole number of requests. The rate is exact only in such a one.
  static Nanos whole_period(double per_s, Nanos period) noexcept {
    return std::max(period, static_cast<Nanos>(count_in(per_s, period) / per_s * kSecond));
  }

  /// Requests still to come.
  [[nodiscard]] std::uint64_t left() const noexcept { return left_; }

  /// When the next is due, from the start of the period.
  [[nodiscard]] Nanos due() const noexcept { return static_cast<Nanos>(due_); }

  void advance() noexcept {
    due_ += gaps_[next_gap_];
    if (++next_gap_ == gaps_.size()) next_gap_ = 0;
    --left_;
  }

 private:
  /// The gaps are drawn beforehand and reused, which keeps logarithms off the hot path.
  static constexpr std::uint64_t kMaxGaps = 16384;
  static constexpr double kRoundingSlack = 1e-6;

  static double count_in(double per_s, Nanos period) noexcept {
    return std::ceil(per_s * static_cast<double>(period) / kSecond - kRoundingSlack);
  }

  std::uint64_t left_;
  std::vector<double> gaps_;
  std::size_t next_gap_ = 0;
  double due_ = 0;
};

}  // namespace offpath
