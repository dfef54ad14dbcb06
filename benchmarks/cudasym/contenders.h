/* What the benchmark times: Ferry's collectives, and what they are compared with. */
#ifndef CUDASYM_BENCH_CONTENDERS_H
#define CUDASYM_BENCH_CONTENDERS_H

#include "gpu.h"
#include "protocol.h"

/* One rank, which is a thread. Each buffer holds the longest vector. */
typedef struct player {
    ferry_comm *world, *comm;
    int rank, size;
    CUcontext context;
    CUstream stream;
    struct player *all; /* every rank's */
    char *window_in, *window_out, *plain_in, *plain_out;
    char *gathered; /* a vector for each rank */
    CUfunction empty, sum;
    CUevent ready, copied;
} player;

typedef struct contender {
    const char *name;
    void (*enqueue)(player *self, const struct contender *who, size_t bytes);
    enum { NO_RESULT, IN_WINDOW, IN_PLAIN } result;
    bool sums, uncapturable;
    ferry_collective collective; /* if it is one of Ferry's, else 0 */
    ferry_type type;
} contender;

/* Ferry's three collectives are at FERRYS plus their kernel_pattern. */
enum { EMPTY_KERNEL, DEVICE_COPY, COPY_THEN_SUM, FERRYS, CONTENDER_COUNT = FERRYS + 6 };
extern const contender contenders[CONTENDER_COUNT];

/* In floats, for a whole vector of `bytes` bytes. */
static inline size_t count_for(const player *self, const contender *who, size_t bytes)
{
    const bool shares =
        who->collective == FERRY_ALLGATHER || who->collective == FERRY_REDUCE_SCATTER;
    return bytes / sizeof(float) / (shares ? (size_t)self->size : 1);
}

#endif
