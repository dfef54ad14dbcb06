/* gpu-race's calls on a device communicator, whichever plugin serves it. */
#include "race.h"

static void *open_ferry(racer *self, size_t bytes)
{
    ferry_comm *comm = NULL;
    ferry_window *window = NULL;
    must_work(ferry_comm_on_device(self->world, self->stream, &comm));
    self->comm = comm;
    if (bytes > 0)
        must_work(ferry_window_create(comm, bytes, &window));
    return window ? ferry_window_base(window) : NULL;
}

static ferry_status shift(const racer *self, size_t bytes)
{
    const int next = (self->rank + 1) % self->size;
    const int previous = (self->rank + self->size - 1) % self->size;
    must_work(ferry_group_start(self->comm));
    must_work(ferry_send(self->comm, self->in, bytes, FERRY_BYTE, next, 0));
    must_work(ferry_recv(self->comm, self->out, bytes, FERRY_BYTE, previous, 0, NULL));
    return ferry_group_end(self->comm);
}

static ferry_status start(const racer *self, const race_call *call, size_t bytes)
{
    ferry_comm *const comm = self->comm;
    char *const in = self->in, *const out = self->out;
    const size_t *const counts = self->counts;
    const ferry_type type = call->narrow ? FERRY_BFLOAT16 : FERRY_FLOAT32;
    const size_t count = bytes / ferry_type_size(type);
    switch (call->collective) {
    case FERRY_BARRIER:
        return ferry_barrier(comm);
    case FERRY_BCAST:
        return ferry_bcast(comm, self->rank == 0 ? in : out, count, type, 0);
    case FERRY_ALLREDUCE:
        return ferry_allreduce(comm, in, out, count, type, FERRY_SUM);
    case FERRY_REDUCE:
        return ferry_reduce(comm, in, out, count, type, FERRY_SUM, 0);
    case FERRY_REDUCE_SCATTER:
        return ferry_reduce_scatter(comm, in, out, count, type, FERRY_SUM);
    case FERRY_ALLGATHER:
        return ferry_allgather(comm, in, out, count, type);
    case FERRY_ALLGATHERV:
        return ferry_allgatherv(comm, in, count, out, counts, NULL, type);
    case FERRY_GATHER:
        return ferry_gather(comm, in, out, count, type, 0);
    case FERRY_GATHERV:
        return ferry_gatherv(comm, in, count, out, counts, NULL, type, 0);
    case FERRY_SCATTER:
        return ferry_scatter(comm, in, out, count, type, 0);
    case FERRY_SCATTERV:
        return ferry_scatterv(comm, in, counts, NULL, out, count, type, 0);
    case FERRY_ALLTOALL:
        return ferry_alltoall(comm, in, out, count, type);
    case FERRY_ALLTOALLV:
        return ferry_alltoallv(comm, in, counts, NULL, out, counts, NULL, type);
    default:
        return shift(self, bytes);
    }
}

static void enqueue(const racer *self, const race_call *call, size_t bytes)
{
    must_work(start(self, call, bytes));
}

const contestant ferry_contestant = {"ferry", open_ferry, enqueue};
