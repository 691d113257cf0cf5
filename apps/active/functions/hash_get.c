#include "hash_table.h"

OFFPATH_BEGIN(struct hash_call, m)
  m->hash = hash_of_key(&m->item);
  OFFPATH_READ(m->slots, HASH_BUCKETS, (m->hash & m->bucket_mask) * sizeof m->slots);
  OFFPATH_UNROLLED
  for (int i = 0; i < HASH_SLOTS; ++i) {
    if ((m->slots[i] ^ m->hash) >> HASH_NUMBER_BITS != 0) continue;
    m->number = m->slots[i] & HASH_NUMBER_MASK;
    break;
  }
  if (m->number == 0) OFFPATH_RETURN(HASH_MISSING);
  m->expected = m->item.key[0];
  m->seen = m->item.key[1];
  OFFPATH_READ(m->item, HASH_LOG, hash_item_offset(m));
  if (m->item.key[0] != m->expected || m->item.key[1] != m->seen ||
      m->item.check != hash_check_of(m)) {
    OFFPATH_RETURN(HASH_MISSING);
  }
  OFFPATH_REPLY(HASH_FOUND, m->item.value);
OFFPATH_END
