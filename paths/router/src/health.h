#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "offpath/router.h"

namespace offpath::router {

/// Written by one thread, and read by any.
template <class T>
class Shown {
 public:
  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void count() noexcept { set(get() + 1); }

 private:
  std::atomic<T> value_{};
};

/// What the reports say of one alternative, and what part of its share it is trusted with.
class Health {
 public:
  /// What an interval's reports are judged against.
  struct Yardstick {
    /// What the best other alternative would take, or this one unloaded if that is more.
    double latency_ns;
    /// While it serves this many a second, a long queue is not its fault.
    double excused_from_per_s;
  };

  void note_probe() noexcept { probes_.count(); }

  /// True if it has just been left.
  bool report(bool served, std::int64_t started_ns, std::int64_t now_ns) noexcept {
    (served ? served_ : failed_).count();
    // What began before it was left says nothing of its recovery.
    if (started_ns < left_at_ns_) return false;
    if (served) {
      latency_sum_ns_ += now_ns - started_ns;
      ++timed_;
      is_flaky_ = is_flaky_ || (failures_in_a_row_ > 0 && !is_left());
      failures_in_a_row_ = 0;
      return false;
    }
    ++failures_;
    const int most = is_flaky_ ? kFailuresToLeaveIfFlaky : kFailuresToLeave;
    failures_in_a_row_ = std::min(failures_in_a_row_ + 1, most);
    if (failures_in_a_row_ < most || is_left()) return false;
    leave(now_ns);
    return true;
  }

  /// Ends an interval, in two steps: all alternatives `close` before any is judged.
  void close(std::uint64_t routed, double elapsed_ns) noexcept;
  void judge(const Yardstick& yardstick, bool any_answered, std::int64_t now_ns) noexcept;

  [[nodiscard]] double trust() const noexcept { return trust_; }
  [[nodiscard]] bool is_left() const noexcept { return trust_ == 0; }
  /// Its last probe went well, so the next need not wait.
  [[nodiscard]] bool is_recovering() const noexcept { return is_left() && good_intervals_ > 0; }
  /// 0 until there has been a report.
  [[nodiscard]] double latency_ns() const noexcept { return latency_ns_.get(); }
  [[nodiscard]] double lowest_latency_ns() const noexcept { return lowest_latency_ns_; }
  [[nodiscard]] bool has_answered() const noexcept { return last_.timed + last_.failures > 0; }
  [[nodiscard]] bool is_silent() const noexcept {
    return silent_intervals_ >= kSilentIntervalsToSuspect;
  }
  [[nodiscard]] offpath_counters counters() const noexcept;

 private:
  static constexpr int kFailuresToLeave = 3;
  /// Where some fail all the time, a short run of them is chance.
  static constexpr int kFailuresToLeaveIfFlaky = 16;
  static constexpr int kSilentIntervalsToSuspect = 4;

  void judge_silence(bool any_answered, std::int64_t now_ns) noexcept;
  void leave(std::int64_t now_ns) noexcept;
  void set_trust(double trust) noexcept;
  void cut(std::int64_t now_ns) noexcept;
  void restore() noexcept;

  Shown<std::uint64_t> served_, failed_, probes_, times_left_;
  Shown<double> latency_ns_;
  Shown<offpath_health> state_;

  // Of the interval that is under way.
  std::int64_t latency_sum_ns_ = 0;
  std::uint64_t timed_ = 0;
  std::uint64_t failures_ = 0;
  std::uint64_t routed_before_ = 0;

  /// The one that has just closed.
  struct {
    std::uint64_t offered, timed, failures;
    double served_per_s, earlier_latency_ns;
  } last_{};

  double trust_ = 1;
  double growth_ = 0;
  double lowest_latency_ns_ = 0;
  /// A slow average, over the intervals in which it had its whole share and was not slow.
  double usual_latency_ns_ = 0;
  std::int64_t left_at_ns_ = INT64_MIN;
  std::uint64_t unanswered_ = 0;
  int failures_in_a_row_ = 0;
  int silent_intervals_ = 0;
  int slow_intervals_ = 0;
  int good_intervals_ = 0;
  bool is_flaky_ = false;
  bool is_silent_alone_ = false;
};

}  // namespace offpath::router
