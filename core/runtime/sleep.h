/* Gives the core away, with the world's lock released. */
#ifndef RUNTIME_SLEEP_H
#define RUNTIME_SLEEP_H

#include "runtime/world.h"

/* Sleeps until any plugin or other thread may have work, for `limit` nanoseconds at most. */
void sleep_until_work(world *w, int64_t limit);

/* Lets other threads run, and notes in the world whether any did, and whether it gave the core
 * back. */
void sleep_yield(world *w);

#endif
