/* Names, shapes and makes the calls that can be timed. */
#include "bench/calls.h"

#include <string.h>

bool call_parse(const char *name, bench_call *call)
{
    static const char *const in_pairs[] = {
        [CALL_PINGPONG] = "pingpong", [CALL_PUT] = "put", [CALL_GET] = "get"};
    for (*call = (bench_call){.kind = CALL_PINGPONG}; call->kind <= CALL_GET; call->kind++)
        if (strcmp(name, in_pairs[call->kind]) == 0)
            return true;
    *call = (bench_call){.kind = CALL_COLLECTIVE, .nonblocking = *name == 'i'};
    for (; ferry_collective_name(call->collective); call->collective++)
        if (strcmp(name + call->nonblocking, ferry_collective_name(call->collective)) == 0)
            return true;
    return false;
}

size_t call_in_shares(bench_call call, int ranks)
{
    const ferry_collective which = call.collective;
    const bool many =
        which == FERRY_REDUCE_SCATTER || which == FERRY_REDUCE_SCATTERV || which >= FERRY_SCATTER;
    return many ? (size_t)ranks : 1;
}

size_t call_out_shares(bench_call call, int ranks)
{
    const ferry_collective which = call.collective;
    const bool many =
        (which >= FERRY_ALLGATHER && which <= FERRY_GATHERV) || which >= FERRY_ALLTOALL;
    return many ? (size_t)ranks : 1;
}

double call_bus_shares(bench_call call, int ranks)
{
    if (call.collective == FERRY_ALLREDUCE)
        return 2.0 * (ranks - 1) / ranks;
    return call_in_shares(call, ranks) > 1 || call_out_shares(call, ranks) > 1 ? ranks - 1 : 1;
}

bool call_needs_window(bench_call call)
{
    return call.kind == CALL_PUT || call.kind == CALL_GET;
}

int call_partner(const bench_turn *now)
{
    const int rank = ferry_rank(now->comm);
    return (rank ^ 1) < ferry_size(now->comm) ? rank ^ 1 : rank;
}

int call_root(const bench_turn *now)
{
    return (int)(now->turn % (unsigned)ferry_size(now->comm));
}

static ferry_status access_and_fence(const bench_turn *now, const char *in, char *out)
{
    const char *const base = ferry_window_base(now->window);
    const size_t bytes = now->count * ferry_type_size(now->type);
    const ferry_status status =
        now->call.kind == CALL_PUT
            ? ferry_put(now->window, in, bytes, call_partner(now), (size_t)(out - base))
            : ferry_get(now->window, out, bytes, call_partner(now), (size_t)(in - base));
    return status == FERRY_OK ? ferry_fence(now->window) : status;
}

static ferry_status play_pingpong(const bench_turn *now, const void *in, void *out)
{
    const int rank = ferry_rank(now->comm);
    const int partner = call_partner(now);
    ferry_request *send = NULL;
    ferry_status status = FERRY_OK;
    if (rank % 2 == 0)
        status = ferry_isend(now->comm, in, now->count, now->type, partner, 0, &send);
    if (status == FERRY_OK)
        status = ferry_recv(now->comm, out, now->count, now->type, partner, 0, NULL);
    if (status != FERRY_OK)
        return status;
    return rank % 2 == 0 ? ferry_wait(&send, NULL)
                         : ferry_send(now->comm, in, now->count, now->type, partner, 0);
}

static ferry_status start(const bench_turn *now, const void *in, void *out, ferry_request **request)
{
    ferry_comm *const comm = now->comm;
    const ferry_type type = now->type;
    const size_t count = now->count;
    const size_t *const counts = now->counts;
    const int root = call_root(now);

#define EITHER(name, ...) \
    (request ? ferry_i##name(__VA_ARGS__, request) : ferry_##name(__VA_ARGS__))
    switch (now->call.collective) {
    case FERRY_BARRIER:
        return EITHER(barrier, comm);
    case FERRY_BCAST:
        return EITHER(bcast, comm, out, count, type, root);
    case FERRY_ALLREDUCE:
        return EITHER(allreduce, comm, in, out, count, type, FERRY_SUM);
    case FERRY_REDUCE:
        return EITHER(reduce, comm, in, out, count, type, FERRY_SUM, root);
    case FERRY_REDUCE_SCATTER:
        return EITHER(reduce_scatter, comm, in, out, count, type, FERRY_SUM);
    case FERRY_REDUCE_SCATTERV:
        return EITHER(reduce_scatterv, comm, in, out, counts, type, FERRY_SUM);
    case FERRY_SCAN:
        return EITHER(scan, comm, in, out, count, type, FERRY_SUM);
    case FERRY_EXSCAN:
        return EITHER(exscan, comm, in, out, count, type, FERRY_SUM);
    case FERRY_ALLGATHER:
        return EITHER(allgather, comm, in, out, count, type);
    case FERRY_ALLGATHERV:
        return EITHER(allgatherv, comm, in, count, out, counts, NULL, type);
    case FERRY_GATHER:
        return EITHER(gather, comm, in, out, count, type, root);
    case FERRY_GATHERV:
        return EITHER(gatherv, comm, in, count, out, counts, NULL, type, root);
    case FERRY_SCATTER:
        return EITHER(scatter, comm, in, out, count, type, root);
    case FERRY_SCATTERV:
        return EITHER(scatterv, comm, in, counts, NULL, out, count, type, root);
    case FERRY_ALLTOALL:
        return EITHER(alltoall, comm, in, out, count, type);
    case FERRY_ALLTOALLV:
        break;
    }
    return EITHER(alltoallv, comm, in, counts, NULL, out, counts, NULL, type);
#undef EITHER
}

ferry_status call_make(const bench_turn *now, const void *in, void *out)
{
    if (call_needs_window(now->call))
        return access_and_fence(now, in, out);
    if (now->call.kind == CALL_PINGPONG)
        return play_pingpong(now, in, out);
    ferry_request *request = NULL;
    const ferry_status status = start(now, in, out, now->call.nonblocking ? &request : NULL);
    return status == FERRY_OK && request ? ferry_wait(&request, NULL) : status;
}
