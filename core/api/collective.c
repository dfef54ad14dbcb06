/* Entry points of the collectives: each describes its call, and runs or launches it. */
#include "api/entry.h"

static INLINED ferry_status run(ferry_comm *comm, arguments call)
{
    return run_with(comm, call, NULL);
}

static INLINED ferry_status launch(ferry_comm *comm, arguments call, ferry_request **handle)
{
    return launch_with(comm, call, NULL, handle);
}

/* The call, with an input or an output whose shares differ. */
static INLINED arguments from(const size_t *counts, const size_t *offsets, arguments call)
{
    call.in_counts = counts;
    call.in_offsets = offsets;
    return call;
}

static INLINED arguments into(const size_t *counts, const size_t *offsets, arguments call)
{
    call.out_counts = counts;
    call.out_offsets = offsets;
    return call;
}

ferry_status ferry_barrier(ferry_comm *comm)
{
    return run(comm, even(FERRY_BARRIER, NULL, NULL, 0, FERRY_BYTE, 0, 0));
}

ferry_status ferry_ibarrier(ferry_comm *comm, ferry_request **request)
{
    return launch(comm, even(FERRY_BARRIER, NULL, NULL, 0, FERRY_BYTE, 0, 0), request);
}

ferry_status ferry_bcast(ferry_comm *comm, void *buf, size_t count, ferry_type type, int root)
{
    return run(comm, even(FERRY_BCAST, buf, buf, count, type, 0, root));
}

ferry_status ferry_ibcast(ferry_comm *comm, void *buf, size_t count, ferry_type type, int root,
                          ferry_request **request)
{
    return launch(comm, even(FERRY_BCAST, buf, buf, count, type, 0, root), request);
}

ferry_status ferry_allreduce(ferry_comm *comm, const void *in, void *out, size_t count,
                             ferry_type type, ferry_op op)
{
    return run(comm, even(FERRY_ALLREDUCE, in, out, count, type, op, 0));
}

ferry_status ferry_iallreduce(ferry_comm *comm, const void *in, void *out, size_t count,
                              ferry_type type, ferry_op op, ferry_request **request)
{
    return launch(comm, even(FERRY_ALLREDUCE, in, out, count, type, op, 0), request);
}

ferry_status ferry_reduce(ferry_comm *comm, const void *in, void *out, size_t count,
                          ferry_type type, ferry_op op, int root)
{
    return run(comm, even(FERRY_REDUCE, in, out, count, type, op, root));
}

ferry_status ferry_ireduce(ferry_comm *comm, const void *in, void *out, size_t count,
                           ferry_type type, ferry_op op, int root, ferry_request **request)
{
    return launch(comm, even(FERRY_REDUCE, in, out, count, type, op, root), request);
}

ferry_status ferry_reduce_scatter(ferry_comm *comm, const void *in, void *out, size_t count,
                                  ferry_type type, ferry_op op)
{
    return run(comm, even(FERRY_REDUCE_SCATTER, in, out, count, type, op, 0));
}

ferry_status ferry_ireduce_scatter(ferry_comm *comm, const void *in, void *out, size_t count,
                                   ferry_type type, ferry_op op, ferry_request **request)
{
    return launch(comm, even(FERRY_REDUCE_SCATTER, in, out, count, type, op, 0), request);
}

ferry_status ferry_reduce_scatterv(ferry_comm *comm, const void *in, void *out,
                                   const size_t *counts, ferry_type type, ferry_op op)
{
    return run(comm, from(counts, NULL, even(FERRY_REDUCE_SCATTERV, in, out, 0, type, op, 0)));
}

ferry_status ferry_ireduce_scatterv(ferry_comm *comm, const void *in, void *out,
                                    const size_t *counts, ferry_type type, ferry_op op,
                                    ferry_request **request)
{
    return launch(comm, from(counts, NULL, even(FERRY_REDUCE_SCATTERV, in, out, 0, type, op, 0)),
                  request);
}

ferry_status ferry_scan(ferry_comm *comm, const void *in, void *out, size_t count, ferry_type type,
                        ferry_op op)
{
    return run(comm, even(FERRY_SCAN, in, out, count, type, op, 0));
}

ferry_status ferry_iscan(ferry_comm *comm, const void *in, void *out, size_t count, ferry_type type,
                         ferry_op op, ferry_request **request)
{
    return launch(comm, even(FERRY_SCAN, in, out, count, type, op, 0), request);
}

ferry_status ferry_exscan(ferry_comm *comm, const void *in, void *out, size_t count,
                          ferry_type type, ferry_op op)
{
    return run(comm, even(FERRY_EXSCAN, in, out, count, type, op, 0));
}

ferry_status ferry_iexscan(ferry_comm *comm, const void *in, void *out, size_t count,
                           ferry_type type, ferry_op op, ferry_request **request)
{
    return launch(comm, even(FERRY_EXSCAN, in, out, count, type, op, 0), request);
}

ferry_status ferry_allgather(ferry_comm *comm, const void *in, void *out, size_t count,
                             ferry_type type)
{
    return run(comm, even(FERRY_ALLGATHER, in, out, count, type, 0, 0));
}

ferry_status ferry_iallgather(ferry_comm *comm, const void *in, void *out, size_t count,
                              ferry_type type, ferry_request **request)
{
    return launch(comm, even(FERRY_ALLGATHER, in, out, count, type, 0, 0), request);
}

ferry_status ferry_allgatherv(ferry_comm *comm, const void *in, size_t count, void *out,
                              const size_t *counts, const size_t *offsets, ferry_type type)
{
    return run(comm, into(counts, offsets, even(FERRY_ALLGATHERV, in, out, count, type, 0, 0)));
}

ferry_status ferry_iallgatherv(ferry_comm *comm, const void *in, size_t count, void *out,
                               const size_t *counts, const size_t *offsets, ferry_type type,
                               ferry_request **request)
{
    return launch(comm, into(counts, offsets, even(FERRY_ALLGATHERV, in, out, count, type, 0, 0)),
                  request);
}

ferry_status ferry_gather(ferry_comm *comm, const void *in, void *out, size_t count,
                          ferry_type type, int root)
{
    return run(comm, even(FERRY_GATHER, in, out, count, type, 0, root));
}

ferry_status ferry_igather(ferry_comm *comm, const void *in, void *out, size_t count,
                           ferry_type type, int root, ferry_request **request)
{
    return launch(comm, even(FERRY_GATHER, in, out, count, type, 0, root), request);
}

ferry_status ferry_gatherv(ferry_comm *comm, const void *in, size_t count, void *out,
                           const size_t *counts, const size_t *offsets, ferry_type type, int root)
{
    return run(comm, into(counts, offsets, even(FERRY_GATHERV, in, out, count, type, 0, root)));
}

ferry_status ferry_igatherv(ferry_comm *comm, const void *in, size_t count, void *out,
                            const size_t *counts, const size_t *offsets, ferry_type type, int root,
                            ferry_request **request)
{
    return launch(comm, into(counts, offsets, even(FERRY_GATHERV, in, out, count, type, 0, root)),
                  request);
}

ferry_status ferry_scatter(ferry_comm *comm, const void *in, void *out, size_t count,
                           ferry_type type, int root)
{
    return run(comm, even(FERRY_SCATTER, in, out, count, type, 0, root));
}

ferry_status ferry_iscatter(ferry_comm *comm, const void *in, void *out, size_t count,
                            ferry_type type, int root, ferry_request **request)
{
    return launch(comm, even(FERRY_SCATTER, in, out, count, type, 0, root), request);
}

ferry_status ferry_scatterv(ferry_comm *comm, const void *in, const size_t *counts,
                            const size_t *offsets, void *out, size_t count, ferry_type type,
                            int root)
{
    return run(comm, from(counts, offsets, even(FERRY_SCATTERV, in, out, count, type, 0, root)));
}

ferry_status ferry_iscatterv(ferry_comm *comm, const void *in, const size_t *counts,
                             const size_t *offsets, void *out, size_t count, ferry_type type,
                             int root, ferry_request **request)
{
    return launch(comm, from(counts, offsets, even(FERRY_SCATTERV, in, out, count, type, 0, root)),
                  request);
}

ferry_status ferry_alltoall(ferry_comm *comm, const void *in, void *out, size_t count,
                            ferry_type type)
{
    return run(comm, even(FERRY_ALLTOALL, in, out, count, type, 0, 0));
}

ferry_status ferry_ialltoall(ferry_comm *comm, const void *in, void *out, size_t count,
                             ferry_type type, ferry_request **request)
{
    return launch(comm, even(FERRY_ALLTOALL, in, out, count, type, 0, 0), request);
}

ferry_status ferry_alltoallv(ferry_comm *comm, const void *in, const size_t *in_counts,
                             const size_t *in_offsets, void *out, const size_t *out_counts,
                             const size_t *out_offsets, ferry_type type)
{
    return run(comm,
               from(in_counts, in_offsets,
                    into(out_counts, out_offsets, even(FERRY_ALLTOALLV, in, out, 0, type, 0, 0))));
}

ferry_status ferry_ialltoallv(ferry_comm *comm, const void *in, const size_t *in_counts,
                              const size_t *in_offsets, void *out, const size_t *out_counts,
                              const size_t *out_offsets, ferry_type type, ferry_request **request)
{
    return launch(
        comm,
        from(in_counts, in_offsets,
             into(out_counts, out_offsets, even(FERRY_ALLTOALLV, in, out, 0, type, 0, 0))),
        request);
}

ferry_status ferry_explain(ferry_comm *comm, ferry_collective collective, size_t count,
                           ferry_type type, ferry_op op, ferry_choice *choice)
{
    ferry_call call = {.collective = collective, .count = count, .type = type, .op = op};
    size_t bytes = 0;
    TRY(check_given("explain", choice, "the place for the choice"));
    TRY(call_check_kind(&call));
    TRY(check_size("explain", count, call.element_bytes, &bytes));
    TRY(check_and_enter("explain", comm));
    *choice = (ferry_choice){0};
    return world_leave(comm->world, collective_explain(comm, &call, choice));
}
