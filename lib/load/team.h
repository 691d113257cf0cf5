#pragma once

#include <atomic>
#include <latch>
#include <utility>

namespace offpath {

/// The initiating threads of a point. Their rates add up only if each measures while all run.
///
/// A `held` team runs beside others, perhaps on other machines. It measures only after `open` and
/// stops only after `release`, which the harness calls once every team is ready for it.
class Team {
 public:
  Team(std::size_t size, bool held) noexcept
      : cold_(static_cast<std::ptrdiff_t>(size)),
        busy_(static_cast<std::ptrdiff_t>(size)),
        open_(!held),
        released_(!held) {}

  void await_warm() const { cold_.wait(); }
  void open() noexcept { open_.store(true, std::memory_order_release); }
  void await_measured() const { busy_.wait(); }
  void release() noexcept {
    open();
    released_.store(true, std::memory_order_release);
  }

  /// One thread's part. A thread that fails holds nobody up.
  class Member {
   public:
    explicit Member(Team& team) noexcept : team_(team) {}
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member() {
      may_measure();
      may_stop();
    }

    /// Says that it has warmed up.
    bool may_measure() noexcept {
      if (!std::exchange(warm_, true)) team_.cold_.count_down();
      return team_.cold_.try_wait() && team_.open_.load(std::memory_order_acquire);
    }

    /// Says that it has its figures.
    bool may_stop() noexcept {
      if (!std::exchange(measured_, true)) team_.busy_.count_down();
      return team_.busy_.try_wait() && team_.released_.load(std::memory_order_acquire);
    }

   private:
    Team& team_;
    bool warm_ = false;
    bool measured_ = false;
  };

 private:
  std::latch cold_;
  std::latch busy_;
  std::atomic<bool> open_;
  std::atomic<bool> released_;
};

}  // namespace offpath
