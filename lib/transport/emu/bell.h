#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "system/clock.h"

namespace offpath::emu {

/// Lets one thread sleep until any process has news for it. Yielding would not do: beside other
/// work, each yield costs a whole time slice, and the model takes thousands of turns.
class Bell {
 public:
  /// Sleeps unless `has_news()`, for `longest` at most.
  template <class HasNews>
  void wait(Nanos longest, HasNews has_news) noexcept {
    sleeping_.store(1);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const timespec timeout{longest / kSecond, longest % kSecond};
    if (!has_news()) syscall(SYS_futex, &sleeping_, FUTEX_WAIT, 1, &timeout);
    sleeping_.store(0, std::memory_order_relaxed);
  }

  /// Call it after publishing the news.
  void ring() noexcept {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (sleeping_.load(std::memory_order_relaxed) != 0 && sleeping_.exchange(0) != 0) {
      syscall(SYS_futex, &sleeping_, FUTEX_WAKE, 1);
    }
  }

 private:
  std::atomic<std::uint32_t> sleeping_;
};

}  // namespace offpath::emu
