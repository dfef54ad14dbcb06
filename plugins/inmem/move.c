/* Collectives that move blocks. Each is described by the block that one rank has for another, and
 * runs by one of two protocols:
 *
 *   staged  each round, senders copy a piece of their blocks to their posts, and receivers out
 *   direct  the ranks post where their blocks are, copy them once, and meet again
 *
 * Where shares differ, a rank knows only its own, so the directory always comes first. */
#include "move.h"

#include "presence.h"
#include "reach.h"

#include <inttypes.h>

typedef struct {
    char *start;
    size_t bytes;
} block;

/* What a rank posts of its blocks. */
typedef struct {
    size_t longest;
    bool reachable;
    struct {
        block sent, received;
    } with[];
} directory;

static bool is_one_of(const ferry_call *call, ferry_collective even, ferry_collective uneven)
{
    return call->collective == even || call->collective == uneven;
}

static bool gathers(const ferry_call *call)
{
    return is_one_of(call, FERRY_GATHER, FERRY_GATHERV);
}

static bool scatters(const ferry_call *call)
{
    return is_one_of(call, FERRY_SCATTER, FERRY_SCATTERV);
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
    if (call->collective == FERRY_BCAST || scatters(call))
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

static block sent(const board *self, const ferry_call *call, int to)
{
    if (!flows(call, self->rank, to))
        return (block){0};
    return share(call, call->in, call->in_counts, call->in_offsets, is_personal(call) ? to : 0);
}

static block received(const board *self, const ferry_call *call, int from)
{
    if (!flows(call, from, self->rank))
        return (block){0};
    const bool single = call->collective == FERRY_BCAST || scatters(call);
    return share(call, call->out, call->out_counts, call->out_offsets, single ? 0 : from);
}

static void copy_own_block(const board *self, const ferry_call *call)
{
    const block from = sent(self, call, self->rank);
    const block to = received(self, call, self->rank);
    if (from.start && to.start)
        copy_bytes(to.start, from.start, to.bytes);
}

/* ---- Staged ---- */

static size_t piece_bytes(const board *self, const ferry_call *call)
{
    return smaller(self->length, is_personal(call) ? self->lane_bytes : self->stage_bytes);
}

static char *lane(const board *self, const ferry_call *call, post *senders, int to)
{
    const size_t bytes = piece_bytes(self, call);
    if (!is_personal(call))
        return post_data(senders, bytes, 1);
    return post_data(senders, bytes * (size_t)self->size, 1) + bytes * (size_t)to;
}

/* The part of a block that this round carries. */
static block piece(const board *self, const ferry_call *call, block whole)
{
    if (self->done >= whole.bytes)
        return (block){0};
    return (block){whole.start + self->done,
                   smaller(piece_bytes(self, call), whole.bytes - self->done)};
}

static ferry_status unpack(board *self, const ferry_call *call);

static ferry_status pack(board *self, const ferry_call *call)
{
    for (int to = 0; to < self->size; to++) {
        if (to == self->rank || !flows(call, self->rank, to))
            continue;
        const block part = piece(self, call, sent(self, call, to));
        copy_bytes(lane(self, call, board_draft(self), to), part.start, part.bytes);
        if (!is_personal(call))
            break;
    }
    return board_continue(self, unpack);
}

static ferry_status unpack(board *self, const ferry_call *call)
{
    for (int from = 0; from < self->size; from++) {
        const block part = piece(self, call, received(self, call, from));
        if (from != self->rank)
            copy_bytes(part.start, lane(self, call, board_read(self, from), self->rank),
                       part.bytes);
    }
    self->done += piece_bytes(self, call);
    if (self->done < self->length)
        return pack(self, call);
    copy_own_block(self, call);
    return FERRY_OK;
}

/* ---- Direct ---- */

static const directory *directory_of(const board *self, int rank)
{
    return (const directory *)board_read(self, rank)->stage;
}

/* How much of a block its sender writes; the receiver reads the rest. All ranks get equal work,
 * and else the sender does it, since it has the data in its cache. */
static size_t written_part(const board *self, const ferry_call *call, size_t bytes)
{
    if (call->collective == FERRY_BCAST)
        return bytes / (size_t)self->size / APART * APART;
    return scatters(call) ? 0 : bytes;
}

static bool exchange_with(const board *self, const ferry_call *call, int rank)
{
    const int peer = self->view->peers[rank];
    const block source = directory_of(self, rank)->with[self->rank].sent;
    const block target = directory_of(self, rank)->with[self->rank].received;
    const size_t skipped = written_part(self, call, source.bytes);
    const remote to = {peer, (uintptr_t)target.start, written_part(self, call, target.bytes)};
    const remote from = {peer, (uintptr_t)source.start + skipped, source.bytes - skipped};
    return reach_write(self->hub, to, sent(self, call, rank).start) &&
           (from.bytes == 0 ||
            reach_read(self->hub, received(self, call, rank).start + skipped, from));
}

static ferry_status copy_directly(board *self, const ferry_call *call)
{
    /* Each starts with its neighbour, so that they do not all crowd round one rank. */
    for (int distance = 1; distance < self->size; distance++)
        if (!exchange_with(self, call, (self->rank + distance) % self->size))
            return BOARD_FAILING;
    copy_own_block(self, call);
    return board_continue(self, board_finish);
}

static bool sizes_agree(const board *self, const ferry_call *call, int from, int to)
{
    const size_t given = directory_of(self, from)->with[to].sent.bytes;
    const size_t wanted = directory_of(self, to)->with[from].received.bytes;
    if (given == wanted)
        return true;
    const int *const peers = self->view->peers;
    const int *const ranks = self->hub->instance->world_ranks;
    presence_fail(self->hub, FERRY_ERR_MISMATCH, peers[from == self->rank ? to : from],
                  "the ranks disagree about the counts of collective #%" PRIu64
                  ": rank %d sends %zu elements to rank %d, which expects %zu",
                  call->sequence, ranks[peers[from]], given / call->element_bytes, ranks[peers[to]],
                  wanted / call->element_bytes);
    return false;
}

static ferry_status read_directories(board *self, const ferry_call *call)
{
    bool reachable = true;
    self->length = 0;
    for (int rank = 0; rank < self->size; rank++) {
        if (!sizes_agree(self, call, self->rank, rank) ||
            !sizes_agree(self, call, rank, self->rank))
            return BOARD_FAILING;
        reachable &= directory_of(self, rank)->reachable;
        self->length = larger(self->length, directory_of(self, rank)->longest);
    }
    return reachable && self->length > self->hub->staged_limit ? copy_directly(self, call)
                                                               : pack(self, call);
}

static bool is_offered(const board *self, block mine)
{
    return reach_is_offered(self->hub, self->view, mine.start, mine.bytes);
}

static ferry_status post_directory(board *self, const ferry_call *call)
{
    directory *const mine = (directory *)board_draft(self)->stage;
    mine->longest = 0;
    /* In place, an alltoall would overwrite blocks that have yet to be read. */
    mine->reachable = !transposes(call) || call->in != call->out;
    for (int rank = 0; rank < self->size; rank++) {
        const block out = sent(self, call, rank);
        const block in = received(self, call, rank);
        mine->with[rank].sent = out;
        mine->with[rank].received = in;
        mine->longest = larger(mine->longest, out.bytes);
        mine->reachable &= is_offered(self, out) && is_offered(self, in);
    }
    return board_continue(self, read_directories);
}

ferry_status move_start(board *self, const ferry_call *call)
{
    self->done = 0;
    self->length = call->count * call->element_bytes;
    return shares_differ(call) || self->length > self->hub->staged_limit
               ? post_directory(self, call)
               : pack(self, call);
}

const char *move_name(const board *self, const ferry_call *call)
{
    return self->hub->single_copy && call->count * call->element_bytes > self->hub->staged_limit
               ? "direct"
               : "staged";
}
