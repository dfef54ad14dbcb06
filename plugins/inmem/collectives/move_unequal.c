/* Starts the collectives whose shares differ, where a rank may know only its own. A sender whose
 * blocks are short packs them into its first slot, with their lengths, and if all do that, the call
 * takes one round. Else the protocol for long blocks follows. In a gatherv, the ranks whose blocks
 * were short have gone on by then, and are absent from it. */
#include "blocks.h"

#define TOO_LONG UINT32_MAX

/* A first slot's short data. The body lies further on if it does not fit. A sender with a block
 * for each rank begins it with the uint32_t offset at which each ends. */
typedef struct {
    uint32_t bytes;   /* of the body, or TOO_LONG */
    uint32_t balance; /* see balance_of() */
    char body[SHORT_BYTES - 2 * sizeof(uint32_t)];
} packed_blocks;

/* The room that a body asks for besides the short data. */
static INLINED size_t room_of(size_t bytes)
{
    return bytes <= sizeof((packed_blocks *)0)->body ? 0 : larger(bytes, SHORT_BYTES + 1);
}

static INLINED size_t table_bytes(role me)
{
    return is_personal(me) ? (size_t)me.size * sizeof(uint32_t) : 0;
}

/* In the stage each block starts a cache line, since copies are slower if it does not. */
static INLINED size_t block_start(size_t last_end, size_t bytes)
{
    return bytes > SLOT_BYTES ? round_up(last_end, LINE) : last_end;
}

static INLINED bool fits_round(const collective_state *self, role me, size_t longest, size_t all)
{
    return is_staged(self, me, longest) && all <= self->stage_bytes;
}

static INLINED uint32_t body_bytes(const collective_state *self, role me)
{
    if (!is_personal(me)) {
        const size_t bytes = sent(me, me.root).bytes;
        return fits_round(self, me, bytes, bytes) ? (uint32_t)bytes : TOO_LONG;
    }
    size_t dense = table_bytes(me), aligned = dense, longest = 0;
    for (int to = 0; to < me.size; to++) {
        const size_t bytes = to == me.rank ? 0 : sent(me, to).bytes;
        dense += bytes;
        aligned = round_up(aligned, LINE) + bytes;
        longest = larger(longest, bytes);
    }
    if (!fits_round(self, me, longest, aligned))
        return TOO_LONG;
    return (uint32_t)(dense > SLOT_BYTES ? aligned : dense);
}

/* A rank that only receives guesses it from its own block. */
static INLINED size_t likely_body(role me)
{
    return table_bytes(me) + lane_count(me) * me.call->count * me.call->element_bytes;
}

static INLINED void fill_body(collective_state *self, role me, char *body, size_t bytes)
{
    if (!is_personal(me)) {
        data_write(self, body, me.call->in, bytes);
        return;
    }
    size_t end = table_bytes(me);
    for (int to = 0; to < me.size; to++) {
        if (to != me.rank) {
            const block each = sent(me, to);
            end = block_start(end, bytes);
            data_write(self, body + end, each.start, each.bytes);
            end += each.bytes;
        }
        ((uint32_t *)body)[to] = (uint32_t)end;
    }
}

static INLINED uint32_t weigh(int from, int to, block each)
{
    const uint64_t pair = (uint64_t)from << 32 | (uint64_t)to;
    const uint64_t mixed = ((pair + 1) * HASH_FACTOR ^ each.bytes) * HASH_FACTOR;
    return (uint32_t)((mixed ^ mixed >> 32) * HASH_FACTOR >> 32);
}

/* Where every rank hears from every other, these add up to 0 if all counts agree. So a difference
 * stops all ranks, and not only the receiver that reports it. The core has compared a rank's two
 * counts for itself. */
static INLINED uint32_t balance_of(role me)
{
    uint32_t sum = 0;
    for (int rank = 0; !is_rooted(me) && rank < me.size; rank++)
        if (rank != me.rank)
            sum += weigh(me.rank, rank, sent(me, rank)) - weigh(rank, me.rank, received(me, rank));
    return sum;
}

static INLINED const packed_blocks *packed_by(const collective_state *self, int rank)
{
    return (const packed_blocks *)slot_read(self, rank)->short_data;
}

static INLINED block packed_block(const collective_state *self, role me, int from)
{
    const packed_blocks *const theirs = packed_by(self, from);
    const size_t room = room_of(theirs->bytes);
    char *const body = (char *)(room ? data_read(self, from, room) : theirs->body);
    if (!is_personal(me))
        return (block){body, theirs->bytes};
    if (room > SLOT_BYTES)
        prefetch_to_read(body, 8 * LINE); /* so as not to wait for the table first */
    const uint32_t *const ends = (const uint32_t *)body;
    const size_t start = block_start(me.rank > 0 ? ends[me.rank - 1] : table_bytes(me), room);
    return (block){body + start, ends[me.rank] - start};
}

static INLINED ferry_status take(const collective_state *self, role me, int from)
{
    const block given = packed_block(self, me, from), wanted = received(me, from);
    if (given.bytes != wanted.bytes)
        return move_refuse_counts(self, me.call, from, me.rank, given.bytes, wanted.bytes);
    copy_bytes(wanted.start, given.start, given.bytes);
    return FERRY_OK;
}

/* A short one is copied `early`. A long one would be copied again by the protocol for those. */
static INLINED void copy_own_block(const collective_state *self, role me, bool early)
{
    const block own = sent(me, me.rank);
    if (flows(me, me.rank, me.rank) && (own.bytes <= self->inmem->staged_limit) == early)
        copy_bytes(received(me, me.rank).start, own.start, own.bytes);
}

static ferry_status go_on_with_long_blocks(collective_state *self, const ferry_call *call)
{
    self->partial = call->collective == FERRY_GATHERV;
    for (int rank = 0; self->partial && rank < self->size; rank++)
        self->members[rank].absent = rank != call->root && packed_by(self, rank)->bytes != TOO_LONG;
    return move_long(self, call);
}

static INLINED ferry_status unpack(collective_state *self, role me)
{
    bool any_long = self->length == TOO_LONG;
    uint32_t balance = self->balance;
    for (int from = first_sender(me); from < senders_end(me); from++) {
        if (from == me.rank)
            continue;
        any_long |= packed_by(self, from)->bytes == TOO_LONG;
        balance += is_rooted(me) ? 0 : packed_by(self, from)->balance;
    }
    for (int from = first_sender(me); from < senders_end(me) && (!any_long || gathers(me)); from++)
        if (from != me.rank && packed_by(self, from)->bytes != TOO_LONG)
            TRY(take(self, me, from));
    if (any_long)
        return round_await_all(self, go_on_with_long_blocks);
    copy_own_block(self, me, false);
    return balance == 0 ? FERRY_OK : WORLD_FAILING;
}

static INLINED ferry_status pack(collective_state *self, role me, step next)
{
    const uint32_t bytes = has_receivers(me) ? body_bytes(self, me) : 0;
    const size_t room = bytes == TOO_LONG ? 0 : room_of(bytes);
    TRY(round_reserve(self, room));
    round_expect(self, has_receivers(me) ? room : room_of(likely_body(me)));
    const uint32_t balance = balance_of(me);
    packed_blocks *const mine = (packed_blocks *)self->next_slot->short_data;
    if (has_receivers(me) && bytes != TOO_LONG)
        fill_body(self, me, room ? data_next(self, room) : mine->body, bytes);
    self->balance = mine->balance = balance;
    self->length = mine->bytes = bytes;
    publish_blocks(self, me, next);
    copy_own_block(self, me, true); /* while the slot travels */
    return round_is_ready(self, me.call) ? unpack(self, me) : FERRY_AGAIN;
}

SPECIALIZE(gatherv, FERRY_GATHERV, pack, unpack)
SPECIALIZE(scatterv, FERRY_SCATTERV, pack, unpack)
SPECIALIZE(allgatherv, FERRY_ALLGATHERV, pack, unpack)
SPECIALIZE(alltoallv, FERRY_ALLTOALLV, pack, unpack)
