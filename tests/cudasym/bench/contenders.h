/* What the benchmark times: Ferry's collectives, and what they are compared with. */
#ifndef CUDASYM_BENCH_CONTENDERS_H
#define CUDASYM_BENCH_CONTENDERS_H

#include "gpu.h"
#include "protocol.h"

/* One rank, which is a thread. Each buffer holds the longest vector. */
typedef struct player {
    ferry_comm *world, *comm;
    int rank, size;
    CUstream stream;
    struct player *all; /* every rank's */
    char *window_in, *window_out, *plain_in, *plain_out;
    char *gathered; /* a vector for each rank */
    CUfunction empty, sum;
    CUevent ready, copied;
    void *nccl; /* its communicator, or NULL */
} player;

typedef struct {
    const char *name;
    void (*enqueue)(player *self, size_t bytes);
    enum { NO_SUM, SUM_IN_WINDOW, SUM_IN_PLAIN } result;
    bool capturable, needs_nccl;
    ferry_collective collective; /* if it is one of Ferry's, else 0 */
} contender;

enum { EMPTY_KERNEL, DEVICE_COPY, ALLREDUCE_IN_WINDOW, CONTENDER_COUNT = 8 };
extern const contender contenders[CONTENDER_COUNT];

/* Gives each rank an NCCL communicator on the GPU of its number, if the library is installed. */
bool nccl_open(player *all, int size);

void must_work(ferry_status status);

#endif
