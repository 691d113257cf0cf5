#include "hash_table.h"

/// The slot with the key's tag, or else the oldest.
static uint64_t slot_for(const struct hash_call* m) {
  uint64_t oldest = UINT64_MAX;
  OFFPATH_UNROLLED
  for (uint64_t i = 0; i < HASH_SLOTS; ++i) {
    if ((m->slots[i] ^ m->hash) >> HASH_NUMBER_BITS == 0) return i;
    const uint64_t its = (m->slots[i] & HASH_NUMBER_MASK) * HASH_SLOTS + i;
    if (its < oldest) oldest = its;
  }
  return oldest;
}

OFFPATH_BEGIN(struct hash_call, m)
  m->hash = hash_of_key(&m->item);
  OFFPATH_FAA(m->number, HASH_LOG, 0, 1);
  m->number += 1;
  m->item.check = hash_check_of(m);
  OFFPATH_WRITE(m->item, HASH_LOG, hash_item_offset(m));
  do {
    OFFPATH_READ(m->slots, HASH_BUCKETS, (m->hash & m->bucket_mask) * sizeof m->slots);
    const uint64_t slot = OFFPATH_INDEX(slot_for(m), HASH_SLOTS);
    m->expected = m->slots[slot];
    // A later Put has overtaken it. Slots only grow, so racing Puts of one tag pick the same.
    if ((m->expected & HASH_NUMBER_MASK) > m->number) break;
    OFFPATH_CAS(m->seen, HASH_BUCKETS, (m->hash & m->bucket_mask) * sizeof m->slots + slot * 8,
                m->expected, (m->hash & ~HASH_NUMBER_MASK) | m->number);
  } while (m->seen != m->expected);
OFFPATH_END
