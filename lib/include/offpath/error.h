#pragma once

#include <stdexcept>

namespace offpath {

/// What every set-up call throws. The message says what failed and, where known, what to do.
/// Data-path calls never throw: their failures are completion statuses.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace offpath
