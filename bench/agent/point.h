#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "load/schedule.h"
#include "offpath/transport.h"
#include "system/clock.h"
#include "system/failure.h"

namespace offpath::agent {

inline constexpr std::array<std::string_view, 5> kOpNames{"read", "write", "send", "cas", "faa"};

/// One repetition of a point, as both ends are told it. Counts and rates are per thread.
struct Point {
  OpCode op = OpCode::send;
  Mode mode = Mode::latency;
  std::uint32_t size = 8;
  /// 0 if sends go unanswered.
  std::uint32_t reply_size = 0;
  std::uint32_t depth = 1;
  std::uint32_t batch = 1;
  /// It divides `batch`, or `batch` divides it.
  std::uint32_t signal_every = 1;
  std::uint64_t range = 0;
  double rate_per_s = 0;
  /// CPU time for each op: at the target of a send, and in load mode at any other's initiator.
  Nanos work = 0;
  Nanos warmup = 0;
  Nanos duration = 0;
  /// How long nothing may complete before the point fails.
  Nanos patience = 10 * kSecond;
  /// Whether every poller has a core of its own.
  bool spin = false;
  /// Whether sends may vanish at either end.
  bool lossy = false;
  std::uint64_t seed = 1;

  [[nodiscard]] bool answered() const noexcept { return reply_size > 0; }

  [[nodiscard]] Schedule schedule() const noexcept {
    return {mode, warmup, duration, batch, rate_per_s, op == OpCode::send ? 0 : work, seed};
  }
};

/// The immediate of a send that wants an answer, which the answer repeats.
struct Ticket {
  static constexpr std::uint32_t kPresent = 1U << 31U;
  /// Marks a connection's last request of the point, whose answer must not be lazy.
  static constexpr std::uint32_t kLast = 1U << 30U;
  static constexpr std::uint32_t kNumberMask = kLast - 1;
};

/// A thread's local buffers spread over this much memory, as its remote addresses do by default:
/// some devices serialize accesses to one cache line.
inline constexpr std::size_t kBufferSpread = 64U << 10U;

/// How long a lossy transport may stay silent before what is in flight counts as lost.
inline constexpr Nanos kLossTimeout = 200 * kMillisecond;

}  // namespace offpath::agent
