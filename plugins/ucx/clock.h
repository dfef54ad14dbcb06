/* The time that deadlines are measured in. */
#ifndef UCX_CLOCK_H
#define UCX_CLOCK_H

#include <limits.h>
#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

/* Behind by up to a tick of the kernel's, but cheap enough for every poll. */
static inline int64_t roughly_now(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

/* A deadline as the timed calls of POSIX threads want it. */
static inline struct timespec time_of_day_in(int64_t nanoseconds)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    nanoseconds += time.tv_nsec;
    return (struct timespec){time.tv_sec + nanoseconds / SECOND, nanoseconds % SECOND};
}

/* As poll() wants it: rounded up, and 0 once the deadline has passed. */
static inline int milliseconds_until(int64_t deadline)
{
    const int64_t left = (deadline - now() + MILLISECOND - 1) / MILLISECOND;
    return left < 0 ? 0 : left < INT_MAX ? (int)left : INT_MAX;
}

#endif
