/* What the entry points of all collectives do: describe the call, check it, and run or launch it.
 * `narrow` is as for call_check(). */
#ifndef API_ENTRY_H
#define API_ENTRY_H

#include "api/call.h"
#include "api/check.h"
#include "api/outcome.h"
#include "collectives/collectives.h"
#include "runtime/failure.h"
#include "runtime/wait.h"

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
static inline ferry_status escalate(world *w, ferry_status status)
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

static INLINED ferry_status start(ferry_request *request, ferry_collective collective,
                                  const ferry_call32 *narrow)
{
    const ferry_status checked = call_check(request, collective, narrow);
    return UNLIKELY(checked != FERRY_OK) ? escalate(request->comm->world, checked)
                                         : collective_start_as(request, collective);
}

static INLINED ferry_status run_with(ferry_comm *comm, arguments call, const ferry_call32 *narrow)
{
    if (!comm)
        return check_given(ferry_collective_name(call.collective), comm, "the communicator");
    world *const w = comm->world;
    TRY(world_enter(w));
    ferry_request request;
    request_init(&request, comm_retain(comm));
    describe(&request.call, call, FERRY_BLOCKING);
    ferry_status status = start(&request, call.collective, narrow);
    if (status == FERRY_AGAIN)
        status = wait_for(&request);
    request_give_arrays_back(&request);
    comm_release(comm);
    return world_leave(w, status);
}

static INLINED ferry_status launch_with(ferry_comm *comm, arguments call,
                                        const ferry_call32 *narrow, ferry_request **handle)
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
    const ferry_status status = start(request, call.collective, narrow);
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

#endif
