/// An active message's function: it adds up a linked list in region 1.
#include <offpath/function.h>

struct list_sum {
  /// The caller sends `link.next`, the offset of the first link. 0 is the end.
  struct {
    uint64_t next;
    uint64_t value;
  } link;
  uint64_t sum;
};

OFFPATH_BEGIN(struct list_sum, m)
  while (m->link.next != 0) {
    OFFPATH_READ(m->link, 1, m->link.next);
    m->sum += m->link.value;
  }
  OFFPATH_RETURN(m->sum);
OFFPATH_END
