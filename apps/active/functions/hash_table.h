/// A hash table after MICA's cache: buckets of tagged slots, which point into a circular log.
///
/// An item never changes. A Put appends one and swings a slot to it, so nothing is locked. A key is
/// lost when the log has gone round, when its bucket overflows, or to a key with the same tag.
#pragma once

#include <offpath/function.h>

enum { HASH_BUCKETS = 0, HASH_LOG = 1, HASH_SLOTS = 8, HASH_VALUE_WORDS = 8 };
/// What a Get returns.
enum { HASH_MISSING, HASH_FOUND };

/// The log begins with the number of items so far, on a cache line of its own.
#define HASH_LOG_START 64
/// A slot is a tag above the number of its item, from 1. An empty one is 0.
#define HASH_NUMBER_BITS 48
#define HASH_NUMBER_MASK ((UINT64_C(1) << HASH_NUMBER_BITS) - 1)

struct hash_item {
  uint64_t key[2];
  uint64_t value[HASH_VALUE_WORDS];
  /// Of the rest and of its number, so that one that is torn or overwritten shows.
  uint64_t check;
};

/// A Get sends it up to the end of the key, and a Put up to the end of the value.
struct hash_call {
  /// Each is a power of two, less one.
  uint32_t bucket_mask;
  uint32_t item_mask;
  struct hash_item item;

  uint64_t hash;
  uint64_t number;
  uint64_t expected;
  uint64_t seen;
  uint64_t slots[HASH_SLOTS];
};

static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ hash >> 32;
}

static inline uint64_t hash_of_key(const struct hash_item* item) {
  return hash_mix(hash_mix(hash_mix(0, item->key[0]), item->key[1]), 0);
}

static inline uint64_t hash_item_offset(const struct hash_call* call) {
  return HASH_LOG_START + (call->number & call->item_mask) * sizeof(struct hash_item);
}

static inline uint64_t hash_check_of(const struct hash_call* call) {
  uint64_t check = hash_mix(hash_of_key(&call->item), call->number);
  OFFPATH_UNROLLED
  for (int i = 0; i < HASH_VALUE_WORDS; ++i) check = hash_mix(check, call->item.value[i]);
  return check;
}
