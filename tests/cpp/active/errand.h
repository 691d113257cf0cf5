/// A function that does whatever its caller asks, allowed or not.
#pragma once

#include <stdint.h>

enum {
  ERRAND_READ,
  ERRAND_WRITE,
  ERRAND_CAS,
  ERRAND_FAA,
  ERRAND_DIVIDE,
  ERRAND_FOREVER,
  ERRAND_SHOW,
  ERRAND_MOVE
};

struct errand {
  uint64_t what;
  uint64_t region;
  uint64_t offset;
  uint64_t length;
  uint64_t operand;
  uint64_t expected;
  uint64_t data[8];
};
