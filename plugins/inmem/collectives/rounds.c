/* Makes a view's collective segment, and runs the rounds in it. */
#include "collectives.h"

#include <stdlib.h>

#define STAGE_MIN (256 * KIB)
#define LANE_MIN (2 * KIB)

/* What the chunks of all inputs take together, and the least that is worth a system call. */
#define CHUNKS_TOGETHER (256 * KIB)
#define CHUNK_MIN (32 * KIB)

/* Now, so that no collective allocates. Pages that stay untouched cost nothing. */
static ferry_status reserve_scratch(inmem *self, size_t bytes)
{
    if (bytes <= self->scratch_bytes)
        return FERRY_OK;
    char *const scratch = aligned_alloc(APART, bytes);
    if (!scratch)
        return system_error(self->instance, "set aside memory for reductions");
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
    collective_state *const self =
        calloc(1, sizeof *self + size * (sizeof *self->inputs + sizeof *self->combined));
    if (!self)
        return system_error(view->instance, "describe a communicator");
    *self = (collective_state){.way = STAGED,
                               .inmem = view->instance->state,
                               .rank = view->rank,
                               .size = view->size,
                               .stage_bytes = larger(STAGE_MIN, size * LANE_MIN),
                               .chunk_bytes = chunk_bytes,
                               .inputs = (const void **)(self + 1),
                               .view = view};
    self->combined = (size_t *)(self->inputs + size);
    self->lane_bytes = self->stage_bytes / size / (2 * APART) * (2 * APART);
    self->slot_bytes = sizeof(collective_slot) + self->stage_bytes;

    const ferry_status status = segment_share(
        view, size * (2 * self->slot_bytes + sizeof(bypassed_calls)), &self->segment, NULL);
    if (status != FERRY_OK) {
        free(self);
        return status;
    }
    self->slots = self->segment->base;
    self->bypassed_calls = (bypassed_calls *)(self->slots + 2 * size * self->slot_bytes);
    view->state = self;
    return FERRY_OK;
}

void inmem_detach(ferry_view *view)
{
    collective_state *const self = view->state;
    segment_release(self->segment);
    while (self->held) { /* only a failed world leaves any */
        held_result *const first = self->held;
        self->held = first->next;
        free(first);
    }
    free(self->elements);
    free(self);
}

bool round_has_rank(const collective_state *self, int rank)
{
    return atomic_load_explicit(&slot_read(self, rank)->round, memory_order_acquire) == self->round;
}

/* Sleepers have nothing to do until the round ends, so only the last rank to publish wakes them. */
static void wake_if_last(const collective_state *self)
{
    const int *const peers = self->view->peers;
    int sleeper = 0;
    while (sleeper < self->size && !peer_is_asleep(self->inmem, peers[sleeper]))
        sleeper++;
    if (sleeper == self->size)
        return;

    /* Sequentially consistent, so that of two ranks that publish at once, one sees the other. */
    atomic_store(&slot_read(self, self->rank)->round, self->round);
    for (int rank = 0; rank < self->size; rank++)
        if (atomic_load(&slot_read(self, rank)->round) < self->round)
            return;
    for (; sleeper < self->size; sleeper++)
        wake_peer(self->inmem, peers[sleeper]);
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

ferry_status round_publish(collective_state *self, const ferry_call *call, step next)
{
    collective_slot *const mine = slot_next(self);
    mine->signature = call->signature;
    atomic_store_explicit(&mine->round, ++self->round, memory_order_release);
    describe(&mine->call, call);
    atomic_store_explicit(&mine->described, self->round, memory_order_release);
    self->heard = 0;
    self->next = next;
    wake_if_last(self);
    return FERRY_AGAIN;
}

static autotuner *autotuner_of(collective_state *self, const ferry_call *call, access_method how)
{
    return &self->autotuners[call->collective][how == BY_POINTER];
}

ferry_status round_open(collective_state *self, const ferry_call *call, access_method offered,
                        size_t length, int timekeeper, step next)
{
    self->timekeeper = timekeeper;
    opening mine = {.offered = offered,
                    .length = length,
                    .in = (uintptr_t)call->in,
                    .out = (uintptr_t)call->out};
    if (self->rank == timekeeper)
        for (access_method how = NO_ACCESS; how <= offered; how++)
            mine.advice[how] = autotune_choose(autotuner_of(self, call, how), length,
                                               single_copy_routes(self->inmem, how));
    *(opening *)slot_next(self)->short_data = mine;
    return round_publish(self, call, next);
}

bool round_choose_route(collective_state *self, const ferry_call *call)
{
    access_method worst = BY_POINTER;
    self->length = 0;
    for (int rank = 0; rank < self->size; rank++) {
        const opening *const theirs = opening_of(self, rank);
        worst = theirs->offered < worst ? theirs->offered : worst;
        self->length = larger(self->length, theirs->length);
    }
    self->outgrows_cache = self->length > self->inmem->cached_limit;
    if (self->length <= self->inmem->staged_limit)
        return true;
    const opening *const keepers = opening_of(self, self->timekeeper);
    self->way = keepers->advice[worst];
    if (self->rank == self->timekeeper)
        self->timing =
            sample_start(self->inmem->core, autotuner_of(self, call, worst), keepers->length,
                         single_copy_routes(self->inmem, worst), self->way);
    return self->way & STAGED;
}

ferry_status round_close(collective_state *self, const ferry_call *call, ferry_status copied,
                         step next)
{
    if (copied != FERRY_OK && copied != COPY_REFUSED)
        return copied;
    self->refused = copied == COPY_REFUSED;
    slot_next(self)->short_data[0] = self->refused;
    return round_publish(self, call, next);
}

bool round_was_refused(collective_state *self)
{
    for (int rank = 0; rank < self->size; rank++)
        self->refused |= rank != self->rank && slot_read(self, rank)->short_data[0];
    if (!self->refused)
        return false;
    self->inmem->single_copy = false;
    self->way = STAGED;
    self->timing.of = NULL;
    return true;
}

void inmem_bypassed(ferry_view *view, const ferry_call *call)
{
    const collective_state *const self = view->state;
    bypassed_calls *const mine = &self->bypassed_calls[self->rank];
    describe(&mine->calls[call->sequence % BYPASSED_KEPT], call);
    if (call->sequence != atomic_load_explicit(&mine->last, memory_order_relaxed) + 1)
        atomic_store_explicit(&mine->first, call->sequence, memory_order_relaxed);
    atomic_store_explicit(&mine->last, call->sequence, memory_order_release);
}

static void report_mismatch(const collective_state *self, const ferry_call *call,
                            const ferry_call *theirs)
{
    self->inmem->halted = true;
    self->inmem->core->mismatch(call, self->heard, theirs);
}

static bool went_past(const bypassed_calls *theirs, uint64_t sequence)
{
    return sequence <= atomic_load_explicit(&theirs->last, memory_order_acquire) &&
           sequence >= atomic_load_explicit(&theirs->first, memory_order_relaxed);
}

bool round_has_ended(collective_state *self, const ferry_call *call)
{
    for (; self->heard < self->size; self->heard++) {
        if (self->heard == self->rank)
            continue;
        if (!round_has_rank(self, self->heard)) {
            const bypassed_calls *const others = &self->bypassed_calls[self->heard];
            if (went_past(others, call->sequence))
                report_mismatch(self, call, &others->calls[call->sequence % BYPASSED_KEPT]);
            return false;
        }
        const collective_slot *const theirs = slot_read(self, self->heard);
        if (theirs->signature == call->signature)
            continue;
        if (atomic_load_explicit(&theirs->described, memory_order_acquire) == self->round)
            report_mismatch(self, call, &theirs->call);
        return false;
    }
    return true;
}
