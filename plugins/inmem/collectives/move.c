/* Runs the collectives that move blocks, by one of two protocols:
 *
 *   staged  each round, senders copy a piece of their blocks to their slots, and receivers out
 *   direct  the ranks publish a directory of their blocks, copy them once, and meet again */
#include "blocks.h"

#include <inttypes.h>

#define CACHED_PIECE (128 * KIB)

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

/* Of a sender's pieces together. It has no lane for itself. */
static size_t pieces_bytes(const collective_state *self, const ferry_call *call)
{
    return is_personal(call) ? self->stride * (size_t)(self->size - 1) : self->stride;
}

static size_t lane_at(const collective_state *self, const ferry_call *call, int from, int to)
{
    return is_personal(call) ? self->stride * (size_t)(to - (to > from)) : 0;
}

static ferry_status unpack(collective_state *self, const ferry_call *call);

static void fill_lanes(collective_state *self, const ferry_call *call)
{
    char *const lanes = data_next(self, pieces_bytes(self, call));
    for (int to = 0; to < self->size; to++) {
        if (to == self->rank || !flows(call, self->rank, to))
            continue;
        const block part = piece(self, sent(self, call, to));
        char *const lane = lanes + lane_at(self, call, self->rank, to);
        if (self->rounds == 0)
            data_write(self, lane, part.start, part.bytes);
        else
            copy_as(self->way & NONTEMPORAL, lane, part.start, part.bytes);
        if (!is_personal(call))
            break;
    }
}

static ferry_status pack(collective_state *self, const ferry_call *call)
{
    const bool sends = has_receivers(self, call);
    TRY(round_reserve(self, sends ? pieces_bytes(self, call) : 0));
    round_expect(self, pieces_bytes(self, call));
    if (sends)
        fill_lanes(self, call);
    const bool is_short = self->rounds == 0 && self->stride == self->length;
    (void)(is_short ? publish_short(self, call, unpack) : round_publish(self, call, unpack));
    copy_own_piece(self, call); /* while the slot travels */
    return FERRY_AGAIN;
}

static ferry_status unpack(collective_state *self, const ferry_call *call)
{
    const size_t bytes = pieces_bytes(self, call);
    for (int from = first_sender(call), end = senders_end(self, call); from < end; from++) {
        if (from == self->rank || self->members[from].absent)
            continue;
        const block part = piece(self, received(self, call, from));
        copy_as(self->outgrows_cache, part.start,
                data_read(self, from, bytes) + lane_at(self, call, from, self->rank), part.bytes);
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
    if (self->members[rank].absent)
        return FERRY_OK;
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

ferry_status move_compare(const collective_state *self, const ferry_call *call, int from, int to,
                          size_t given, size_t wanted)
{
    if (given == wanted)
        return FERRY_OK;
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
    return move_compare(self, call, from, to, directory_of(self, from)[to].sent.bytes,
                        directory_of(self, to)[from].received.bytes);
}

static ferry_status read_directories(collective_state *self, const ferry_call *call)
{
    for (int rank = 0; shares_differ(call) && rank < self->size; rank++) {
        if (self->members[rank].absent)
            continue;
        TRY(compare_entries(self, call, self->rank, rank));
        TRY(compare_entries(self, call, rank, self->rank));
    }
    if (round_choose_route(self, call))
        return start_staged(self, call);
    return round_close(self, call, copy_directly(self, call), read_closings);
}

ferry_status move_long(collective_state *self, const ferry_call *call)
{
    TRY(round_reserve(self, directory_bytes(self)));
    self->done = 0;
    entry *const directory = (entry *)data_next(self, directory_bytes(self));
    size_t longest = 0;
    /* In place, an alltoall would overwrite blocks that have yet to be read. */
    access_method offered = transposes(call) && call->in == call->out ? NO_ACCESS : BY_POINTER;
    for (int rank = 0; rank < self->size; rank++) {
        if (self->members[rank].absent)
            continue;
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

bool move_is_short(const collective_state *self, const ferry_call *call, size_t bytes)
{
    if (bytes <= self->inmem->staged_limit)
        return true;
    const size_t lanes = is_personal(call) ? (size_t)self->size - 1 : 1;
    return bytes <= room_a_round(self, call) && bytes * lanes <= one_round_bytes(self, call);
}

ferry_status move_equal_shares(collective_state *self, const ferry_call *call)
{
    self->done = 0;
    self->length = call->count * call->element_bytes;
    return move_is_short(self, call, self->length) ? start_staged(self, call)
                                                   : move_long(self, call);
}

const char *move_name(const collective_state *self, const ferry_call *call)
{
    if (move_is_short(self, call, call->count * call->element_bytes) || !self->inmem->single_copy)
        return "staged";
    return self->inmem->autotuned ? "direct or staged" : "direct";
}
