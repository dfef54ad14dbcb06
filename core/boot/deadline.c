/* Start-up's deadlines, and what is said when one passes. */
#include "boot/deadline.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>

enum { MOST_RANGES_NAMED = 12 };

int64_t deadline_after(int64_t timeout)
{
    const int64_t now = clock_now();
    return timeout == 0 || timeout > NEVER - now ? NEVER : now + timeout;
}

int deadline_poll(struct pollfd *watched, size_t count, int64_t deadline)
{
    for (;;) {
        const int64_t left = deadline - clock_now();
        const struct timespec limit = clock_timespec(left > 0 ? left : 0);
        const int ready = ppoll(watched, count, deadline == NEVER ? NULL : &limit, NULL);
        if (ready >= 0 || errno != EINTR)
            return ready;
    }
}

ferry_status deadline_missed(int64_t timeout, const char *place, int size,
                             bool (*is_missing)(const void *context, int rank), const void *context)
{
    char bytes[256];
    text names = text_in(bytes, sizeof bytes);
    int ranges = 0;
    int missing = 0;
    for (int rank = 0; rank < size; rank++) {
        if (!is_missing(context, rank))
            continue;
        const int first = rank;
        while (rank + 1 < size && is_missing(context, rank + 1))
            rank++;
        missing += rank - first + 1;
        if (++ranges > MOST_RANGES_NAMED)
            continue;
        text_add(&names, "%s%d", ranges > 1 ? ", " : "", first);
        if (rank > first)
            text_add(&names, "%s%d", rank == first + 1 ? ", " : "-", rank);
    }
    if (ranges > MOST_RANGES_NAMED)
        text_add(&names, " and more, %d in all,", missing);
    return error_set(FERRY_ERR_TIMEOUT,
                     "start-up: %s %s of %d %s not arrived at %s after %g s; " DEADLINE_CURE,
                     missing == 1 ? "rank" : "ranks", names.bytes, size,
                     missing == 1 ? "has" : "have", place, deadline_seconds(timeout));
}
