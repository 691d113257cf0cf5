#pragma once

#include "active/code.h"

namespace offpath::active {

/// Proves what DPDK's verifier does not, or not soundly: that a step ends; touches only its frame
/// and its stack; reads nothing there that it has not written; and never turns an address into a
/// number. Throws `Rejection`, or `Error` if the code is too large.
void require_safe(const Code& code);

}  // namespace offpath::active
