/* Gives the core away, with the world's lock released. */
#ifndef RUNTIME_SLEEP_H
#define RUNTIME_SLEEP_H

#include "runtime/world.h"

/* Sleeps until any plugin or other thread may have work, for `limit` nanoseconds at most. */
void sleep_until_work(world *w, int64_t limit);

/* Lets other threads run, and notes in the world whether any did, and whether it gave the core
 * back. */
void sleep_yield(world *w);
/* A call that never waits has found nothing to do. Where ranks outnumber their cores, a loop of
 * those must let the awaited rank run. It keeps the lock. */
void sleep_after_vain_poll(const world *w);

#endif
