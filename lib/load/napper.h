#pragma once

#include <sys/prctl.h>

#include "system/bell.h"
#include "transport/model_clock.h"

namespace offpath {

/// What a network thread does between steps: it naps, briefly while there has been work of late.
class Napper {
 public:
  Napper(PollerClock clock, bool spin) noexcept : clock_(clock), spin_(spin) {
    // The default would double a short nap.
    prctl(PR_SET_TIMERSLACK, 5 * kMicrosecond);
  }

  /// `bell` ends a nap early, and `has_news` prevents one.
  template <class HasNews>
  void after_step(bool was_busy, Bell& bell, HasNews has_news) {
    if (was_busy) {
      busy_at_ = coarse_now();
    } else if (ModelClock* model = clock_.model()) {
      model->pause();
    } else if (!spin_) {
      bell.wait(coarse_now() - busy_at_ < kLinger ? kShortNap : kLongNap, has_news);
    }
  }

  void after_step(bool was_busy) {
    after_step(was_busy, unrung_, [] { return false; });
  }

 private:
  static constexpr Nanos kLinger = 10 * kMillisecond;
  static constexpr Nanos kShortNap = 50 * kMicrosecond;
  static constexpr Nanos kLongNap = kMillisecond;

  PollerClock clock_;
  bool spin_;
  Nanos busy_at_ = 0;
  Bell unrung_;
};

}  // namespace offpath
