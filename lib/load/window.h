#pragma once

#include "load/measurement.h"
#include "load/schedule.h"
#include "load/team.h"
#include "transport/model_clock.h"

namespace offpath {

/// The measured window of a closed loop. Both its edges are moments at which requests finished, so
/// that the rate is right even when they finish rarely and in clumps.
class MeasuredWindow {
 public:
  /// `capacity` is the most requests that the thread has in flight.
  MeasuredWindow(const Schedule& schedule, std::uint64_t capacity, PollerClock clock,
                 Team::Member& member, Measurement& result) noexcept
      : result_(result),
        member_(member),
        clock_(clock),
        capacity_(capacity),
        duration_(schedule.duration),
        longest_extension_(schedule.longest_extension),
        due_(clock.now() + schedule.warmup) {}

  [[nodiscard]] bool is_open() const noexcept { return phase_ == Phase::open; }

  /// Tells it that `finished` requests have finished by `time`. False once every thread's has
  /// closed.
  bool advance(Nanos time, std::uint64_t finished) noexcept {
    if (time < due_) [[likely]]
      return true;
    // On a slow link, filling and draining the queue would otherwise set the rate.
    const bool may_wait = time < due_ + longest_extension_;
    if (phase_ == Phase::warming) {
      if ((may_wait && finished < capacity_) || !member_.may_measure()) return true;
      phase_ = Phase::open;
      began_ = time;
      due_ = time + duration_;
      finished_before_ = finished;
      cpu_before_ = clock_.cpu_time();
      return true;
    }
    if (phase_ == Phase::open) {
      if (may_wait && finished - finished_before_ < kFewestRounds * capacity_) return true;
      phase_ = Phase::closed;
      result_.cpu = clock_.cpu_time() - cpu_before_;
      result_.window = time - began_;
      result_.ops = finished - finished_before_;
    }
    return !member_.may_stop();
  }

 private:
  enum class Phase { warming, open, closed };

  static constexpr std::uint64_t kFewestRounds = 4;

  Measurement& result_;
  Team::Member& member_;
  PollerClock clock_;
  std::uint64_t capacity_;
  Nanos duration_;
  Nanos longest_extension_;
  Phase phase_ = Phase::warming;
  /// The earliest end of the phase.
  Nanos due_;
  Nanos began_ = 0;
  Nanos cpu_before_ = 0;
  std::uint64_t finished_before_ = 0;
};

}  // namespace offpath
