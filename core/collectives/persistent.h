/* What a plan keeps from one start to the next. */
#ifndef COLLECTIVES_PERSISTENT_H
#define COLLECTIVES_PERSISTENT_H

#include "collectives/run.h"

typedef struct kept_schedule {
    run *run;
    /* Those of its phases, taken in turn, since no algorithm has more at once on one level. */
    struct kept_schedule *phases[LEVELS][PIPELINE_DEPTH];
} kept_schedule;

#endif
