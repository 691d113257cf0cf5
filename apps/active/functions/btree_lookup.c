#include "btree.h"

/// Of the last key that is not above `key`, or else of the first.
static uint64_t place_of(const struct tree_node* node, uint64_t key) {
  uint64_t place = node->keys[TREE_FANOUT - 32] <= key ? TREE_FANOUT - 32 : 0;
  OFFPATH_UNROLLED
  for (uint64_t step = 16; step > 0; step /= 2) {
    if (node->keys[place + step] <= key) place += step;
  }
  return place;
}

OFFPATH_BEGIN(struct tree_call, m)
  while (m->key != TREE_NO_KEY) {
    OFFPATH_READ(m->node, TREE_REGION, m->at);
    if (m->node.check != tree_check_of(&m->node)) continue;
    if (m->key >= m->node.end) {
      m->at = m->node.right;
      continue;
    }
    const uint64_t place = place_of(&m->node, m->key);
    m->at = m->node.values[place];
    if (m->node.level > 0) continue;
    if (m->node.keys[place] == m->key) OFFPATH_REPLY(TREE_FOUND, m->at);
    break;
  }
  OFFPATH_RETURN(TREE_MISSING);
OFFPATH_END
