#pragma once

#include <cstdint>
#include <ctime>

namespace offpath {

using Nanos = std::int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;

inline Nanos read_clock(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline Nanos now() noexcept { return read_clock(CLOCK_MONOTONIC); }

/// Goes on while the machine is suspended, as a lease's clock must.
inline Nanos time_since_boot() noexcept { return read_clock(CLOCK_BOOTTIME); }

/// Cheaper than `now`, and up to a scheduler tick behind it.
inline Nanos coarse_now() noexcept { return read_clock(CLOCK_MONOTONIC_COARSE); }

/// Safe for any duration.
inline Nanos deadline_after(Nanos duration) noexcept {
  constexpr Nanos kCentury = 100 * 365 * 86400LL * kSecond;
  return now() + (duration < kCentury ? duration : kCentury);
}

using Clock = Nanos (*)() noexcept;

inline Nanos thread_cpu_time() noexcept { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace offpath
