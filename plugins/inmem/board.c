/* A view's board, and its rounds. */
#include "board.h"

#include <stdlib.h>

#define STAGE_MIN (256 * KIB)
#define LANE_MIN (2 * KIB)

/* What the chunks of all inputs take together, and the least that is worth a system call. */
#define CHUNKS_TOGETHER (256 * KIB)
#define CHUNK_MIN (32 * KIB)

/* Now, so that no collective allocates. Pages that stay untouched cost nothing. */
static ferry_status reserve_scratch(hub *self, size_t bytes)
{
    if (bytes <= self->scratch_bytes)
        return FERRY_OK;
    char *const scratch = aligned_alloc(APART, bytes);
    if (!scratch)
        return refused(self->instance, "set aside memory for reductions");
    free(self->scratch);
    self->scratch = scratch;
    self->scratch_bytes = bytes;
    return FERRY_OK;
}

ferry_status inmem_attach(ferry_view *view)
{
    const size_t size = (size_t)view->size;
    const size_t chunk_bytes = round_up(larger(CHUNKS_TOGETHER / size, CHUNK_MIN), APART);
    TRY(reserve_scratch(view->instance->state, size * chunk_bytes));
    board *const self = calloc(1, sizeof *self + size * sizeof *self->inputs);
    if (!self)
        return refused(view->instance, "describe a communicator");
    *self = (board){.way = STAGED,
                    .hub = view->instance->state,
                    .rank = view->rank,
                    .size = view->size,
                    .stage_bytes = larger(STAGE_MIN, size * LANE_MIN),
                    .chunk_bytes = chunk_bytes,
                    .inputs = (const void **)(self + 1),
                    .view = view};
    self->lane_bytes = self->stage_bytes / size / (2 * APART) * (2 * APART);
    self->post_bytes = sizeof(post) + self->stage_bytes;

    const ferry_status status =
        segment_share(view, size * (2 * self->post_bytes + sizeof(detours)), false, &self->segment);
    if (status != FERRY_OK) {
        free(self);
        return status;
    }
    self->posts = self->segment->base;
    self->detours = (detours *)(self->posts + 2 * size * self->post_bytes);
    view->state = self;
    return FERRY_OK;
}

void inmem_detach(ferry_view *view)
{
    board *const self = view->state;
    segment_release(self->segment);
    free(self->elements);
    free(self);
}

ferry_status board_finish(board *self, const ferry_call *call)
{
    (void)self;
    (void)call;
    return FERRY_OK;
}

bool board_has(const board *self, int rank)
{
    return atomic_load_explicit(&board_read(self, rank)->round, memory_order_acquire) ==
           self->round;
}

/* Sleepers have nothing to do until the round ends, so only the last rank to post wakes them. */
static void wake_if_last(const board *self)
{
    const int *const peers = self->view->peers;
    int sleeper = 0;
    while (sleeper < self->size && !hub_is_asleep(self->hub, peers[sleeper]))
        sleeper++;
    if (sleeper == self->size)
        return;

    /* Sequentially consistent, so that of two ranks that post at once, one sees the other. */
    atomic_store(&board_read(self, self->rank)->round, self->round);
    for (int rank = 0; rank < self->size; rank++)
        if (atomic_load(&board_read(self, rank)->round) < self->round)
            return;
    for (; sleeper < self->size; sleeper++)
        hub_wake(self->hub, peers[sleeper]);
}

/* As much of a call as the text of a mismatch needs. */
static void describe(ferry_call *to, const ferry_call *call)
{
    to->collective = call->collective;
    to->form = call->form;
    to->type = call->type;
    to->op = call->op;
    to->root = call->root;
    to->element_bytes = call->element_bytes;
    to->count = call->count;
    to->sequence = call->sequence;
    if (call->function)
        memcpy(to->op_name, call->op_name, sizeof to->op_name);
}

ferry_status board_pin(board *self, const ferry_call *call, step next)
{
    post *const mine = board_draft(self);
    mine->signature = call->signature;
    atomic_store_explicit(&mine->round, ++self->round, memory_order_release);
    describe(&mine->call, call);
    atomic_store_explicit(&mine->described, self->round, memory_order_release);
    self->heard = 0;
    self->next = next;
    wake_if_last(self);
    return FERRY_AGAIN;
}

static pace *pace_of(board *self, const ferry_call *call, reach how)
{
    return &self->paces[call->collective][how == BY_POINTER];
}

ferry_status board_open(board *self, const ferry_call *call, reach offered, size_t length,
                        int timekeeper, step next)
{
    self->timekeeper = timekeeper;
    opening mine = {.offered = offered,
                    .length = length,
                    .in = (uintptr_t)call->in,
                    .out = (uintptr_t)call->out};
    if (self->rank == timekeeper)
        for (reach how = OUT_OF_REACH; how <= offered; how++)
            mine.advice[how] =
                pace_choose(pace_of(self, call, how), length, reach_routes(self->hub, how));
    *(opening *)board_draft(self)->short_data = mine;
    return board_pin(self, call, next);
}

bool board_choose_route(board *self, const ferry_call *call)
{
    reach worst = BY_POINTER;
    self->length = 0;
    for (int rank = 0; rank < self->size; rank++) {
        const opening *const theirs = board_opening(self, rank);
        worst = theirs->offered < worst ? theirs->offered : worst;
        self->length = larger(self->length, theirs->length);
    }
    self->outgrows_cache = self->length > self->hub->cached_limit;
    if (self->length <= self->hub->staged_limit)
        return true;
    const opening *const keepers = board_opening(self, self->timekeeper);
    self->way = keepers->advice[worst];
    if (self->rank == self->timekeeper)
        self->timing = lap_start(pace_of(self, call, worst), keepers->length,
                                 reach_routes(self->hub, worst), self->way);
    return self->way & STAGED;
}

void inmem_bypassed(ferry_view *view, const ferry_call *call)
{
    const board *const self = view->state;
    detours *const mine = &self->detours[self->rank];
    describe(&mine->calls[call->sequence % DETOURS_KEPT], call);
    if (call->sequence != atomic_load_explicit(&mine->last, memory_order_relaxed) + 1)
        atomic_store_explicit(&mine->first, call->sequence, memory_order_relaxed);
    atomic_store_explicit(&mine->last, call->sequence, memory_order_release);
}

static void report_mismatch(const board *self, const ferry_call *call, const ferry_call *theirs)
{
    self->hub->halted = true;
    self->hub->core->mismatch(call, self->heard, theirs);
}

static bool went_past(const detours *theirs, uint64_t sequence)
{
    return sequence <= atomic_load_explicit(&theirs->last, memory_order_acquire) &&
           sequence >= atomic_load_explicit(&theirs->first, memory_order_relaxed);
}

bool board_has_all(board *self, const ferry_call *call)
{
    for (; self->heard < self->size; self->heard++) {
        if (self->heard == self->rank)
            continue;
        if (!board_has(self, self->heard)) {
            const detours *const others = &self->detours[self->heard];
            if (went_past(others, call->sequence))
                report_mismatch(self, call, &others->calls[call->sequence % DETOURS_KEPT]);
            return false;
        }
        const post *const theirs = board_read(self, self->heard);
        if (theirs->signature == call->signature)
            continue;
        if (atomic_load_explicit(&theirs->described, memory_order_acquire) == self->round)
            report_mismatch(self, call, &theirs->call);
        return false;
    }
    return true;
}
