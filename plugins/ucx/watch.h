/* Finds out how the world ends, since UCX does not tell a rank that a peer it waits for is gone.
 *
 * A thread in each rank sleeps on the mesh. It reaches one verdict, the first that it hears of: the
 * world has failed, or every rank has finalized. It passes that on whatever its rank is doing. */
#ifndef UCX_WATCH_H
#define UCX_WATCH_H

#include <ferry/plugin.h>

typedef struct watch watch;

/* Collective, from open(). `wake` is called once, from any thread, when there is a verdict. */
ferry_status watch_open(ferry_view *view, void (*wake)(void *), void *argument, watch **opened);
/* Without a verdict, the neighbors take this rank for lost. NULL is ignored. */
void watch_close(watch *w);

/* This rank has finalized. Again does no harm. */
void watch_leave(watch *w);
/* Makes `failure` the verdict, or replaces it with an earlier one. */
void watch_fail(watch *w, ferry_failure *failure);

/* Only after `wake`. Its status is FERRY_OK if every rank has finalized. */
const ferry_failure *watch_verdict(const watch *w);

#endif
