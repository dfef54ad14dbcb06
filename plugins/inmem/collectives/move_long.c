/* Moves blocks that take more than one round, by one of two protocols:
 *
 *   staged  each round, senders copy a piece of their blocks to their slots, and receivers out
 *   direct  the ranks publish a directory of their blocks, copy them once, and meet again */
#include "blocks.h"

#include <inttypes.h>

#define CACHED_PIECE (128 * KIB)
/* A receiver is idle until the first piece has been staged. */
#define STAGED_PIECE (256 * KIB)

/* A rank's directory has one for each rank. */
typedef struct {
    block sent, received;
} entry;

/* The part of a block that this turn carries. */
static block piece(const collective_state *self, block whole)
{
    if (self->done >= whole.bytes)
        return (block){0};
    return (block){whole.start + self->done, smaller(self->stride, whole.bytes - self->done)};
}

static void copy_own_piece(const collective_state *self)
{
    const block from = piece(self, sent(self->me, self->rank));
    const block to = piece(self, received(self->me, self->rank));
    if (from.start && to.start)
        copy_as(self->outgrows_cache, to.start, from.start, to.bytes);
}

/* ---- Staged ---- */

static size_t pieces_bytes(const collective_state *self)
{
    return self->stride * lane_count(self->me);
}

static ferry_status unpack(collective_state *self, const ferry_call *call);

static void fill_lanes(const collective_state *self)
{
    const role me = self->me;
    char *const lanes = data_next(self, pieces_bytes(self));
    for (int to = 0; to < me.size; to++) {
        if (to == me.rank || !flows(me, me.rank, to))
            continue;
        const block part = piece(self, sent(me, to));
        copy_as(self->way & NONTEMPORAL, lanes + self->stride * lane_of(me, me.rank, to),
                part.start, part.bytes);
        if (!is_personal(me))
            break;
    }
}

static ferry_status pack(collective_state *self, const ferry_call *call)
{
    const bool sends = has_receivers(self->me);
    TRY(round_reserve(self, sends ? pieces_bytes(self) : 0));
    if (sends)
        fill_lanes(self);
    (void)round_publish(self, call, unpack);
    copy_own_piece(self); /* while the slot travels */
    return FERRY_AGAIN;
}

static ferry_status unpack(collective_state *self, const ferry_call *call)
{
    const role me = self->me;
    for (int from = first_sender(me); from < senders_end(me); from++) {
        if (from == me.rank || self->members[from].absent)
            continue;
        const block part = piece(self, received(me, from));
        const char *const lanes = data_read(self, from, pieces_bytes(self));
        copy_as(self->outgrows_cache, part.start, lanes + self->stride * lane_of(me, from, me.rank),
                part.bytes);
    }
    self->done += self->stride;
    return self->done < self->length ? pack(self, call) : FERRY_OK;
}

static ferry_status start_staged(collective_state *self, const ferry_call *call)
{
    const size_t room = is_personal(self->me) ? self->lane_bytes : self->stage_bytes;
    self->stride = smaller(self->length, smaller(room, STAGED_PIECE));
    /* Memory is slow enough that it pays to read one piece while the next is written. */
    if (self->way & NONTEMPORAL)
        self->stride =
            smaller(self->stride, larger(round_up(self->length / 8, APART), NONTEMPORAL_PIECE));
    return pack(self, call);
}

ferry_status move_staged(collective_state *self, const ferry_call *call)
{
    self->done = 0;
    self->length = call->count * call->element_bytes;
    return start_staged(self, call);
}

/* ---- Direct ---- */

_Static_assert(2 * sizeof(entry) > SHORT_BYTES, "a directory leaves the short data to the opening");

static size_t directory_bytes(const collective_state *self)
{
    return (size_t)self->size * sizeof(entry);
}

static const entry *directory_of(const collective_state *self, int rank)
{
    return (const entry *)data_read(self, rank, directory_bytes(self));
}

/* How much of a block its sender writes; the receiver reads the rest. All ranks get equal work.
 * Where they have that either way, the sender writes. Its block then stays in its own cache alone,
 * and so is quick to overwrite. */
static size_t written_part(const collective_state *self, size_t bytes)
{
    if (self->me.kind == FERRY_BCAST)
        return bytes / (size_t)self->size / APART * APART;
    return scatters(self->me) ? 0 : bytes;
}

static ferry_status exchange_with(const collective_state *self, int rank)
{
    if (self->members[rank].absent)
        return FERRY_OK;
    const int peer = self->view->peers[rank];
    const entry theirs = directory_of(self, rank)[self->rank];
    const block source = piece(self, theirs.sent);
    const block target = piece(self, theirs.received);
    const size_t skipped = written_part(self, source.bytes);
    const remote to = {peer, (uintptr_t)target.start, written_part(self, target.bytes),
                       self->way & NONTEMPORAL};
    /* Peers may have a bcast's buffer in their caches too, from when this rank was the root. */
    const remote from = {peer, (uintptr_t)source.start + skipped, source.bytes - skipped,
                         self->outgrows_cache || self->way & NONTEMPORAL};
    TRY(single_copy_write(self->inmem, to, piece(self, sent(self->me, rank)).start));
    if (from.bytes == 0)
        return FERRY_OK;
    return single_copy_read(self->inmem, piece(self, received(self->me, rank)).start + skipped,
                            from);
}

static ferry_status copy_directly(collective_state *self)
{
    /* A block for everyone goes in pieces that stay in the cache from one receiver to the next. */
    self->stride = gathers_for_all(self->me) ? CACHED_PIECE : self->length;
    for (; self->done < self->length; self->done += self->stride) {
        /* Each starts with its neighbour, so that they do not all crowd round one rank. */
        for (int distance = 1; distance < self->size; distance++)
            TRY(exchange_with(self, (self->rank + distance) % self->size));
        copy_own_piece(self);
    }
    return FERRY_OK;
}

/* Direct copies change no block that is sent, so after a refusal the call can start again. */
static ferry_status read_closings(collective_state *self, const ferry_call *call)
{
    self->done = 0;
    return round_was_refused(self) ? start_staged(self, call) : FERRY_OK;
}

ferry_status move_refuse_counts(const collective_state *self, const ferry_call *call, int from,
                                int to, size_t given, size_t wanted)
{
    static const char *const names[] = {[FERRY_ALLGATHERV] = "allgatherv",
                                        [FERRY_GATHERV] = "gatherv",
                                        [FERRY_SCATTERV] = "scatterv",
                                        [FERRY_ALLTOALLV] = "alltoallv"};
    const int *const peers = self->view->peers;
    const int *const ranks = self->inmem->instance->world_ranks;
    inmem_fail(self->inmem, FERRY_ERR_MISMATCH, peers[from == self->rank ? to : from],
               "the ranks disagree about the counts of %s #%" PRIu64
               ": rank %d sends %zu elements to rank %d, which expects %zu",
               names[call->collective], call->sequence, ranks[peers[from]],
               given / call->element_bytes, ranks[peers[to]], wanted / call->element_bytes);
    return WORLD_FAILING;
}

static ferry_status compare_entries(const collective_state *self, const ferry_call *call, int from,
                                    int to)
{
    const size_t given = directory_of(self, from)[to].sent.bytes;
    const size_t wanted = directory_of(self, to)[from].received.bytes;
    return given == wanted ? FERRY_OK : move_refuse_counts(self, call, from, to, given, wanted);
}

static ferry_status read_directories(collective_state *self, const ferry_call *call)
{
    for (int rank = 0; shares_differ(self->me) && rank < self->size; rank++) {
        if (self->members[rank].absent)
            continue;
        TRY(compare_entries(self, call, self->rank, rank));
        TRY(compare_entries(self, call, rank, self->rank));
    }
    if (round_choose_route(self, call))
        return start_staged(self, call);
    self->timing.rewriting = root_sends(self->me); /* else the senders write, and no peer reads */
    return round_close(self, call, copy_directly(self), read_closings);
}

ferry_status move_long(collective_state *self, const ferry_call *call)
{
    TRY(round_reserve(self, directory_bytes(self)));
    self->done = 0;
    entry *const directory = (entry *)data_next(self, directory_bytes(self));
    size_t longest = 0;
    /* In place, an alltoall would overwrite blocks that have yet to be read. */
    access_method offered = transposes(self->me) && call->in == call->out ? NO_ACCESS : BY_POINTER;
    for (int rank = 0; rank < self->size; rank++) {
        if (self->members[rank].absent)
            continue;
        const block out = sent(self->me, rank);
        const block in = received(self->me, rank);
        directory[rank] = (entry){out, in};
        longest = larger(longest, larger(out.bytes, in.bytes));
        offered = single_copy_offer(self->inmem, self->view, out.start, out.bytes, offered);
        offered = single_copy_offer(self->inmem, self->view, in.start, in.bytes, offered);
    }
    const int receiver = (call->root + root_sends(self->me)) % self->size;
    return round_open(self, call, offered, longest, receiver, read_directories);
}
