/* What gpu-race's two contestants share. */
#ifndef CUDASYM_RACE_H
#define CUDASYM_RACE_H

#include "gpu.h"

/* A ring shift is no collective, and has a number of its own. */
enum { SENDRECV = FERRY_ALLTOALLV + 1 };

/* One call. Its root is rank 0, and the shares of gatherv and its kin are equal. */
typedef struct {
    const char *name;
    int collective;
    bool deals, collects; /* the input, or the output, has a share for every rank */
    bool sums, narrow;    /* narrow: the elements are bfloat16, and not float32 */
} race_call;

typedef struct {
    ferry_comm *world;
    int rank, size;
    CUstream stream;
    char *in, *out;
    size_t *counts; /* one for each rank */
    void *comm;     /* the contestant's */
} racer;

typedef struct {
    const char *name;
    /* Collective: makes the communicator, and returns `bytes` of window, or NULL if that is 0. */
    void *(*open)(racer *self, size_t bytes);
    void (*enqueue)(const racer *self, const race_call *call, size_t share_bytes);
} contestant;

extern const contestant ferry_contestant, nccl_contestant;

/* NCCL's release, such as 23207, or 0 if it is not installed. */
int nccl_release(void);

#endif
