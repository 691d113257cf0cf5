#pragma once

#include "offpath/transport.h"
#include "system/clock.h"

namespace offpath {

/// The time of an endpoint that runs on a timing model. Only the endpoint's thread may call it.
///
/// The model waits for a thread to react to its completions and alarms, so what the thread measures
/// does not depend on when the real scheduler lets it run.
class ModelClock {
 public:
  virtual Nanos now() noexcept = 0;

  /// Spends this much time on the thread's modelled core.
  virtual void charge(Nanos work) noexcept = 0;

  /// The thread will act at this time even if nothing completes. It replaces any earlier alarm.
  virtual void set_alarm(Nanos time) noexcept = 0;

  /// After an empty poll: sleeps until there may be more, for a few real milliseconds at most.
  virtual void pause() noexcept = 0;

  /// The thread stops polling, and the model stops waiting for it, until its next call.
  virtual void rest() noexcept = 0;

  /// For a thread's second endpoint, which then takes no core of its own. The thread keeps its two
  /// clocks together with `catch_up`, and lets this one rest while it has nothing in flight.
  virtual void share_core() noexcept = 0;
  virtual void catch_up(Nanos time) noexcept = 0;

 protected:
  ~ModelClock() = default;
};

/// The clock by which a thread times one endpoint: the model's if it has one, else the real one.
class PollerClock {
 public:
  explicit PollerClock(Endpoint& endpoint) noexcept
      : model_(dynamic_cast<ModelClock*>(&endpoint)) {}
  PollerClock() = default;

  [[nodiscard]] ModelClock* model() const noexcept { return model_; }

  [[nodiscard]] Nanos now() const noexcept {
    return model_ != nullptr ? model_->now() : offpath::now();
  }

  /// On a model every poller spins.
  [[nodiscard]] Nanos cpu_time() const noexcept {
    return model_ != nullptr ? model_->now() : thread_cpu_time();
  }

  /// Keeps the thread's core busy for that long.
  void spend(Nanos work) const noexcept {
    if (model_ != nullptr) return model_->charge(work);
    for (const Nanos end = offpath::now() + work; offpath::now() < end;) {
    }
  }

  void set_alarm(Nanos time) const noexcept {
    if (model_ != nullptr) model_->set_alarm(time);
  }

 private:
  ModelClock* model_ = nullptr;
};

}  // namespace offpath
