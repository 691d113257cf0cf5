#include "health.h"

#include <algorithm>
#include <utility>

namespace offpath::router {
namespace {

/// Times the yardstick. Between the two nothing changes, which is the hysteresis.
constexpr double kSlow = 3;
constexpr double kGood = 1.75;
constexpr double kInexcusable = 100;
/// An alternative that has always been on the slow side is good at this many times its usual.
constexpr double kAsUsual = 1.25;
constexpr double kUsualSmoothing = 1.0 / 16;
constexpr std::uint64_t kServedToBeSteady = 64;
/// One slow interval may be a stall of the caller's own.
constexpr int kSlowIntervalsToCut = 2;
constexpr int kGoodIntervalsToGrow = 4;
constexpr int kGoodProbesToReturn = 3;
constexpr int kSilentIntervalsToLeave = 16;
/// A queue that has shrunk to this part of itself in an interval is draining.
constexpr double kDraining = 0.9;
constexpr double kHarshestCut = 0.5;
constexpr double kMildestCut = 0.8;
constexpr double kLeastTrust = 1.0 / 32;
constexpr double kTrustOnReturn = 1.0 / 8;
/// Growth starts slowly, in case the trouble is still there, and gathers pace.
constexpr double kFirstGrowth = 0.02;
constexpr double kAcceleration = 1.25;
constexpr double kFastestGrowth = 0.25;
/// Of an interval's reports.
constexpr std::uint64_t kTolerableOneFailureIn = 4;

}  // namespace

void Health::close(std::uint64_t routed, double elapsed_ns) noexcept {
  last_ = {routed - std::exchange(routed_before_, routed), timed_, std::exchange(failures_, 0),
           1e9 * static_cast<double>(timed_) / elapsed_ns, latency_ns()};
  if (timed_ == 0) return;
  const double mean = static_cast<double>(std::exchange(latency_sum_ns_, 0)) /
                      static_cast<double>(std::exchange(timed_, 0));
  latency_ns_.set(mean);
  lowest_latency_ns_ = lowest_latency_ns_ > 0 ? std::min(lowest_latency_ns_, mean) : mean;
}

/// While no other answers either, it may be the caller that has stopped reporting.
void Health::judge_silence(bool any_answered, std::int64_t now_ns) noexcept {
  unanswered_ += last_.offered;
  if (is_left() && last_.offered > 0) good_intervals_ = 0;
  if (is_left() || unanswered_ < kFailuresToLeave) return;
  silent_intervals_ = std::min(silent_intervals_ + 1, kSilentIntervalsToLeave);
  is_silent_alone_ = is_silent() && (is_silent_alone_ || any_answered);
  if (is_silent_alone_ && silent_intervals_ == kSilentIntervalsToLeave) leave(now_ns);
}

void Health::judge(const Yardstick& yardstick, bool any_answered, std::int64_t now_ns) noexcept {
  if (!has_answered()) return judge_silence(any_answered, now_ns);
  unanswered_ = silent_intervals_ = 0;
  if (last_.failures == 0 && last_.timed >= kServedToBeSteady) is_flaky_ = false;
  const bool fails = last_.failures * kTolerableOneFailureIn > last_.timed + last_.failures;
  const double slowness = latency_ns() / yardstick.latency_ns;
  const bool excused =
      last_.served_per_s >= yardstick.excused_from_per_s && slowness < kInexcusable;
  const bool is_slow = fails || (slowness > kSlow && !excused);
  const bool is_good = excused || slowness <= kGood || latency_ns() <= kAsUsual * usual_latency_ns_;
  slow_intervals_ = is_slow ? slow_intervals_ + 1 : 0;
  good_intervals_ = is_good && !is_slow ? good_intervals_ + 1 : 0;
  if (trust_ == 1 && slowness <= kSlow) {
    usual_latency_ns_ += (latency_ns() - usual_latency_ns_) * kUsualSmoothing;
  }
  if (good_intervals_ == 0) growth_ = 0;
  if (is_left()) {
    if (good_intervals_ >= kGoodProbesToReturn) set_trust(kTrustOnReturn);
  } else if (slow_intervals_ >= kSlowIntervalsToCut) {
    if (fails || latency_ns() > kDraining * last_.earlier_latency_ns) cut(now_ns);
  } else if (good_intervals_ >= kGoodIntervalsToGrow) {
    restore();
  }
  good_intervals_ = std::min(good_intervals_, kGoodIntervalsToGrow);
  slow_intervals_ = std::min(slow_intervals_, kSlowIntervalsToCut);
}

/// To a little less than it has been serving.
void Health::cut(std::int64_t now_ns) noexcept {
  const double kept_up = static_cast<double>(last_.timed) / static_cast<double>(last_.offered + 1);
  // It is serving more than it is given, so its queue will drain.
  if (kept_up * kMildestCut > 1) return;
  set_trust(trust_ * std::clamp(kept_up * kMildestCut, kHarshestCut, kMildestCut));
  if (trust_ < kLeastTrust) leave(now_ns);
}

void Health::restore() noexcept {
  growth_ = std::clamp(growth_ * kAcceleration, kFirstGrowth, kFastestGrowth);
  set_trust(std::min(trust_ * (1 + growth_), 1.0));
}

void Health::leave(std::int64_t now_ns) noexcept {
  set_trust(0);
  times_left_.count();
  left_at_ns_ = now_ns;
  latency_sum_ns_ = 0;
  timed_ = unanswered_ = 0;
  good_intervals_ = silent_intervals_ = 0;
}

void Health::set_trust(double trust) noexcept {
  trust_ = trust;
  state_.set(trust == 1 ? OFFPATH_HEALTHY : trust > 0 ? OFFPATH_SLOWED : OFFPATH_LEFT);
}

offpath_counters Health::counters() const noexcept {
  return {0, served_.get(), failed_.get(), probes_.get(), times_left_.get(),
          0, latency_ns(),  state_.get()};
}

}  // namespace offpath::router
