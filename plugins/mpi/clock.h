/* Time, and the few waits that are the plugin's own: at start-up, after a failure, at exit. */
#ifndef MPI_CLOCK_H
#define MPI_CLOCK_H

#include <sched.h>
#include <stdint.h>
#include <time.h>

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };

static inline int64_t clock_read(clockid_t which)
{
    struct timespec now;
    clock_gettime(which, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* Cheap enough for every message, and a few milliseconds behind. */
static inline int64_t clock_roughly(void)
{
    return clock_read(CLOCK_MONOTONIC_COARSE);
}

/* Passes the time between two polls of a wait that began at `start`: the older, the lazier. */
static inline void clock_pause(int64_t start)
{
    const int64_t age = clock_now() - start;
    if (age < MILLISECOND)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = age < SECOND ? MILLISECOND / 20 : MILLISECOND},
                  NULL);
}

#endif
