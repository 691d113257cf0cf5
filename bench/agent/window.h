#pragma once

#include <atomic>

#include "agent/measurement.h"
#include "agent/point.h"

namespace offpath::agent {

/// The initiating threads of a point. Their rates add up only if each measures while all run.
class Team {
 public:
  Team(std::size_t size, Nanos origin) noexcept : absent_(size), busy_(size), origin_(origin) {}

  /// When the warm-up starts.
  [[nodiscard]] Nanos origin() const noexcept { return origin_; }

  void arrive() noexcept { absent_.fetch_sub(1, std::memory_order_release); }
  [[nodiscard]] bool is_complete() const noexcept {
    return absent_.load(std::memory_order_acquire) == 0;
  }

  /// A thread has its figures, or has failed.
  void finish() noexcept { busy_.fetch_sub(1, std::memory_order_release); }
  [[nodiscard]] bool has_finished() const noexcept {
    return busy_.load(std::memory_order_acquire) == 0;
  }

 private:
  std::atomic<std::size_t> absent_;
  std::atomic<std::size_t> busy_;
  Nanos origin_;
};

/// The measured window of a closed loop. Both its edges are moments at which requests finished, so
/// that the rate is right even when they finish rarely and in clumps.
class Window {
 public:
  /// `capacity` is the most requests that the thread has in flight.
  Window(const Point& point, std::uint64_t capacity, Team& team, Measurement& result) noexcept
      : result_(result),
        team_(team),
        capacity_(capacity),
        duration_(point.duration),
        due_(team.origin() + point.warmup) {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() {
    if (phase_ != Phase::closed) team_.finish();
  }

  [[nodiscard]] bool is_open() const noexcept { return phase_ == Phase::open; }

  /// Tells it that `finished` requests have finished by `time`. False once every thread's has
  /// closed.
  bool advance(Nanos time, std::uint64_t finished) noexcept {
    if (time < due_) [[likely]]
      return true;
    // On a slow link, filling and draining the queue would otherwise set the rate.
    const bool may_wait = time < due_ + kLongestExtension;
    if (phase_ == Phase::warming) {
      if (!team_.is_complete() || (may_wait && finished < capacity_)) return true;
      phase_ = Phase::open;
      result_.began = time;
      due_ = time + duration_;
      finished_before_ = finished;
      cpu_before_ = thread_cpu_time();
      return true;
    }
    if (phase_ == Phase::open) {
      if (may_wait && finished - finished_before_ < kFewestRounds * capacity_) return true;
      phase_ = Phase::closed;
      result_.cpu = thread_cpu_time() - cpu_before_;
      result_.window = time - result_.began;
      result_.ops = finished - finished_before_;
      team_.finish();
    }
    return !team_.has_finished();
  }

 private:
  enum class Phase { warming, open, closed };

  static constexpr std::uint64_t kFewestRounds = 4;
  static constexpr Nanos kLongestExtension = kSecond;

  Measurement& result_;
  Team& team_;
  std::uint64_t capacity_;
  Nanos duration_;
  Phase phase_ = Phase::warming;
  /// The earliest end of the phase.
  Nanos due_;
  Nanos cpu_before_ = 0;
  std::uint64_t finished_before_ = 0;
};

}  // namespace offpath::agent
