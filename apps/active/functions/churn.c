#include <offpath/function.h>

#include "surge.h"

OFFPATH_BEGIN(struct surge_call, m)
  while (m->steps++ < CHURN_STEPS) {
    OFFPATH_READ(m->unused, SURGE_REGION, 0);
    OFFPATH_UNROLLED
    for (int i = 0; i < CHURN_ROUNDS; ++i) m->word = churn_round(m->word);
  }
  OFFPATH_RETURN(m->word);
OFFPATH_END
