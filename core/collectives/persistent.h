/* What a plan keeps from one start to the next. */
#ifndef COLLECTIVES_PERSISTENT_H
#define COLLECTIVES_PERSISTENT_H

#include "collectives/run.h"

typedef struct persistent_schedule {
    run *run;
    /* Those of its phases, taken in turn, since no algorithm has more at once on one level. */
    struct persistent_schedule *phases[LEVELS][PIPELINE_DEPTH];
} persistent_schedule;

#endif
