#pragma once

#include <atomic>

namespace offpath {

/// Earlier stores become visible before later ones, also to a NIC that reads this memory.
inline void release_to_devices() noexcept {
#ifdef __aarch64__
  // The compiler's fences reach only the other cores.
  asm volatile("dmb osh" ::: "memory");
#else
  std::atomic_thread_fence(std::memory_order_release);
#endif
}

}  // namespace offpath
