#pragma once

#include <array>
#include <string_view>

#include "system/clock.h"

namespace offpath {

enum class Mode { latency, throughput, load };

inline constexpr std::array<std::string_view, 3> kModeNames{"latency", "throughput", "load"};

/// When one thread issues its requests, and for how long.
struct Schedule {
  Mode mode = Mode::latency;
  Nanos warmup = 0;
  Nanos duration = 0;
  std::uint32_t batch = 1;
  /// These two are for load mode. `work` is the thread's CPU time before each request.
  double rate_per_s = 0;
  Nanos work = 0;
  std::uint64_t seed = 1;
  /// How much longer a closed loop's warm-up and window may last, until its queue has turned over.
  Nanos longest_extension = kSecond;
};

}  // namespace offpath
