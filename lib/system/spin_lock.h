#pragma once

#include <sched.h>

#include <atomic>

namespace offpath {

inline void relax_cpu() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// For sections of a few instructions. A waiter soon yields, in case the holder lacks a core.
class SpinLock {
 public:
  bool try_lock() noexcept {
    return !is_held_.load(std::memory_order_relaxed) &&
           !is_held_.exchange(true, std::memory_order_acquire);
  }
  void lock() noexcept {
    if (is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      wait();
  }
  void unlock() noexcept { is_held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait() noexcept {
    constexpr unsigned kSpins = 256;
    for (unsigned tries = 0; !try_lock(); ++tries)
      tries < kSpins ? relax_cpu() : void(sched_yield());
  }

  std::atomic<bool> is_held_{false};
};

}  // namespace offpath
