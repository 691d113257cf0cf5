#pragma once

#include <functional>

#include "offpath/transport.h"
#include "system/clock.h"

namespace offpath {

/// What to do to the ops that an endpoint posts. 0 leaves a thing alone.
struct Impairment {
  Nanos delay = 0;
  double bytes_per_s = 0;
  double ops_per_s = 0;
  /// The chance that an op completes as if it had happened, although it has not.
  double loss = 0;
  std::uint64_t seed = 1;
  /// The chance that a read takes its bytes in two parts, in either order, `tear_gap` apart.
  double tearing = 0;
  Nanos tear_gap = 0;
  /// A partition. While it says so, the ops to that peer wait.
  std::function<bool(PeerId)> is_cut_off{};
};

/// The decorator for every fault test. Ops queue for a link of the given rates, wait out the
/// delay, and are handed to `inner` by a later `poll`. It holds at most `capacity` of them. The
/// largest tag is its own.
std::unique_ptr<Endpoint> impair(std::unique_ptr<Endpoint> inner, const Impairment& impairment,
                                 std::size_t capacity, Clock clock = now);

}  // namespace offpath
