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
static size_t room_of(size_t bytes)
{
    if (bytes <= sizeof((packed_blocks *)0)->body || bytes == TOO_LONG)
        return 0;
    return larger(bytes, SHORT_BYTES + 1);
}

static size_t table_bytes(const collective_state *self, const ferry_call *call)
{
    return is_personal(call) ? (size_t)self->size * sizeof(uint32_t) : 0;
}

static int block_count(const collective_state *self, const ferry_call *call)
{
    if (!has_receivers(self, call))
        return 0;
    return is_personal(call) ? self->size : 1;
}

static block block_to_pack(const collective_state *self, const ferry_call *call, int index)
{
    if (!is_personal(call))
        return sent(self, call, call->root);
    return index == self->rank ? (block){0} : sent(self, call, index);
}

/* In the stage each block starts a cache line, since copies are slower if it does not. */
static size_t block_start(size_t last_end, size_t bytes)
{
    return bytes > SLOT_BYTES ? round_up(last_end, LINE) : last_end;
}

static uint32_t body_bytes(const collective_state *self, const ferry_call *call, int blocks)
{
    size_t dense = blocks > 0 ? table_bytes(self, call) : 0, aligned = dense;
    for (int index = 0; index < blocks; index++) {
        const size_t bytes = block_to_pack(self, call, index).bytes;
        dense += bytes;
        aligned = round_up(aligned, LINE) + bytes;
        if (!move_is_short(self, call, bytes) || aligned > self->stage_bytes)
            return TOO_LONG;
    }
    return (uint32_t)(dense > SLOT_BYTES ? aligned : dense);
}

/* A rank that only receives guesses it from its own block. */
static size_t likely_body(const collective_state *self, const ferry_call *call)
{
    const size_t blocks = is_personal(call) ? (size_t)self->size - 1 : 1;
    return table_bytes(self, call) + blocks * call->count * call->element_bytes;
}

static uint32_t weigh(int from, int to, block each)
{
    const uint64_t pair = (uint64_t)from << 32 | (uint64_t)to;
    const uint64_t mixed = ((pair + 1) * HASH_FACTOR ^ each.bytes) * HASH_FACTOR;
    return (uint32_t)((mixed ^ mixed >> 32) * HASH_FACTOR >> 32);
}

/* Where every rank hears from every other, these add up to 0 if all counts agree. So a difference
 * stops all ranks, and not only the receiver that reports it. */
static uint32_t balance_of(const collective_state *self, const ferry_call *call)
{
    uint32_t sum = 0;
    for (int rank = 0; !root_sends(call) && !gathers(call) && rank < self->size; rank++)
        sum += weigh(self->rank, rank, sent(self, call, rank)) -
               weigh(rank, self->rank, received(self, call, rank));
    return sum;
}

static const packed_blocks *packed_by(const collective_state *self, int rank)
{
    return (const packed_blocks *)slot_read(self, rank)->short_data;
}

static block packed_block(const collective_state *self, const ferry_call *call, int from)
{
    const packed_blocks *const theirs = packed_by(self, from);
    const size_t room = room_of(theirs->bytes);
    char *const body = (char *)(room ? data_read(self, from, room) : theirs->body);
    if (!is_personal(call))
        return (block){body, theirs->bytes};
    prefetch_to_read(body, smaller(room, 8 * LINE)); /* so as not to wait for the table first */
    const uint32_t *const ends = (const uint32_t *)body;
    const size_t start =
        block_start(self->rank > 0 ? ends[self->rank - 1] : table_bytes(self, call), room);
    return (block){body + start, ends[self->rank] - start};
}

static ferry_status take(const collective_state *self, const ferry_call *call, int from,
                         block given)
{
    const block wanted = received(self, call, from);
    TRY(move_compare(self, call, from, self->rank, given.bytes, wanted.bytes));
    if (wanted.start && given.start)
        copy_bytes(wanted.start, given.start, given.bytes);
    return FERRY_OK;
}

/* A long one would be copied again by the protocol for long blocks. */
static bool takes_own_early(const collective_state *self, const ferry_call *call)
{
    return sent(self, call, self->rank).bytes <= self->inmem->staged_limit;
}

static ferry_status go_on_with_long_blocks(collective_state *self, const ferry_call *call)
{
    self->partial = gathers(call);
    for (int rank = 0; self->partial && rank < self->size; rank++)
        self->members[rank].absent = rank != call->root && packed_by(self, rank)->bytes != TOO_LONG;
    return move_long(self, call);
}

static ferry_status unpack_blocks(collective_state *self, const ferry_call *call)
{
    const int first = first_sender(call), end = senders_end(self, call);
    bool any_long = self->length == TOO_LONG;
    uint32_t balance = self->balance;
    for (int from = first; from < end; from++) {
        if (from == self->rank)
            continue;
        any_long |= packed_by(self, from)->bytes == TOO_LONG;
        balance += packed_by(self, from)->balance;
    }
    for (int from = first; from < end && (!any_long || gathers(call)); from++)
        if (from != self->rank && packed_by(self, from)->bytes != TOO_LONG)
            TRY(take(self, call, from, packed_block(self, call, from)));
    if (any_long)
        return round_await_all(self, go_on_with_long_blocks);
    if (!takes_own_early(self, call))
        TRY(take(self, call, self->rank, sent(self, call, self->rank)));
    return balance == 0 ? FERRY_OK : WORLD_FAILING;
}

static ferry_status pack_blocks(collective_state *self, const ferry_call *call)
{
    const int blocks = block_count(self, call);
    const uint32_t bytes = body_bytes(self, call, blocks);
    self->balance = balance_of(self, call);
    TRY(round_reserve(self, room_of(bytes)));
    round_expect(self, room_of(blocks > 0 ? bytes : likely_body(self, call)));
    packed_blocks *const mine = (packed_blocks *)slot_next(self)->short_data;
    char *const body = room_of(bytes) ? data_next(self, room_of(bytes)) : mine->body;
    size_t end = table_bytes(self, call);
    for (int index = 0; index < blocks && bytes != TOO_LONG; index++) {
        const block each = block_to_pack(self, call, index);
        end = block_start(end, bytes);
        data_write(self, body + end, each.start, each.bytes);
        end += each.bytes;
        if (is_personal(call))
            ((uint32_t *)body)[index] = (uint32_t)end;
    }
    mine->balance = self->balance;
    self->length = mine->bytes = bytes;
    (void)publish_short(self, call, unpack_blocks);
    if (takes_own_early(self, call)) /* while the slot travels */
        TRY(take(self, call, self->rank, sent(self, call, self->rank)));
    return FERRY_AGAIN;
}

ferry_status move_start(collective_state *self, const ferry_call *call)
{
    return shares_differ(call) ? pack_blocks(self, call) : move_equal_shares(self, call);
}
