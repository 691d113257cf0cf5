/// Three stages at set rates, of which the second troubles the host, and where calls ran when.
#pragma once

#include "driver/caller.h"
#include "load/histogram.h"

namespace offpath::active {

struct Trouble {
  std::array<double, 3> rates_per_s{};
  /// Whether the host's hog runs in the second stage.
  bool has_hog = false;
  Nanos stage = 0;
  std::size_t bins = 1;
};

struct Timeline {
  /// Of the calls that were due in one part of the time.
  struct Bin {
    Histogram latencies;
    std::uint64_t on_host = 0;
  };

  std::vector<Bin> bins;
  /// From the second stage's start until a flow has left the host, and from its end until all
  /// that the host had at first are back. Empty if that has not happened.
  std::optional<Nanos> shift;
  std::optional<Nanos> return_time;
};

/// Throws `Error`, as it does if a call is lost.
Timeline drive_through(const Trouble& trouble, const Node& node, Caller& caller);

}  // namespace offpath::active
