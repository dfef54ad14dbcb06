/* Runs the rounds of a view's collectives, and compares the ranks' calls in them. */
#include "collectives.h"

#include <inttypes.h>

static INLINED void await(collective_state *self, wait_kind kind, int from, int until, step next)
{
    self->waits = kind;
    self->heard = from;
    self->until = until;
    self->whole = from == 0 && until == self->size;
    self->next = next;
}

/* A part's stages go round the ring once so much has passed through them. That much pays for the
 * first touch of its pages, and a part that is seldom used stays small. A call's later rounds count
 * as a whole stage each. */
#define ROTATES_AFTER (16 * (size_t)RING_BYTES)

/* Where the other stage begins, if this rank turns to it now. */
static size_t next_stage_start(const collective_state *self)
{
    const size_t end = self->stage_start + self->stage_used;
    if (!self->may_rotate || self->staged < ROTATES_AFTER)
        return !self->stage * self->stage_bytes;
    return end + self->stage_bytes <= RING_BYTES ? end : 0;
}

/* All at once, since the peers can then map many pages in one fault. */
static RARE void touch_ring(const collective_state *self)
{
    const volatile char *const ring = self->members[self->rank].stages;
    for (size_t at = 0; at < RING_BYTES; at += 4 * KIB)
        (void)ring[at];
}

static void turn_stage(collective_state *self)
{
    self->stage_start = next_stage_start(self);
    if (self->may_rotate && self->staged < ROTATES_AFTER &&
        self->staged + self->stage_used >= ROTATES_AFTER)
        touch_ring(self);
    self->staged += self->stage_used;
    self->stage = !self->stage;
    self->stage_used = 0;
}

INLINED char *stage_next(const collective_state *self)
{
    const size_t at = self->rounds > 0 ? next_stage_start(self) : self->reserved_at;
    self->next_slot->stage_at = (uint32_t)at;
    return self->members[self->rank].stages + at;
}

OUT_OF_LINE void data_write_tuned(collective_state *self, char *to, const void *from, size_t bytes)
{
    copy_as(stores_begin(&self->stores, self->inmem->core, bytes), to, from, bytes);
    stores_end(&self->stores, self->inmem->core, bytes);
}

/* Whether all ranks have published in the call of that number. If not, the call waits for that. */
static OUT_OF_LINE bool all_have_entered(collective_state *self, uint64_t number)
{
    self->stamp = number;
    self->slot = number % RING_SLOTS;
    await(self, FOR_ROOM, 0, self->size, NULL);
    return round_has_ended(self, self->first);
}

static INLINED ferry_status await_entry(collective_state *self, uint64_t number)
{
    return UNLIKELY(number > self->entered) && !all_have_entered(self, number) ? FERRY_AGAIN
                                                                               : FERRY_OK;
}

/* A stage is filled with the data of many calls while ranks are behind, and else the two are used
 * in turn. */
static OUT_OF_LINE ferry_status reserve_stage(collective_state *self, size_t bytes, bool streams)
{
    const uint64_t frees_other = self->stage_call[!self->stage] + 1;
    if (frees_other <= self->entered || self->stage_used + bytes > self->stage_bytes) {
        TRY(await_entry(self, frees_other));
        turn_stage(self);
    }
    self->reserved = bytes;
    self->reserved_at = self->stage_start + self->stage_used;
    self->stage_used += streams && bytes <= KIB ? round_up(bytes, APART) : spaced(bytes);
    self->stage_call[self->stage] = self->number + 1;
    return FERRY_OK;
}

/* The ring of slots is checked twice a lap. A rank that only sends, call after call, lays even
 * short data end to end in its stage, where its readers' processors prefetch it as one stream. */
INLINED ferry_status round_reserve(collective_state *self, size_t bytes)
{
    enum { HALF = RING_SLOTS / 2 };
    if (UNLIKELY(self->rounds > 0))
        return FERRY_OK;
    const bool streams = self->has_sent && !self->whole;
    self->has_sent = bytes > 0;
    TRY(await_entry(self, (self->number + 1) / HALF * HALF - HALF));
    return bytes > (streams ? APART : SLOT_BYTES) ? reserve_stage(self, bytes, streams) : FERRY_OK;
}

static OUT_OF_LINE void prefetch_next_stage(const collective_state *self)
{
    const size_t at = self->stage_call[!self->stage] < self->entered
                          ? next_stage_start(self)
                          : self->stage_start + self->stage_used;
    if (!stores_bypass_cache(&self->stores, self->reserved))
        prefetch_to_write(self->members[self->rank].stages + at, self->reserved);
}

static OUT_OF_LINE void end_long_call(collective_state *self)
{
    sample_end(self->inmem->core, &self->timing);
    self->way = STAGED;
    self->outgrows_cache = self->refused = false;
    for (int rank = 0; self->partial && rank < self->size; rank++)
        self->members[rank].absent = false;
    self->partial = false;
}

/* The next call is probably like this one, so its lines are fetched. A rank that runs ahead gets to
 * it before they could come, and asks for the slot after that. */
INLINED void round_end_call(collective_state *self)
{
    if (UNLIKELY(self->rounds > 1))
        end_long_call(self);
    if (self->reserved > 0)
        prefetch_next_stage(self);
    collective_slot *const slots = self->ring->slots;
    self->next_slot = &slots[(self->number + 1) % RING_SLOTS];
    const collective_slot *const wanted =
        self->whole ? self->next_slot : &slots[(self->number + 2) % RING_SLOTS];
    for (size_t at = 0; at < LINE + (self->has_sent ? self->slot_bytes : 0); at += LINE)
        __builtin_prefetch((const char *)wanted + at, 1);
    self->rounds = 0;
    self->reserved = self->slot_bytes = 0;
}

static bool has_published(const collective_state *self, int rank)
{
    const uint64_t stamp =
        atomic_load_explicit(&slot_read(self, rank)->stamp, memory_order_acquire);
    return stamp == self->stamp || (self->waits == FOR_ROOM && stamp > self->stamp);
}

bool round_awaits(const collective_state *self, int rank)
{
    return rank >= self->heard && rank < self->until && rank != self->rank &&
           !self->members[rank].absent && !has_published(self, rank);
}

/* Sleepers have nothing to do until the round ends, so only the last rank to publish wakes them. */
static RARE void wake_if_last(const collective_state *self)
{
    /* Sequentially consistent, so that of two ranks that publish at once, one sees the other. */
    atomic_store(&self->ring->slots[self->slot].stamp, self->stamp);
    for (int rank = 0; rank < self->size; rank++)
        if (atomic_load(&slot_read(self, rank)->stamp) != self->stamp)
            return;
    for (int rank = 0; rank < self->size; rank++)
        wake_peer(self->inmem, self->view->peers[rank]);
}

static INLINED void wake_sleepers(const collective_state *self)
{
    bool any = false;
    for (const member *each = self->members; each < self->members + self->size; each++)
        any |= atomic_load_explicit(&each->mailbox->asleep, memory_order_relaxed);
    if (any)
        wake_if_last(self);
}

static INLINED void describe(description *to, const ferry_call *call)
{
    to->collective = call->collective;
    to->form = call->form;
    to->type = call->type;
    to->op = call->op;
    to->root = call->root;
    to->element_bytes = call->element_bytes;
    to->count = call->count;
    to->sequence = call->sequence;
    to->signature = call->signature;
    to->op_name[0] = '\0';
    if (UNLIKELY(call->function))
        memcpy(to->op_name, call->op_name, sizeof to->op_name);
}

static INLINED void after_publishing(collective_state *self, uint32_t rounds)
{
    self->rounds = rounds;
    self->next_slot = &self->ring->slots[RING_SLOTS + rounds % 2];
    wake_waiters(self->inmem);
}

static INLINED void publish_first(collective_state *self, const ferry_call *call)
{
    collective_slot *const mine = self->next_slot;
    const uint64_t stamp = self->stamp = ++self->number;
    self->slot = stamp % RING_SLOTS;
    mine->history = self->history =
        (self->history ^ self->history >> 29) * HASH_FACTOR + call->signature;
    atomic_store_explicit(&mine->stamp, stamp, memory_order_release);
    describe(&mine->call, call);
    atomic_store_explicit(&mine->described, stamp, memory_order_release);
    after_publishing(self, 1);
}

static void publish_later(collective_state *self)
{
    enum { ROUND_BITS = 24 };
    self->slot = RING_SLOTS + self->rounds % 2;
    self->stamp = self->number << ROUND_BITS | self->rounds % (1U << ROUND_BITS);
    atomic_store_explicit(&self->next_slot->stamp, self->stamp, memory_order_release);
    /* Once this round has ended, nobody reads the other stage. */
    self->stage_call[self->stage] = 0;
    turn_stage(self);
    self->stage_call[self->stage] = self->number;
    self->stage_used = self->stage_bytes;
    after_publishing(self, self->rounds + 1);
}

INLINED void round_publish_for_all(collective_state *self, const ferry_call *call, step next)
{
    publish_first(self, call);
    await(self, FOR_ALL, 0, self->size, next);
    wake_sleepers(self);
}

INLINED void round_publish_for_some(collective_state *self, const ferry_call *call, int from,
                                    int until, step next)
{
    publish_first(self, call);
    await(self, FOR_SOME, from, until, next);
}

ferry_status round_publish(collective_state *self, const ferry_call *call, step next)
{
    if (self->rounds == 0) {
        round_publish_for_all(self, call, next);
        return FERRY_AGAIN;
    }
    publish_later(self);
    await(self, self->partial ? FOR_SOME : FOR_ALL, 0, self->size, next);
    if (!self->partial)
        wake_sleepers(self);
    return FERRY_AGAIN;
}

ferry_status round_await_all(collective_state *self, step next)
{
    await(self, FOR_SOME, 0, self->size, next);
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
    *(opening *)self->next_slot->short_data = mine;
    return round_publish(self, call, next);
}

bool round_choose_route(collective_state *self, const ferry_call *call)
{
    access_method worst = BY_POINTER;
    self->length = 0;
    for (int rank = 0; rank < self->size; rank++) {
        if (self->members[rank].absent)
            continue;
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
    self->next_slot->short_data[0] = self->refused;
    return round_publish(self, call, next);
}

bool round_was_refused(collective_state *self)
{
    for (int rank = 0; rank < self->size; rank++)
        self->refused |= rank != self->rank && !self->members[rank].absent &&
                         slot_read(self, rank)->short_data[0];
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
    bypassed_calls *const mine = &self->ring->bypassed;
    describe(&mine->calls[call->sequence % BYPASSED_KEPT], call);
    if (call->sequence != atomic_load_explicit(&mine->last, memory_order_relaxed) + 1)
        atomic_store_explicit(&mine->first, call->sequence, memory_order_relaxed);
    atomic_store_explicit(&mine->last, call->sequence, memory_order_release);
}

static RARE void report_mismatch(const collective_state *self, const ferry_call *call,
                                 const description *theirs)
{
    ferry_call other = {.collective = theirs->collective,
                        .form = theirs->form,
                        .type = theirs->type,
                        .op = theirs->op,
                        .root = theirs->root,
                        .element_bytes = theirs->element_bytes,
                        .count = theirs->count,
                        .sequence = theirs->sequence};
    memcpy(other.op_name, theirs->op_name, sizeof other.op_name - 1);
    self->inmem->halted = true;
    self->inmem->core->mismatch(call, self->heard, &other);
}

/* The awaited rank's slot has another history. Its description follows its stamp. */
static RARE void report_history(const collective_state *self, const ferry_call *call)
{
    const collective_slot *const theirs = slot_read(self, self->heard);
    if (atomic_load_explicit(&theirs->described, memory_order_acquire) != self->stamp)
        return;
    if (theirs->call.signature != call->signature) {
        report_mismatch(self, call, &theirs->call);
        return;
    }
    const ferry_instance *const instance = self->inmem->instance;
    const int peer = self->view->peers[self->heard];
    inmem_fail(self->inmem, FERRY_ERR_MISMATCH, peer,
               "the ranks disagree: before collective #%" PRIu64 ", rank %d and rank %d made "
               "different calls; set `check = on` to see both",
               call->sequence, instance->world_ranks[instance->peer], instance->world_ranks[peer]);
}

static bool went_past(const bypassed_calls *theirs, uint64_t sequence)
{
    return sequence <= atomic_load_explicit(&theirs->last, memory_order_acquire) &&
           sequence >= atomic_load_explicit(&theirs->first, memory_order_relaxed);
}

/* For one or two lines, with no loop. */
static INLINED void prefetch_ends(const char *start, size_t bytes)
{
    prefetch_to_read(start, 1);
    prefetch_to_read(start + bytes - 1, 1);
}

/* Once a writer has run ahead, its later slots are fetched too. It streams longer data through its
 * stage, and many lines that were fetched too early would hold it up. */
static void prefetch_slot_data(const collective_state *self, const member *writer)
{
    enum { AHEAD = 4 };
    const collective_slot *const theirs = &writer->ring->slots[self->slot];
    if (self->waits == FOR_ALL) {
        prefetch_to_read(theirs->data, self->slot_bytes);
    } else if (self->slot_bytes <= APART) {
        const collective_slot *const later =
            &writer->ring->slots[(self->stamp + AHEAD) % RING_SLOTS];
        prefetch_ends(theirs->data, self->slot_bytes);
        if (atomic_load_explicit(&later->stamp, memory_order_relaxed) == self->stamp + AHEAD)
            prefetch_ends(later->data, self->slot_bytes);
    }
}

bool round_has_ended(collective_state *self, const ferry_call *call)
{
    for (; self->heard < self->until; self->heard++) {
        const member *const other = &self->members[self->heard];
        if (self->heard == self->rank || other->absent)
            continue;
        if (self->slot_bytes > 0)
            prefetch_slot_data(self, other);
        if (!has_published(self, self->heard)) {
            const bypassed_calls *const others = &other->ring->bypassed;
            if (went_past(others, call->sequence))
                report_mismatch(self, call, &others->calls[call->sequence % BYPASSED_KEPT]);
            return false;
        }
        if (self->rounds == 1 && UNLIKELY(slot_read(self, self->heard)->history != self->history)) {
            report_history(self, call);
            return false;
        }
    }
    if (self->whole && self->rounds <= 1)
        self->entered = self->stamp;
    return true;
}
