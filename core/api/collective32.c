/* Entry points of the collectives whose arrays have 32 bits. */
#include "api/entry.h"

static INLINED ferry_status make_as(ferry_comm *comm, const ferry_call32 *call, ferry_form form,
                                    ferry_request **request, ferry_collective collective,
                                    size_t count, ferry_op op, int root)
{
    const arguments given = even(collective, call->in, call->out, count, call->type, op, root);
    return form == FERRY_BLOCKING ? run_with(comm, given, call)
                                  : launch_with(comm, given, call, request);
}

/* Each collective gets its own copy of the checks, as it has in its own function. Ranks compare
 * their calls, so what it lacks must be 0. */
static INLINED ferry_status make(ferry_comm *comm, const ferry_call32 *call, ferry_form form,
                                 ferry_request **request)
{
    TRY(check_given("collective32", call, "the call"));
    switch (call->collective) {
    case FERRY_REDUCE_SCATTERV:
        return make_as(comm, call, form, request, FERRY_REDUCE_SCATTERV, 0, call->op, 0);
    case FERRY_ALLGATHERV:
        return make_as(comm, call, form, request, FERRY_ALLGATHERV, call->count, 0, 0);
    case FERRY_GATHERV:
        return make_as(comm, call, form, request, FERRY_GATHERV, call->count, 0, call->root);
    case FERRY_SCATTERV:
        return make_as(comm, call, form, request, FERRY_SCATTERV, call->count, 0, call->root);
    case FERRY_ALLTOALLV:
        return make_as(comm, call, form, request, FERRY_ALLTOALLV, 0, 0, 0);
    default:
        return REFUSE("collective32", "%d is not a ferry_collective that has arrays of counts",
                      (int)call->collective);
    }
}

ferry_status ferry_collective32(ferry_comm *comm, const ferry_call32 *call)
{
    return make(comm, call, FERRY_BLOCKING, NULL);
}

ferry_status ferry_icollective32(ferry_comm *comm, const ferry_call32 *call,
                                 ferry_request **request)
{
    if (request)
        *request = NULL;
    return make(comm, call, FERRY_NONBLOCKING, request);
}
