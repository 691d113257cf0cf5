#include "errand.h"

#include <offpath/function.h>

OFFPATH_BEGIN(struct errand, m)
  if (m->what == ERRAND_READ) OFFPATH_READ_BYTES(m->data, m->region, m->offset, m->length);
  if (m->what == ERRAND_WRITE) OFFPATH_WRITE_BYTES(m->data, m->region, m->offset, m->length);
  if (m->what == ERRAND_CAS) OFFPATH_CAS(m->data[0], m->region, m->offset, m->expected, m->operand);
  if (m->what == ERRAND_FAA) OFFPATH_FAA(m->data[0], m->region, m->offset, m->operand);
  if (m->what == ERRAND_DIVIDE) OFFPATH_RETURN(1000 / m->operand);
  while (m->what == ERRAND_FOREVER) OFFPATH_READ(m->data[0], m->region, 0);
  // `length` times, it counts in `region` and in the next, and copies from one to the other.
  for (; m->what == ERRAND_MOVE && m->length > 0; --m->length) {
    OFFPATH_FAA(m->data[0], m->region, 0, 1);
    OFFPATH_FAA(m->data[1], m->region + 1, 0, 2);
    OFFPATH_READ(m->data[2], m->region, 0);
    OFFPATH_WRITE(m->data[2], m->region + 1, 8);
  }
  OFFPATH_REPLY(7, m->data);
OFFPATH_END
