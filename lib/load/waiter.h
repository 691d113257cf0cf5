#pragma once

#include <sched.h>

#include "transport/model_clock.h"

namespace offpath {

/// What a polling loop does when a poll finds nothing: spin if it has a core to itself, else yield.
/// On a model it sleeps.
class Waiter {
 public:
  Waiter(bool spin, PollerClock clock) noexcept : spin_(spin), model_(clock.model()) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() {
    if (model_ != nullptr) model_->rest();
  }

  void busy() noexcept { idle_polls_ = 0; }

  /// Returns for how long the loop has been idle, or 0 on the many calls that skip the clock.
  Nanos idle() noexcept {
    if (model_ != nullptr) {
      model_->pause();
    } else if (!spin_) {
      sched_yield();
    }
    if (++idle_polls_ % kPollsPerClockRead != 0) return 0;
    const Nanos time = coarse_now();
    if (idle_polls_ == kPollsPerClockRead) idle_since_ = time;
    return time - idle_since_;
  }

 private:
  static constexpr std::uint64_t kPollsPerClockRead = 32;

  bool spin_;
  ModelClock* model_;
  std::uint64_t idle_polls_ = 0;
  Nanos idle_since_ = 0;
};

}  // namespace offpath
