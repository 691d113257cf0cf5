#pragma once

#include <limits>

#include "actor/meter.h"
#include "offpath/actor.h"
#include "system/alignment.h"
#include "system/clock.h"
#include "system/fifo.h"
#include "system/spin_lock.h"

namespace offpath::actor {

inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

/// An actor as the scheduler sees it.
struct Task {
  /// Of its handlers, and from each message's arrival to the end of its handler.
  Meter service;
  Meter sojourn;
  /// The governor sets these two.
  std::atomic<bool> uses_drr{false};
  std::atomic<Nanos> estimate{0};
  Nanos deficit = 0;
};

/// Says which actor a core runs next. It reads no clock. Any thread may enqueue; the other calls
/// for a core come from its thread.
///
/// Each core has a queue of FCFS actors, by the age of their first message, and steals what has
/// waited longer elsewhere. DRR actors share one ring, and run on the last `drr_cores` cores.
class Scheduler {
 public:
  /// An owner has this long to get to its own work, whose memory it has in its cache.
  static constexpr Nanos kStealAfter = 2 * kMicrosecond;

  Scheduler(std::size_t cores, const SchedulerOptions& options);

  [[nodiscard]] std::size_t cores() const noexcept { return cores_.size(); }
  [[nodiscard]] bool has_work() const noexcept;

  /// A task is in one queue at most, and in none while it runs. `since` is when its first message
  /// arrived.
  void enqueue(Task& task, Nanos since, std::size_t core) noexcept;
  Task* next(std::size_t core, Nanos time) noexcept;

  /// After `count` handlers, which took `service` together.
  void account(std::size_t core, Task& task, Nanos service, Nanos sojourn,
               double count = 1) noexcept;
  /// Whether the task's next message is also the core's next.
  [[nodiscard]] bool may_go_on(std::size_t core, const Task& task, Nanos since,
                               Nanos time) const noexcept;

  /// The governor sets these. With `is_drr_starved`, idle FCFS cores run DRR actors too.
  std::atomic<std::size_t> drr_cores{0};
  std::atomic<bool> is_drr_starved{false};

 private:
  struct Waiting {
    Nanos since;
    Task* task;

    bool operator<(const Waiting& other) const noexcept { return since > other.since; }
  };

  struct alignas(2 * kCacheLine) Core {
    SpinLock lock;
    std::vector<Waiting> heap;
    alignas(2 * kCacheLine) std::atomic<Nanos> oldest{kNever};
    /// Its thread's alone. The credit is how long it may put late FCFS work before DRR work.
    alignas(2 * kCacheLine) Nanos next_look = 0;
    Nanos credit = 0;
  };

  [[nodiscard]] bool serves_drr(std::size_t core) const noexcept {
    return core + drr_cores.load(std::memory_order_relaxed) >= cores_.size();
  }
  [[nodiscard]] bool has_drr_work() const noexcept {
    return ring_size_.load(std::memory_order_relaxed) > 0;
  }
  Task* next_fcfs(Core& own, Nanos time, Nanos least_wait) noexcept;
  Task* next_drr() noexcept;

  std::vector<Core> cores_;
  Nanos quantum_;
  alignas(2 * kCacheLine) SpinLock ring_lock_;
  Fifo<Task*> ring_{kMaxNumber};
  std::atomic<std::size_t> ring_size_{0};
};

}  // namespace offpath::actor
