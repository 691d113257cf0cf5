#pragma once

#include <functional>
#include <memory>

#include "accel/engine.h"

namespace offpath::accel {

/// Something that may be able to do an op.
struct Candidate {
  /// A library, as in `isa-l`, or a DPDK driver, as in `dpdk:compress_isal`.
  std::string name;
  /// False for all that runs on the CPU, DPDK's software drivers included.
  bool hardware = false;
  /// Throws `Error` if it cannot.
  std::function<std::unique_ptr<Engine>(const Options&)> make;
};

/// The library that does the op on the CPU.
Candidate cpu_candidate(Op op);

/// DPDK's devices for the op, hardware first, after probing `cards` and, if wanted, adding the
/// software drivers. Whatever goes wrong is added to `problems`.
std::vector<Candidate> dpdk_candidates(Op op, std::span<const std::string> cards, bool software,
                                       std::vector<std::string>& problems);

}  // namespace offpath::accel
