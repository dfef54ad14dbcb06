/* Runs the collectives that move blocks. Each is described by the block that one rank has for
 * another, and runs by one of two protocols:
 *
 *   staged  each round, senders copy a piece of their blocks to their slots, and receivers out
 *   direct  the ranks publish where their blocks are, copy them once, and meet again
 *
 * Where shares differ, a rank knows only its own, so the directory always comes first. */
#include "collectives.h"

#include <inttypes.h>

#define CACHED_PIECE (128 * KIB)

typedef struct {
    char *start;
    size_t bytes;
} block;

/* A rank's directory has one for each rank. */
typedef struct {
    block sent, received;
} entry;

static bool is_one_of(const ferry_call *call, ferry_collective even, ferry_collective uneven)
{
    return call->collective == even || call->collective == uneven;
}

static bool gathers(const ferry_call *call)
{
    return is_one_of(call, FERRY_GATHER, FERRY_GATHERV);
}

static bool gathers_for_all(const ferry_call *call)
{
    return is_one_of(call, FERRY_ALLGATHER, FERRY_ALLGATHERV);
}

static bool scatters(const ferry_call *call)
{
    return is_one_of(call, FERRY_SCATTER, FERRY_SCATTERV);
}

static bool root_sends(const ferry_call *call)
{
    return call->collective == FERRY_BCAST || scatters(call);
}

static bool transposes(const ferry_call *call)
{
    return is_one_of(call, FERRY_ALLTOALL, FERRY_ALLTOALLV);
}

static bool shares_differ(const ferry_call *call)
{
    return is_one_of(call, FERRY_GATHERV, FERRY_ALLGATHERV) ||
           is_one_of(call, FERRY_SCATTERV, FERRY_ALLTOALLV);
}

/* Whether a sender has another block for each receiver, and so needs a lane for each. */
static bool is_personal(const ferry_call *call)
{
    return scatters(call) || transposes(call);
}

static bool flows(const ferry_call *call, int from, int to)
{
    if (root_sends(call))
        return from == call->root;
    return !gathers(call) || to == call->root;
}

static block share(const ferry_call *call, const void *buffer, const size_t *counts,
                   const size_t *offsets, int rank)
{
    const size_t count = counts ? counts[rank] : call->count;
    const size_t offset = counts ? offsets[rank] : (size_t)rank * count;
    if (count == 0)
        return (block){0};
    return (block){(char *)buffer + offset * call->element_bytes, count * call->element_bytes};
}

static block sent(const collective_state *self, const ferry_call *call, int to)
{
    if (!flows(call, self->rank, to))
        return (block){0};
    return share(call, call->in, call->in_counts, call->in_offsets, is_personal(call) ? to : 0);
}

static block received(const collective_state *self, const ferry_call *call, int from)
{
    if (!flows(call, from, self->rank))
        return (block){0};
    return share(call, call->out, call->out_counts, call->out_offsets, root_sends(call) ? 0 : from);
}

/* The part of a block that this turn carries. */
static block piece(const collective_state *self, block whole)
{
    if (self->done >= whole.bytes)
        return (block){0};
    return (block){whole.start + self->done, smaller(self->stride, whole.bytes - self->done)};
}

static void copy_own_piece(const collective_state *self, const ferry_call *call)
{
    const block from = piece(self, sent(self, call, self->rank));
    const block to = piece(self, received(self, call, self->rank));
    if (from.start && to.start)
        copy_as(self->outgrows_cache, to.start, from.start, to.bytes);
}

/* ---- Staged ---- */

static size_t room_a_round(const collective_state *self, const ferry_call *call)
{
    return is_personal(call) ? self->lane_bytes : self->stage_bytes;
}

static char *lane(const collective_state *self, const ferry_call *call, collective_slot *senders,
                  int to)
{
    if (!is_personal(call))
        return slot_data(senders, self->stride, 1);
    return slot_data(senders, self->stride * (size_t)self->size, 1) + self->stride * (size_t)to;
}

static ferry_status unpack(collective_state *self, const ferry_call *call);

static ferry_status pack(collective_state *self, const ferry_call *call)
{
    for (int to = 0; to < self->size; to++) {
        if (to == self->rank || !flows(call, self->rank, to))
            continue;
        const block part = piece(self, sent(self, call, to));
        copy_as(self->way & NONTEMPORAL, lane(self, call, slot_next(self), to), part.start,
                part.bytes);
        if (!is_personal(call))
            break;
    }
    (void)round_publish(self, call, unpack);
    copy_own_piece(self, call); /* while the slot travels */
    return FERRY_AGAIN;
}

static ferry_status unpack(collective_state *self, const ferry_call *call)
{
    for (int from = 0; from < self->size; from++) {
        if (from == self->rank)
            continue;
        const block part = piece(self, received(self, call, from));
        copy_as(self->outgrows_cache, part.start,
                lane(self, call, slot_read(self, from), self->rank), part.bytes);
    }
    self->done += self->stride;
    return self->done < self->length ? pack(self, call) : FERRY_OK;
}

static ferry_status start_staged(collective_state *self, const ferry_call *call)
{
    self->stride = smaller(self->length, room_a_round(self, call));
    /* Memory is slow enough that it pays to read one piece while the next is written. */
    if (self->way & NONTEMPORAL)
        self->stride =
            smaller(self->stride, larger(round_up(self->length / 8, APART), NONTEMPORAL_PIECE));
    return pack(self, call);
}

/* ---- Direct ---- */

static const entry *directory_of(const collective_state *self, int rank)
{
    return (const entry *)slot_read(self, rank)->stage;
}

/* How much of a block its sender writes; the receiver reads the rest. All ranks get equal work.
 * In an allgather they have that either way, and to read a line from another's cache costs less
 * than to overwrite it there; but a sender that writes past the cache fetches its block only once.
 */
static size_t written_part(const collective_state *self, const ferry_call *call, size_t bytes)
{
    if (call->collective == FERRY_BCAST)
        return bytes / (size_t)self->size / APART * APART;
    return scatters(call) || (gathers_for_all(call) && !(self->way & NONTEMPORAL)) ? 0 : bytes;
}

static ferry_status exchange_with(const collective_state *self, const ferry_call *call, int rank)
{
    const int peer = self->view->peers[rank];
    const entry theirs = directory_of(self, rank)[self->rank];
    const block source = piece(self, theirs.sent);
    const block target = piece(self, theirs.received);
    const size_t skipped = written_part(self, call, source.bytes);
    const remote to = {peer, (uintptr_t)target.start, written_part(self, call, target.bytes),
                       self->way & NONTEMPORAL};
    /* Peers may have a bcast's buffer in their caches too, from when this rank was the root. */
    const remote from = {peer, (uintptr_t)source.start + skipped, source.bytes - skipped,
                         self->outgrows_cache || self->way & NONTEMPORAL};
    TRY(single_copy_write(self->inmem, to, piece(self, sent(self, call, rank)).start));
    if (from.bytes == 0)
        return FERRY_OK;
    return single_copy_read(self->inmem, piece(self, received(self, call, rank)).start + skipped,
                            from);
}

static ferry_status copy_directly(collective_state *self, const ferry_call *call)
{
    /* A block for everyone goes in pieces that stay in the cache from one receiver to the next. */
    self->stride = gathers_for_all(call) ? CACHED_PIECE : self->length;
    for (; self->done < self->length; self->done += self->stride) {
        /* Each starts with its neighbour, so that they do not all crowd round one rank. */
        for (int distance = 1; distance < self->size; distance++)
            TRY(exchange_with(self, call, (self->rank + distance) % self->size));
        copy_own_piece(self, call);
    }
    return FERRY_OK;
}

/* Direct copies change no block that is sent, so after a refusal the call can start again. */
static ferry_status read_closings(collective_state *self, const ferry_call *call)
{
    self->done = 0;
    return round_was_refused(self) ? start_staged(self, call) : FERRY_OK;
}

static bool sizes_agree(const collective_state *self, const ferry_call *call, int from, int to)
{
    const size_t given = directory_of(self, from)[to].sent.bytes;
    const size_t wanted = directory_of(self, to)[from].received.bytes;
    if (given == wanted)
        return true;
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
    return false;
}

static ferry_status read_directories(collective_state *self, const ferry_call *call)
{
    for (int rank = 0; shares_differ(call) && rank < self->size; rank++)
        if (!sizes_agree(self, call, self->rank, rank) ||
            !sizes_agree(self, call, rank, self->rank))
            return WORLD_FAILING;
    if (round_choose_route(self, call))
        return start_staged(self, call);
    return round_close(self, call, copy_directly(self, call), read_closings);
}

static ferry_status publish_directory(collective_state *self, const ferry_call *call)
{
    entry *const directory = (entry *)slot_next(self)->stage;
    size_t longest = 0;
    /* In place, an alltoall would overwrite blocks that have yet to be read. */
    access_method offered = transposes(call) && call->in == call->out ? NO_ACCESS : BY_POINTER;
    for (int rank = 0; rank < self->size; rank++) {
        const block out = sent(self, call, rank);
        const block in = received(self, call, rank);
        directory[rank] = (entry){out, in};
        longest = larger(longest, larger(out.bytes, in.bytes));
        offered = single_copy_offer(self->inmem, self->view, out.start, out.bytes, offered);
        offered = single_copy_offer(self->inmem, self->view, in.start, in.bytes, offered);
    }
    const int receiver = (call->root + root_sends(call)) % self->size;
    return round_open(self, call, offered, longest, receiver, read_directories);
}

/* Where ranks share cores, a round is a trip through the scheduler, and costs more than a copy. */
static bool needs_no_directory(const collective_state *self, const ferry_call *call, size_t bytes)
{
    const inmem *const owner = self->inmem;
    const bool insists = owner->single_copy && !owner->autotuned;
    return !shares_differ(call) &&
           (bytes <= owner->staged_limit ||
            (owner->cores_shared && !insists && bytes <= room_a_round(self, call)));
}

ferry_status move_start(collective_state *self, const ferry_call *call)
{
    self->done = 0;
    self->length = call->count * call->element_bytes;
    return needs_no_directory(self, call, self->length) ? start_staged(self, call)
                                                        : publish_directory(self, call);
}

const char *move_name(const collective_state *self, const ferry_call *call)
{
    const size_t bytes = call->count * call->element_bytes;
    if (needs_no_directory(self, call, bytes) || bytes <= self->inmem->staged_limit ||
        !self->inmem->single_copy)
        return "staged";
    return self->inmem->autotuned && !self->inmem->one_process ? "direct or staged" : "direct";
}
