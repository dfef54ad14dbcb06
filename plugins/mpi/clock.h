/* Time, for the few waits that are the plugin's own: start-up, a failure's aftermath, and exit. */
#ifndef MPI_CLOCK_H
#define MPI_CLOCK_H

#include <sched.h>
#include <stdint.h>
#include <time.h>

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };

static inline int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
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
