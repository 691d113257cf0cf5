#pragma once

#include "active/code.h"

namespace offpath::active {

/// The instructions, each after all that can lead to it. Throws `Rejection` if there is no such
/// order, or if DPDK's verifier, which follows every path, would take long.
std::vector<std::size_t> order_of(const Code& code);

}  // namespace offpath::active
