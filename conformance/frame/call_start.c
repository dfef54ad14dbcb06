/* Turns a prepared call into the right one of the 32 entry points. */
#include "call.h"

#define START(name, ...) \
    (c->shape.nonblocking ? ferry_i##name(__VA_ARGS__, request) : ferry_##name(__VA_ARGS__))

/* NOLINTNEXTLINE(readability-function-cognitive-complexity): a table, in effect */
ferry_status call_start(const call *c, ferry_request **request)
{
    ferry_comm *comm = c->comm;
    const void *in = c->in.data;
    void *out = c->out.data;
    const size_t count = c->shape.count;
    const ferry_type type = c->shape.type;
    const ferry_op op = c->shape.op;
    const int root = c->shape.root;
    /* Ranks other than the root need no arrays, and get none where they have no buffer for them. */
    const bool needs_arrays = !traits_of(c->shape.collective).rooted || c->rank == root;
    const size_t *in_counts = needs_arrays || in ? c->in.counts : NULL;
    const size_t *out_counts = needs_arrays || out ? c->out.counts : NULL;
    const size_t *in_offsets = c->shape.layout && in_counts ? c->in.offsets : NULL;
    const size_t *out_offsets = c->shape.layout && out_counts ? c->out.offsets : NULL;

    switch (c->shape.collective) {
    case FERRY_BARRIER:
        return START(barrier, comm);
    case FERRY_BCAST:
        return START(bcast, comm, out, count, type, root);
    case FERRY_ALLREDUCE:
        return START(allreduce, comm, in, out, count, type, op);
    case FERRY_REDUCE:
        return START(reduce, comm, in, out, count, type, op, root);
    case FERRY_REDUCE_SCATTER:
        return START(reduce_scatter, comm, in, out, count, type, op);
    case FERRY_REDUCE_SCATTERV:
        return START(reduce_scatterv, comm, in, out, in_counts, type, op);
    case FERRY_SCAN:
        return START(scan, comm, in, out, count, type, op);
    case FERRY_EXSCAN:
        return START(exscan, comm, in, out, count, type, op);
    case FERRY_ALLGATHER:
        return START(allgather, comm, in, out, count, type);
    case FERRY_ALLGATHERV:
        return START(allgatherv, comm, in, c->in.length, out, out_counts, out_offsets, type);
    case FERRY_GATHER:
        return START(gather, comm, in, out, count, type, root);
    case FERRY_GATHERV:
        return START(gatherv, comm, in, c->in.length, out, out_counts, out_offsets, type, root);
    case FERRY_SCATTER:
        return START(scatter, comm, in, out, count, type, root);
    case FERRY_SCATTERV:
        return START(scatterv, comm, in, in_counts, in_offsets, out, c->out.length, type, root);
    case FERRY_ALLTOALL:
        return START(alltoall, comm, in, out, count, type);
    default:
        return START(alltoallv, comm, in, in_counts, in_offsets, out, out_counts, out_offsets,
                     type);
    }
}
