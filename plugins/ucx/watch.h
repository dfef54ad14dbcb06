/* Finds out how the world ends, since UCX does not tell a rank that a peer it waits for is gone.
 *
 * A thread in each rank sleeps on the mesh. It reaches one verdict, the first that it hears of: the
 * world has failed, or every rank has finalized. It passes that on whatever its rank is doing. */
#ifndef UCX_WATCH_H
#define UCX_WATCH_H

#include "ports.h"

#include <stdatomic.h>

typedef struct watch watch;

typedef struct {
    void (*wake)(void *); /* called once, from any thread, when there is a verdict */
    void *argument;
    int64_t timeout;        /* equal on all ranks; or 0 */
    atomic_bool *active;    /* the rank sets it whenever it is in a call, and the watch clears it */
    const port_list *ports; /* the worker's */
} watch_terms;

/* Collective, from open(). */
ferry_status watch_open(ferry_view *view, const watch_terms *terms, watch **opened);
/* Without a verdict, the neighbors take this rank for lost. NULL is ignored. */
void watch_close(watch *w);

/* This rank has finalized. Again does no harm. */
void watch_leave(watch *w);
/* This rank waits for the verdict: from now on, one that is inactive for the timeout fails the
 * world. Again does no harm. */
void watch_await(watch *w);
/* Makes `failure` the verdict, or replaces it with an earlier one. */
void watch_fail(watch *w, ferry_failure *failure);

/* Only after `wake`. Its status is FERRY_OK if every rank has finalized. */
const ferry_failure *watch_verdict(const watch *w);

#endif
