/* The builder of schedules. */
#include "collectives/schedule.h"

#include "base/error.h"
#include "reduce/reduce.h"

#include <stdlib.h>

enum { SCRATCH_ALIGNMENT = 64, FIRST_CAPACITY = 16 };

/* Whether `inner` is this rank's block of `whole`, which holds everyone's. */
static bool lies_in(const ferry_call *call, int rank, const void *inner, const void *whole,
                    blocks all)
{
    const size_t offset = block_of(all, rank).offset * call->element_bytes;
    return inner && whole && (uintptr_t)inner == (uintptr_t)whole + offset;
}

static bool gathers(ferry_collective collective)
{
    return collective >= FERRY_ALLGATHER && collective <= FERRY_GATHERV;
}

static bool scatters(ferry_collective collective)
{
    return collective == FERRY_REDUCE_SCATTER || collective == FERRY_REDUCE_SCATTERV ||
           collective == FERRY_SCATTER || collective == FERRY_SCATTERV;
}

bool schedule_is_in_place(const ferry_call *call, int rank)
{
    if (gathers(call->collective))
        return lies_in(call, rank, call->in, call->out, output_blocks(call));
    if (scatters(call->collective))
        return lies_in(call, rank, call->out, call->in, input_blocks(call));
    return call->in && call->in == call->out;
}

/* Gives the input and output of a call that is in place one name, so that steps show it. */
static void name_buffers(schedule *s)
{
    const ferry_call *call = s->call;
    s->in = (place){.buffer = BUFFER_IN};
    s->out = (place){.buffer = BUFFER_OUT};
    if (!schedule_is_in_place(call, s->rank))
        return;
    if (gathers(call->collective))
        s->in = at(s, s->out, block_of(output_blocks(call), s->rank).offset);
    else if (scatters(call->collective))
        s->out = at(s, s->in, block_of(input_blocks(call), s->rank).offset);
    else
        s->in = s->out;
}

void schedule_begin(schedule *s, const ferry_call *call, int rank, int size, const domain_map *map,
                    size_t segment_bytes)
{
    s->call = call;
    s->rank = rank;
    s->size = size;
    s->map = map;
    s->segment = larger(1, segment_bytes / call->element_bytes);
    s->partial_bytes = call->op ? reduce_partial_bytes(call) : call->element_bytes;
    name_buffers(s);

    s->status = FERRY_OK;
    s->actions = s->scratch_bytes = 0;
    s->phases_at[WITHIN_DOMAIN] = s->phases_at[ACROSS_DOMAINS] = 0;
    s->step_count = s->phase_count = s->list_count = 0;
}

void schedule_free(schedule *s)
{
    free(s->steps);
    free(s->phases);
    free(s->lists);
}

/* Returns the array with room for `needed` items, or as it was with the error noted. */
static void *with_room(schedule *s, void *array, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (needed <= *capacity || s->status != FERRY_OK)
        return array;
    const size_t grown = larger(FIRST_CAPACITY, 2 * needed);
    void *moved = reallocarray(array, grown, item_bytes);
    if (!moved) {
        s->status = error_memory("the steps of a collective");
        return array;
    }
    *capacity = grown;
    return moved;
}

place schedule_scratch_bytes(schedule *s, size_t count, size_t bytes_each)
{
    const place start = {.buffer = BUFFER_SCRATCH, .offset = s->scratch_bytes};
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, bytes_each, &bytes) || bytes > SIZE_MAX / 2 ||
        start.offset > SIZE_MAX / 4)
        s->status = error_memory("the scratch space of a collective");
    else
        s->scratch_bytes += (bytes + SCRATCH_ALIGNMENT - 1) / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
    return start;
}

place schedule_scratch(schedule *s, size_t count)
{
    return schedule_scratch_bytes(s, count, s->call->element_bytes);
}

place schedule_partials(schedule *s, size_t count)
{
    place room = schedule_scratch_bytes(s, count, s->partial_bytes);
    room.partial = true;
    return room;
}

void schedule_add(schedule *s, step next)
{
    s->steps = with_room(s, s->steps, &s->step_capacity, s->step_count + 1, sizeof next);
    if (s->status == FERRY_OK)
        s->steps[s->step_count++] = next;
}

void schedule_send(schedule *s, place from, size_t count, int peer)
{
    schedule_add(s, (step){.kind = STEP_SEND, .from = from, .count = count, .peer = peer});
    s->actions++;
}

void schedule_receive(schedule *s, place to, size_t count, int peer)
{
    schedule_add(s, (step){.kind = STEP_RECEIVE, .to = to, .count = count, .peer = peer});
    s->actions++;
}

void schedule_phase(schedule *s, phase next)
{
    s->phases = with_room(s, s->phases, &s->phase_capacity, s->phase_count + 1, sizeof next);
    schedule_add(s, (step){.kind = STEP_PHASE, .index = s->phase_count});
    if (s->status == FERRY_OK)
        s->phases[s->phase_count++] = next;
    s->phases_at[next.level]++;
    s->actions++;
}

size_t *schedule_list(schedule *s, phase *owner, size_t length)
{
    const size_t end = s->list_count + 2 * length;
    s->lists = with_room(s, s->lists, &s->list_capacity, end, sizeof *s->lists);
    if (s->status != FERRY_OK)
        return NULL;
    owner->listed = s->list_count;
    owner->list_length = length;
    s->list_count = end;
    return s->lists + owner->listed;
}

void schedule_wait_for(schedule *s, size_t actions)
{
    if (actions > 0)
        schedule_add(s, (step){.kind = STEP_WAIT, .actions = actions});
}

void schedule_wait(schedule *s)
{
    schedule_wait_for(s, s->actions);
}

void schedule_copy(schedule *s, place from, place to, size_t count)
{
    if (count == 0 || same_place(from, to))
        return;
    /* Blocks that lie one after another on both sides become one copy. */
    step *last = s->step_count > 0 ? &s->steps[s->step_count - 1] : NULL;
    if (last && last->kind == STEP_COPY && last->from.partial == from.partial &&
        from.buffer != to.buffer && same_place(at(s, last->from, last->count), from) &&
        same_place(at(s, last->to, last->count), to))
        last->count += count;
    else
        schedule_add(s, (step){.kind = STEP_COPY, .from = from, .to = to, .count = count});
}

void schedule_combine(schedule *s, place left, place right, place to, size_t count, int ranks)
{
    if (count > 0)
        schedule_add(s, (step){.kind = STEP_COMBINE,
                               .from = left,
                               .with = right,
                               .to = to,
                               .count = count,
                               .ranks = to.partial ? 0 : ranks});
}

void schedule_convert(schedule *s, place from, place to, size_t count, int ranks)
{
    schedule_combine(s, from, NOWHERE, to, count, ranks);
}
