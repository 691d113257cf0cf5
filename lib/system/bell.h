#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "system/clock.h"

namespace offpath {

/// Lets threads sleep until any process has news for them. Yielding would not do: beside other
/// work, each yield costs a whole time slice. Ringing costs no system call while nobody sleeps.
class Bell {
 public:
  /// Sleeps unless `has_news()`, for `longest` at most.
  template <class HasNews>
  void wait(Nanos longest, HasNews has_news) noexcept {
    const std::uint32_t word = word_.fetch_or(kAwaited) | kAwaited;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const timespec timeout{longest / kSecond, longest % kSecond};
    if (!has_news()) syscall(SYS_futex, &word_, FUTEX_WAIT, word, &timeout);
  }

  /// Call it after publishing the news.
  void ring() noexcept {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    std::uint32_t word = word_.load(std::memory_order_relaxed);
    if ((word & kAwaited) != 0 && word_.compare_exchange_strong(word, word + 1)) {
      syscall(SYS_futex, &word_, FUTEX_WAKE, INT_MAX);
    }
  }

 private:
  /// The other bits count the rings.
  static constexpr std::uint32_t kAwaited = 1;

  std::atomic<std::uint32_t> word_;
};

}  // namespace offpath
