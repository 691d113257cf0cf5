#pragma once

#include "load/histogram.h"

namespace offpath {

/// What one initiating thread measured.
struct Measurement {
  Histogram latencies;
  /// Requests that finished in the measured window, its length, and the CPU time in it.
  std::uint64_t ops = 0;
  Nanos window = 0;
  Nanos cpu = 0;
  /// Load mode: due, but never issued.
  std::uint64_t unserved = 0;
  /// Over the whole repetition: the ops issued, and those never answered.
  std::uint64_t issued = 0;
  std::uint64_t unanswered = 0;
};

}  // namespace offpath
