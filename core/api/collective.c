/* Entry points of the collectives: each describes its call, and runs or launches it. */
#include "api/call.h"
#include "api/check.h"
#include "api/outcome.h"
#include "collectives/collectives.h"
#include "runtime/failure.h"
#include "runtime/wait.h"

#include <stdlib.h>
#include <string.h>

/* What an entry point is given. Unlike a ferry_call, it is small enough to stay in registers. */
typedef struct {
    ferry_collective collective;
    ferry_type type;
    ferry_op op;
    int root;
    size_t count;
    const void *in;
    void *out;
    const size_t *in_counts, *in_offsets, *out_counts, *out_offsets;
} arguments;

/* The other ranks cannot know that this one had no memory to take part. */
static INLINED ferry_status escalate(world *w, ferry_status status)
{
    if (status != FERRY_ERR_RESOURCE)
        return status;
    return failure_raise(w, status, w->rank, "rank %d is %s", w->rank, ferry_last_error());
}

/* Field by field, since clearing the whole would take a loop. The check and start set the rest. */
static INLINED void describe(ferry_call *call, arguments given, ferry_form form)
{
    call->collective = given.collective;
    call->form = form;
    call->type = given.type;
    call->op = given.op;
    call->root = given.root;
    call->count = given.count;
    call->in = given.in;
    call->out = given.out;
    call->in_counts = given.in_counts;
    call->in_offsets = given.in_offsets;
    call->out_counts = given.out_counts;
    call->out_offsets = given.out_offsets;
    call->function = NULL;
    call->function_context = NULL;
    memset(call->op_name, 0, sizeof call->op_name);
}

static INLINED ferry_status run(ferry_comm *comm, arguments call)
{
    if (!comm)
        return check_given(ferry_collective_name(call.collective), comm, "the communicator");
    world *const w = comm->world;
    TRY(world_enter(w));
    ferry_request request;
    request_init(&request, comm_retain(comm));
    describe(&request.call, call, FERRY_BLOCKING);
    ferry_status status = escalate(w, call_check(&request, call.collective));
    if (status == FERRY_OK)
        status = collective_start(&request);
    if (status == FERRY_AGAIN)
        status = wait_for(&request);
    if (request.made_offsets)
        free(request.made_offsets);
    comm_release(comm);
    return world_leave(w, status);
}

static INLINED ferry_status launch(ferry_comm *comm, arguments call, ferry_request **handle)
{
    if (handle)
        *handle = NULL;
    if (!comm || !handle)
        return check_given(ferry_collective_name(call.collective), NULL,
                           comm ? "the place for the request" : "the communicator");
    world *const w = comm->world;
    TRY(world_enter(w));
    ferry_request *const request = request_create(comm);
    if (!request)
        return world_leave(w, escalate(w, FERRY_ERR_RESOURCE));
    describe(&request->call, call, FERRY_NONBLOCKING);
    ferry_status status = escalate(w, call_check(request, call.collective));
    if (status == FERRY_OK)
        status = collective_start(request);
    return world_leave(w, outcome_hand_over(request, status, handle));
}

static INLINED arguments even(ferry_collective collective, const void *in, void *out, size_t count,
                              ferry_type type, ferry_op op, int root)
{
    return (arguments){.collective = collective,
                       .in = in,
                       .out = out,
                       .count = count,
                       .type = type,
                       .op = op,
                       .root = root};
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
