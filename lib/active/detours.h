#pragma once

#include "active/code.h"

namespace offpath::active {

/// Verified code, rewritten to go round the faults of DPDK 22.11.
struct Detoured {
  explicit Detoured(const Code& code);

  std::vector<Instruction> instructions;
  /// For each, which of the original ones it stands for.
  std::vector<std::size_t> origins;
};

}  // namespace offpath::active
