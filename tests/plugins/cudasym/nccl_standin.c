/* Stands in for the two calls of libnccl.so.2 that the benchmark makes, so that those lines run
 * without a GPU. Ferry does the work. */
#include "gpu.h"

typedef struct {
    int rank, ranks;
    ferry_comm *world, *comm;
} member;

#pragma GCC visibility push(default)

int ncclCommInitAll(void **comms, int count, const int *gpus)
{
    static member members[8];
    for (int rank = 0; rank < count && rank < 8; rank++) {
        members[rank] = (member){.rank = rank, .ranks = count};
        comms[rank] = &members[rank];
    }
    return gpus || count > 8;
}

/* Whatever the type and operation, it sums floats. Each rank's first call is outside a capture. */
int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, void *comm,
                  CUstream stream)
{
    (void)type, (void)op;
    member *const self = comm;
    const ferry_options options = {
        .size = sizeof options, .group = "nccl", .rank = self->rank, .ranks = self->ranks};
    if (!self->comm && (ferry_init(&options, &self->world) != FERRY_OK ||
                        ferry_comm_on_device(self->world, stream, &self->comm) != FERRY_OK))
        return 1;
    return ferry_allreduce(self->comm, in, out, count, FERRY_FLOAT32, FERRY_SUM) != FERRY_OK;
}
