/* Names, shapes and makes the calls that can be timed. */
#include "bench/calls.h"

#include <sched.h>
#include <string.h>

enum { POLLS_A_YIELD = 64 };

bool call_parse(const char *name, bench_call *call)
{
    static const struct {
        const char *name;
        bench_call call;
    } others[] = {{"pingpong", {.kind = CALL_PINGPONG}},
                  {"ssend", {.kind = CALL_SSEND}},
                  {"micro", {.kind = CALL_MICRO}},
                  {"put", {.kind = CALL_PUT}},
                  {"get", {.kind = CALL_GET}},
                  {"plan_allreduce", {.collective = FERRY_ALLREDUCE, .form = PLANNED}},
                  {"plan_allgather", {.collective = FERRY_ALLGATHER, .form = PLANNED}},
                  {"plan_allgatherv", {.collective = FERRY_ALLGATHERV, .form = PLANNED}},
                  {"bcast_alloc", {.collective = FERRY_BCAST, .form = ALLOCATING}},
                  {"gather_alloc", {.collective = FERRY_GATHER, .form = ALLOCATING}},
                  {"allgather_alloc", {.collective = FERRY_ALLGATHER, .form = ALLOCATING}}};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        *call = others[i].call;
        if (strcmp(name, others[i].name) == 0)
            return true;
    }
    *call = (bench_call){.form = *name == 'i' ? NONBLOCKING : BLOCKING};
    for (; ferry_collective_name(call->collective); call->collective++)
        if (strcmp(name + (*name == 'i'), ferry_collective_name(call->collective)) == 0)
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

bool call_is_round_trip(bench_call call)
{
    return call.kind >= CALL_PINGPONG && call.kind <= CALL_MICRO;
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

/* Micro messages never wait, so their loops give a rank that shares the core its turn. */
static ferry_status serve(const bench_turn *now, const void *in)
{
    const int partner = call_partner(now);
    if (now->call.kind != CALL_MICRO)
        return (now->call.kind == CALL_SSEND ? ferry_ssend : ferry_send)(now->comm, in, now->count,
                                                                         now->type, partner, 0);
    ferry_status status = FERRY_OK;
    while ((status = ferry_micro_send(now->comm, in, now->count * ferry_type_size(now->type),
                                      partner)) == FERRY_AGAIN)
        (void)sched_yield();
    return status;
}

static ferry_status receive(const bench_turn *now, void *out)
{
    if (now->call.kind != CALL_MICRO)
        return ferry_recv(now->comm, out, now->count, now->type, call_partner(now), 0, NULL);
    ferry_status status = FERRY_OK;
    for (unsigned polls = 1;
         (status = ferry_micro_recv(now->comm, out, now->count * ferry_type_size(now->type),
                                    NULL)) == FERRY_AGAIN;
         polls++)
        if (polls % POLLS_A_YIELD == 0)
            (void)sched_yield();
    return status;
}

static ferry_status play_alone(const bench_turn *now, const void *in, void *out)
{
    ferry_request *request = NULL;
    TRY(ferry_irecv(now->comm, out, now->count, now->type, call_partner(now), 0, &request));
    TRY(serve(now, in));
    return ferry_wait(&request, NULL);
}

static ferry_status play_pingpong(const bench_turn *now, const void *in, void *out)
{
    const int rank = ferry_rank(now->comm);
    if (call_partner(now) == rank && now->call.kind != CALL_MICRO)
        return play_alone(now, in, out);
    if (rank % 2 == 0)
        TRY(serve(now, in));
    TRY(receive(now, out));
    return rank % 2 == 0 ? FERRY_OK : serve(now, in);
}

ferry_status call_prepare(const bench_turn *now)
{
    ferry_plan **const plan = &now->holder->plan;
    if (now->call.form != PLANNED)
        return FERRY_OK;
    if (now->call.collective == FERRY_ALLREDUCE)
        return ferry_plan_allreduce(now->comm, now->count, now->type, FERRY_SUM, plan);
    return now->call.collective == FERRY_ALLGATHER
               ? ferry_plan_allgather(now->comm, now->count, now->type, plan)
               : ferry_plan_allgatherv(now->comm, now->counts, now->type, plan);
}

/* A bcast's input lies in its output. */
static ferry_status allocate(const bench_turn *now, const void *in, const void *out)
{
    void **const result = &now->holder->allocated;
    size_t *const counts = now->holder->counts;
    if (now->call.collective == FERRY_BCAST)
        return ferry_bcast_alloc(now->comm, out, now->count, result, counts, now->type,
                                 call_root(now));
    if (now->call.collective == FERRY_GATHER)
        return ferry_gather_alloc(now->comm, in, now->count, result, counts, now->type,
                                  call_root(now));
    return ferry_allgather_alloc(now->comm, in, now->count, result, counts, now->type);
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
    if (call_is_round_trip(now->call))
        return play_pingpong(now, in, out);
    if (now->call.form == ALLOCATING)
        return allocate(now, in, out);
    if (now->call.form == PLANNED) {
        TRY(ferry_plan_start(now->holder->plan));
        return ferry_plan_wait(now->holder->plan);
    }
    ferry_request *request = NULL;
    const ferry_status status =
        start(now, in, out, now->call.form == NONBLOCKING ? &request : NULL);
    return status == FERRY_OK && request ? ferry_wait(&request, NULL) : status;
}
