/* Puts requests, ranks and calls into words. */
#include "trace/describe.h"

#include "base/clock.h"
#include "reduce/reduce.h"

#include <inttypes.h>

static const char *known(const char *name)
{
    return name ? name : "unknown";
}

void describe_message(text *to, request_kind kind, int rank, int tag)
{
    static const char *const verbs[] = {
        [REQUEST_SEND] = "send to", [REQUEST_RECEIVE] = "recv from", [REQUEST_PROBE] = "probe of"};
    if (rank == FERRY_ANY_SOURCE)
        text_add(to, "%s any rank", verbs[kind]);
    else
        text_add(to, "%s rank %d", verbs[kind], rank);
    if (tag != FERRY_ANY_TAG)
        text_add(to, " with tag %d", tag);
}

static void describe_transfer(text *to, const ferry_request *request)
{
    static const char *const purposes[] = {[TRAFFIC_USER] = "",
                                           [TRAFFIC_COLLECTIVE] = "a collective's ",
                                           [TRAFFIC_SETUP] = "the set-up's ",
                                           [TRAFFIC_NOTICE] = "a notice's ",
                                           [TRAFFIC_WINDOW] = "a window's ",
                                           [TRAFFIC_MICRO] = "a micro ",
                                           [TRAFFIC_OFFLOAD] = "a plugin's "};
    const traffic purpose = request_traffic(request);
    text_add(to, "%s", purposes[purpose]);
    describe_message(to, request->kind, request->transfer.rank,
                     purpose == TRAFFIC_USER ? request->transfer.envelope.tag : FERRY_ANY_TAG);
}

void describe_request(text *to, const ferry_request *request)
{
    request = request_whole(request);
    if (request->kind == REQUEST_CALL)
        text_add(to, "%s #%" PRIu64, known(ferry_collective_name(request->call.collective)),
                 request->call.sequence);
    else if (request->kind == REQUEST_COMPOUND)
        text_add(to, "an operation of several steps");
    else if (request->kind == REQUEST_CLOSING)
        text_add(to, "the last comparison of calls");
    else if (request->kind == REQUEST_ACCESS)
        text_add(to, "access to a window");
    else
        describe_transfer(to, request);
    text_add(to, " on %s", request->comm->name);
}

void describe_elements(text *to, const ferry_call *call)
{
    text_add(to, "%s", known(ferry_type_name(call->type)));
    if (call->type == FERRY_OPAQUE(ferry_type_size(call->type)))
        text_add(to, "[%zu]", ferry_type_size(call->type));
    if (reduce_is_user_op(call->op))
        text_add(to, " with user operation \"%.*s\"", FERRY_OP_NAME_MAX, call->op_name);
    else if (call->op != 0)
        text_add(to, " with %s", known(ferry_op_name(call->op)));
}

void describe_call(text *to, const ferry_call *call)
{
    static const char *const forms[] = {"", "non-blocking ", "planned "};
    const ferry_collective which = call->collective;
    text_add(to, "%s%s #%" PRIu64, call->form <= FERRY_PERSISTENT ? forms[call->form] : "",
             known(ferry_collective_name(which)), call->sequence);
    if (which == FERRY_BARRIER)
        return;
    text_add(to, " of ");
    if (which != FERRY_ALLTOALLV)
        text_add(to, "%zu ", call->count);
    describe_elements(to, call);
    if (which == FERRY_BCAST || which == FERRY_REDUCE ||
        (which >= FERRY_GATHER && which <= FERRY_SCATTERV))
        text_add(to, " at root %d", call->root);
}

void describe_rank(text *to, const world *w, int rank)
{
    text_add(to, "rank %d (host %s, pid %d)", rank, w->members[rank].host_name,
             w->members[rank].pid);
}

void describe_duration(text *to, int64_t nanoseconds)
{
    if (nanoseconds >= SECOND)
        text_add(to, "%g s", (double)nanoseconds / (double)SECOND);
    else
        text_add(to, "%g ms", (double)nanoseconds / (double)MILLISECOND);
}
