/// A load that rises beyond what the SoC can serve and falls again, and where it was served when.
#pragma once

#include "driver/client.h"
#include "load/histogram.h"

namespace offpath::actor {

struct Surge {
  std::size_t actors = 4;
  /// Of each actor's object.
  std::size_t memory_bytes = 0;
  Nanos work = 0;
  /// Requests a second in each stage, which lasts `stage`.
  std::vector<double> rates{};
  Nanos stage = 0;
  std::size_t bins = 1;
};

/// Of the requests that were due in one part of the time.
struct SurgeBin {
  Histogram latencies;
  std::uint64_t on_host = 0;
};

/// On both nodes of group 1. An actor throws if a request is lost, doubled or out of order, or if
/// its memory has changed.
void spawn_surge(Runtime& runtime, const Surge& surge, const Placing& placing);

/// Throws `Error`.
std::vector<SurgeBin> drive_surge(Client& client, const Surge& surge);

}  // namespace offpath::actor
