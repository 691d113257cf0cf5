#pragma once

#include "actor/node.h"
#include "load/napper.h"

namespace offpath::actor {

/// What a core's thread does between steps. Unless it spins, it first yields, since an answer may
/// be near, and then naps.
class Idler {
 public:
  explicit Idler(Node& node) noexcept : node_(node), napper_({}, false) {}

  void after_step(bool was_busy, Nanos time) {
    if (was_busy) {
      idle_since_ = kNever;
      return;
    }
    const bool spins = node_.options().spin;
    if (idle_since_ == kNever) {
      idle_since_ = time;
      last_reading_ = spins ? time : thread_cpu_time();
      napper_.after_step(true);
    }
    if (spins) {
      // Looking at the others' queues without a break would slow them.
      for (std::size_t i = node_.scheduler().cores() > 1 ? kPauses : 0; i > 0; --i) relax_cpu();
    } else if (time - idle_since_ < kYieldFor) {
      sched_yield();
    } else {
      // Work that this core may not take must not keep it awake.
      napper_.after_step(false, node_.directory().bell, [this] {
        return had_news_ =
                   !had_news_ && (node_.scheduler().has_work() || node_.directory().has_outgoing());
      });
    }
    const Nanos reading = spins ? time : thread_cpu_time();
    unreported_ += reading - std::exchange(last_reading_, reading);
    if (unreported_ > kReportFrom) node_.idle_cpu += std::exchange(unreported_, 0);
  }

 private:
  static constexpr Nanos kYieldFor = 200 * kMicrosecond;
  static constexpr Nanos kReportFrom = 20 * kMicrosecond;
  static constexpr std::size_t kPauses = 32;

  Node& node_;
  Napper napper_;
  Nanos idle_since_ = kNever;
  Nanos last_reading_ = 0;
  Nanos unreported_ = 0;
  bool had_news_ = false;
};

}  // namespace offpath::actor
