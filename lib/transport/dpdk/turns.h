#pragma once

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <memory>

namespace offpath::dpdk {

/// Lets threads use a queue one at a time, without ever waiting for it.
///
/// An atomic exchange stalls until the packets just written have left the core, which costs as much
/// as the burst itself. So a sole user takes its turns with plain stores, and the thread that
/// brings a second has the kernel put a barrier into every other.
class Turns {
 public:
  struct Release {
    void operator()(std::atomic<bool>* taken) const noexcept {
      taken->store(false, std::memory_order_release);
    }
  };
  /// Empty if another thread has it.
  using Turn = std::unique_ptr<std::atomic<bool>, Release>;

  Turn take() noexcept {
    if (!shared_.load(std::memory_order_acquire)) {
      taken_alone_.store(true, std::memory_order_relaxed);
      Turn turn(&taken_alone_);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (!shared_.load(std::memory_order_acquire)) return turn;
    }
    return Turn(taken_.exchange(true, std::memory_order_acquire) ? nullptr : &taken_);
  }

  /// For set-up, one thread at a time: calls `change` while nobody has a turn. From then on there
  /// are that many users.
  template <class Change>
  void set_users(std::size_t users, Change&& change) noexcept {
    if (!shared_.exchange(true, std::memory_order_acq_rel)) {
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
      while (taken_alone_.load(std::memory_order_acquire)) sched_yield();
    }
    Turn turn;
    while (!(turn = take())) sched_yield();
    change();
    if (users <= 1 && has_barrier_) shared_.store(false, std::memory_order_release);
  }

 private:
  bool has_barrier_ = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
  std::atomic<bool> shared_{true};
  std::atomic<bool> taken_{false};
  std::atomic<bool> taken_alone_{false};
};

}  // namespace offpath::dpdk
