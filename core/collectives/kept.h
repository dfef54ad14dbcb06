/* What a plan keeps from one start to the next. */
#ifndef COLLECTIVES_KEPT_H
#define COLLECTIVES_KEPT_H

#include "collectives/run.h"

struct kept_schedule {
    run *run;
    bool built;
    uint64_t counts; /* a hash of those that the run's schedule was built for */
};

/* Whether the schedule has to be built again, which the caller then does. */
bool kept_is_stale(ferry_request *request);

#endif
