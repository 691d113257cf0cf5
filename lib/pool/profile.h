/// What placing a pipeline needs to know, measured in a few tens of milliseconds. Times are CPU
/// time for each packet that enters the pipeline. Every call throws `Error`.
#pragma once

#include "pool/core.h"

namespace offpath::pool {

inline constexpr std::size_t kSampledPackets = 256;

/// The first packets of a capture.
Frames sample_of(const std::string& path);

struct Profile {
  /// To take a packet from memory and to parse it.
  double intake_ns = 0;
  std::vector<double> stages_ns;
};

Profile profile(Blueprint& blueprint, const Frames& sample);

struct PathCost {
  /// At the gateway, to send a packet there and to take it back changed.
  double hop_ns = 0;
  /// Of one packet alone.
  double round_trip_ns = 0;
};

/// For both ends of a probe, which may have to share their CPUs.
CoreOptions patient(CoreOptions options);
/// To a core that is not in use.
PathCost probe(const CoreOptions& options, const Address& core, const Frames& sample);

}  // namespace offpath::pool
