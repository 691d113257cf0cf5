/// A B-link tree after Cell's: the host inserts, and look-ups from anywhere take no locks.
///
/// The root is the region's first node. A reader that finds a node torn reads it again, and one
/// that finds that its key has moved in a split goes right.
#pragma once

#include <offpath/function.h>

enum { TREE_REGION = 2, TREE_FANOUT = 62 };
/// What a look-up returns.
enum { TREE_MISSING, TREE_FOUND };

/// It fills the unused places of a node, and is not a key.
#define TREE_NO_KEY UINT64_MAX

struct tree_node {
  uint64_t check;
  /// 0 in a leaf.
  uint32_t level;
  uint32_t count;
  /// Keys from this one on lie further right.
  uint64_t end;
  uint64_t right;
  uint64_t keys[TREE_FANOUT];
  /// Above the leaves, the offsets of the nodes that begin with those keys.
  uint64_t values[TREE_FANOUT];
};

/// The caller sends the key.
struct tree_call {
  uint64_t key;
  uint64_t at;
  struct tree_node node;
};

/// Fletcher's two sums, which notice entries that have shifted.
static inline uint64_t tree_check_of(const struct tree_node* node) {
  uint64_t sum = node->level + ((uint64_t)node->count << 32) + node->end;
  uint64_t sums = sum + node->right;
  OFFPATH_UNROLLED
  for (int i = 0; i < TREE_FANOUT; ++i) {
    sum += node->keys[i];
    sums += sum;
    sum += node->values[i];
    sums += sum;
  }
  return sum ^ sums * UINT64_C(0x9e3779b97f4a7c15);
}
