#include <offpath/function.h>

#include "surge.h"

OFFPATH_BEGIN(struct surge_call, m)
  OFFPATH_WRITE(m->word, SURGE_REGION, 0);
OFFPATH_END
