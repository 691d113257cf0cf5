/// Follows a chain of offsets through region 0, so that each read waits for the last.
#include <offpath/function.h>

struct walk {
  uint64_t left;
  uint64_t next;
};

OFFPATH_BEGIN(struct walk, m)
  for (; m->left > 0; --m->left) OFFPATH_READ(m->next, 0, m->next);
OFFPATH_END
