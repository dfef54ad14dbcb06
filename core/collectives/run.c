/* Carries out the steps of one schedule. Whatever goes wrong here fails the world. */
#include "collectives/run.h"

#include "base/error.h"
#include "collectives/call.h"
#include "collectives/check.h"
#include "collectives/persistent.h"
#include "reduce/reduce.h"
#include "runtime/failure.h"
#include "runtime/message.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64, MOST_SCRATCH_KEPT = 16 << 20 };

run *run_create(void)
{
    run *r = calloc(1, sizeof *r);
    if (r)
        list_init(&r->link);
    else
        (void)error_memory("a collective");
    return r;
}

void run_destroy(run *r)
{
    schedule_free(&r->plan);
    free(r->buffers[BUFFER_SCRATCH]);
    free(r);
}

static void drop_scratch(run *r)
{
    free(r->buffers[BUFFER_SCRATCH]);
    r->buffers[BUFFER_SCRATCH] = NULL;
    r->scratch_capacity = 0;
}

ferry_status run_reserve(run *r)
{
    TRY(r->plan.status);
    if (r->plan.scratch_bytes <= r->scratch_capacity)
        return FERRY_OK;
    drop_scratch(r);
    r->buffers[BUFFER_SCRATCH] = aligned_alloc(CACHE_LINE, r->plan.scratch_bytes);
    if (!r->buffers[BUFFER_SCRATCH])
        return error_memory("the scratch space of a collective");
    r->scratch_capacity = r->plan.scratch_bytes;
    return FERRY_OK;
}

static uint64_t hash_lists(const ferry_call *call, int ranks)
{
    uint64_t hash = 0;
    if (call->in_counts)
        hash = hash_counts(hash_counts(hash, call->in_counts, ranks), call->in_offsets, ranks);
    if (call->out_counts)
        hash = hash_counts(hash_counts(hash, call->out_counts, ranks), call->out_offsets, ranks);
    return hash;
}

bool run_fits(const run *r, const ferry_request *request)
{
    const ferry_call *const a = &r->planned;
    const ferry_call *const b = &request->call;
    const ferry_comm *const comm = request->comm;
    return r->is_planned && a->collective == b->collective && a->count == b->count &&
           a->type == b->type && a->op == b->op && a->function == b->function &&
           a->function_context == b->function_context && a->root == b->root &&
           r->in_place == schedule_is_in_place(b, comm->rank) &&
           r->lists == hash_lists(b, comm->size);
}

void run_plan(run *r, const ferry_request *request, schedule_builder build)
{
    r->planned = request->call;
    r->lists = hash_lists(&request->call, request->comm->size);
    r->in_place = schedule_is_in_place(&request->call, request->comm->rank);
    build(request->comm, &r->planned, &r->plan);
    r->is_planned = r->plan.status == FERRY_OK;
}

void run_swap_scratch(run *a, run *b)
{
    char *const scratch = a->buffers[BUFFER_SCRATCH];
    const size_t capacity = a->scratch_capacity;
    a->buffers[BUFFER_SCRATCH] = b->buffers[BUFFER_SCRATCH];
    a->scratch_capacity = b->scratch_capacity;
    b->buffers[BUFFER_SCRATCH] = scratch;
    b->scratch_capacity = capacity;
}

void run_trim(run *r)
{
    if (r->scratch_capacity > MOST_SCRATCH_KEPT)
        drop_scratch(r);
}

void run_rewind(run *r, ferry_request *request, channel where)
{
    r->request = request;
    r->channel = where;
    r->buffers[BUFFER_IN] = (char *)request->call.in; /* written only where it is `out` too */
    r->buffers[BUFFER_OUT] = request->call.out;
    r->next_step = r->started = r->ended = 0;
    memcpy(r->phases_left, r->plan.phases_at, sizeof r->phases_left);
}

static void *address(const run *r, place where)
{
    char *buffer = r->buffers[where.buffer];
    return buffer ? buffer + where.offset : NULL;
}

/* ---- Actions -------------------------------------------------------------------------------- */

/* The tags were equal, so the calls differ in a count that only the two ends of a block know. */
static void refuse_length(const run *r, int sender, size_t sent, size_t expected)
{
    const ferry_comm *comm = r->request->comm;
    const ferry_call *call = &r->request->call;
    (void)failure_raise(comm->world, FERRY_ERR_MISMATCH, comm->world_ranks[sender],
                        "the ranks of %s disagree about the counts of %s #%" PRIu64 ": rank %d "
                        "sends %zu elements to rank %d, which expects %zu",
                        comm->name, ferry_collective_name(call->collective), call->sequence, sender,
                        sent / call->element_bytes, comm->rank, expected / call->element_bytes);
}

static void end_action(action *a, ferry_status status)
{
    a->busy = false;
    if (a->origin->kind != STEP_RECEIVE || (status != FERRY_OK && status != FERRY_ERR_TRUNCATED))
        return;
    const size_t expected = bytes_at(&a->owner->plan, a->origin->to, a->origin->count);
    if (a->request.transfer.length != expected)
        refuse_length(a->owner, a->origin->peer, a->request.transfer.length, expected);
}

static void on_action_end(ferry_request *request)
{
    action *a = CONTAINER_OF(request, action, request);
    end_action(a, request->status);
    a->owner->advance(a->owner->queue);
}

/* Partial results are float32 where they are wider than the type, and are not yet averaged. */
ferry_call run_phase_call(const run *r, const phase *p)
{
    const ferry_call *whole = r->plan.call;
    ferry_call call = {.collective = p->collective,
                       .form = FERRY_NONBLOCKING,
                       .type = whole->type,
                       .root = p->root,
                       .element_bytes = bytes_at(&r->plan, p->in, 1),
                       .count = p->count,
                       .in = address(r, p->in),
                       .out = address(r, p->out)};
    if (call.element_bytes != whole->element_bytes)
        call.type = FERRY_FLOAT32;
    if (collective_reduces(p->collective)) {
        call.op = whole->op == FERRY_AVG ? FERRY_SUM : whole->op;
        call.function = whole->function;
        call.function_context = whole->function_context;
        memcpy(call.op_name, whole->op_name, sizeof call.op_name);
    }
    if (p->list_length > 0) {
        const bool gathers = p->collective == FERRY_GATHERV || p->collective == FERRY_ALLGATHERV;
        const size_t *counts = r->plan.lists + p->listed;
        *(gathers ? &call.out_counts : &call.in_counts) = counts;
        *(gathers ? &call.out_offsets : &call.in_offsets) = counts + p->list_length;
    }
    return call;
}

static ferry_status start_phase(run *r, ferry_request *request, const phase *p)
{
    const size_t turn = r->phases_left[p->level]-- % PIPELINE_DEPTH;
    request->comm = comm_of_level(r->request->comm, p->level);
    request->call = run_phase_call(r, p);
    if (r->request->persistent)
        request->persistent = r->request->persistent->phases[p->level][turn];
    return r->start_phase(request);
}

static void start_action(run *r, const step *next)
{
    action *a = &r->actions[r->started++ % ACTIONS_AT_ONCE];
    ferry_request *request = &a->request;
    request_init(request, r->request->comm);
    request->parent = r->request;
    request->then = on_action_end;
    request->overtaken_at = 0;
    a->owner = r;
    a->origin = next;
    a->busy = true;

    ferry_status status = FERRY_OK;
    if (next->kind == STEP_SEND)
        status = message_send(request, r->channel.kind, address(r, next->from),
                              bytes_at(&r->plan, next->from, next->count), next->peer,
                              r->channel.tag, false);
    else if (next->kind == STEP_RECEIVE)
        status =
            message_receive(request, r->channel.kind, address(r, next->to),
                            bytes_at(&r->plan, next->to, next->count), next->peer, r->channel.tag);
    else
        status = start_phase(r, request, &r->plan.phases[next->index]);
    if (status != FERRY_AGAIN)
        end_action(a, status);
}

/* Whether the first `actions` actions have ended. */
static bool have_ended(run *r, size_t actions)
{
    while (r->ended < actions && !r->actions[r->ended % ACTIONS_AT_ONCE].busy)
        r->ended++;
    return r->ended >= actions;
}

static bool has_room_for_action(run *r)
{
    return r->started < ACTIONS_AT_ONCE || have_ended(r, r->started - ACTIONS_AT_ONCE + 1);
}

/* ---- Steps ---------------------------------------------------------------------------------- */

static void combine(const run *r, const step *next)
{
    const ferry_call *call = &r->request->call;
    const ferry_comm *comm = r->request->comm;
    const reduce_operand left = {address(r, next->from), next->from.partial};
    const reduce_operand right = {address(r, next->with), next->with.partial};
    void *out = address(r, next->to);
    if (next->with.buffer == BUFFER_NONE) {
        reduce_one(call, left, out, next->count, next->ranks);
        return;
    }
    const ferry_status status = reduce_pair(call, left, right, out, next->count, next->ranks);
    if (status != FERRY_OK)
        (void)failure_raise(comm->world, status, comm->world->rank, "%s", ferry_last_error());
}

/* Returns false if the step has to wait. */
static bool take_step(run *r, const step *next, const bool held[LEVELS])
{
    switch (next->kind) {
    case STEP_WAIT:
        return have_ended(r, next->actions);
    case STEP_PHASE:
    case STEP_SEND:
    case STEP_RECEIVE:
        if (next->kind == STEP_PHASE && held[r->plan.phases[next->index].level])
            return false;
        if (!has_room_for_action(r))
            return false;
        start_action(r, next);
        break;
    case STEP_COPY:
        memcpy(r->buffers[next->to.buffer] + next->to.offset,
               r->buffers[next->from.buffer] + next->from.offset,
               bytes_at(&r->plan, next->from, next->count));
        break;
    case STEP_COMBINE:
        combine(r, next);
        break;
    case STEP_DESCRIBE:
        check_describe(r->request, next->count, address(r, next->to));
        break;
    case STEP_COMPARE:
        check_compare(r->request, next->count, next->peer, address(r, next->from));
        break;
    }
    return true;
}

bool run_advance(run *r, const bool held[LEVELS])
{
    const world *w = r->request->comm->world;
    for (; r->next_step < r->plan.step_count && !has_failed(w); r->next_step++)
        if (!take_step(r, &r->plan.steps[r->next_step], held))
            return false;
    return have_ended(r, r->started);
}
