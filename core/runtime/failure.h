/* A world's one sticky failure. */
#ifndef RUNTIME_FAILURE_H
#define RUNTIME_FAILURE_H

#include "runtime/world.h"

/* Fails the world, unless it has failed before, and returns its failure. It only records: the next
 * progress tells the peers and takes the buffers back. `rank` is a world rank, or -1. */
RARE ferry_status failure_raise(world *w, ferry_status status, int rank, const char *format, ...)
    FERRY_PRINTF(4);
/* The same, with a failure that is complete: one that another rank has told of, say. */
void failure_adopt(world *w, const ferry_failure *failure);

/* Makes the failure this thread's last error, and returns its status. */
RARE ferry_status failure_report(const world *w);

static inline bool has_failed(const world *w)
{
    return UNLIKELY(w->failure.status != FERRY_OK);
}

#endif
