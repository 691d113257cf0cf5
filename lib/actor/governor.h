#pragma once

#include "actor/scheduler.h"

namespace offpath::actor {

/// What an actor has lately done on one node.
struct Activity {
  /// Messages per nanosecond.
  double rate = 0;
  /// The means of a handler, which outlasts idle times, and of the wait before it.
  double service = 0;
  double wait = 0;
  bool uses_drr = false;

  /// In cores.
  [[nodiscard]] double load() const noexcept { return rate * service; }
};

/// Moves actors between FCFS and DRR, and cores with them. It reads no clock, and is for one
/// thread.
class Governor {
 public:
  static constexpr Nanos kPeriod = kMillisecond;
  /// A step is undone only so far below the threshold that led to it.
  static constexpr double kHysteresis = 0.75;

  Governor(Scheduler& scheduler, const SchedulerOptions& options) noexcept;

  /// They are numbered in this order.
  void add(Task& task);

  /// About once a period. `other_work` is all the cores' time so far that was neither idle nor in
  /// a handler.
  void review(Nanos time, Nanos other_work) noexcept;

  [[nodiscard]] Activity activity(std::size_t task) const noexcept;
  /// Of all cores, from 0 to 1.
  [[nodiscard]] double utilization() const noexcept;

 private:
  struct Watched {
    Task* task;
    Sums last_service{};
    Sums last_sojourn{};
    /// Over the last thousand messages or so.
    Sums service{};
    /// These fade with time.
    Sums recent_service{};
    Sums recent_sojourn{};
    Nanos stays_until = 0;
    Nanos stay = 0;
  };
  struct Group {
    Sums sojourn{};
    double work = 0;
    std::size_t members = 0;
  };

  void regroup_actors(Nanos time) noexcept;
  void regroup_cores() noexcept;
  void assign(Watched& watched, bool uses_drr) noexcept;

  Scheduler& scheduler_;
  Discipline discipline_;
  double tail_threshold_;
  std::vector<Watched> watched_;
  Group fcfs_;
  Group drr_;
  Nanos last_review_ = kNever;
  Nanos last_other_work_ = 0;
  /// The time that the fading sums cover.
  double span_ = 1;
};

}  // namespace offpath::actor
