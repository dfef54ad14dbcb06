/* Start-up's deadlines, and what is said when one passes. */
#ifndef BOOT_DEADLINE_H
#define BOOT_DEADLINE_H

#include "base/clock.h"

#include <ferry/ferry.h>

#include <poll.h>

#define NEVER INT64_MAX

/* The time `timeout` from now, or NEVER for 0. */
int64_t deadline_after(int64_t timeout);

static inline int64_t deadline_earlier(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

/* poll() up to a deadline, through any signals. */
int deadline_poll(struct pollfd *watched, size_t count, int64_t deadline);

/* Records that the ranks for which `is_missing` holds have not come within `timeout`. */
ferry_status deadline_missed(int64_t timeout, const char *place, int size,
                             bool (*is_missing)(const void *context, int rank),
                             const void *context);

static inline double deadline_seconds(int64_t timeout)
{
    return (double)timeout / (double)SECOND;
}

#define DEADLINE_CURE "raise boot.timeout if ranks need longer to start"

#endif
