/// The two functions of the experiment on steering.
#pragma once

#include <stdint.h>

/// Its one word says whether the hog is to run.
enum { SURGE_REGION = 3 };

/// `churn` computes for some microseconds from the word, and `poke` writes it to the region.
struct surge_call {
  uint64_t word;
  uint64_t steps;
  uint64_t unused;
};

enum { CHURN_STEPS = 4, CHURN_ROUNDS = 512 };

static inline uint64_t churn_round(uint64_t word) { return (word ^ word >> 29) * 0x5bd1e995; }
