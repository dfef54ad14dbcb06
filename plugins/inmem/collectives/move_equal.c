/* Starts the collectives that move blocks of one length. Short blocks take one round: a sender
 * copies them to its slot, and the receivers out. */
#include "blocks.h"

static INLINED ferry_status unpack(collective_state *self, role me)
{
    const size_t bytes = me.call->count * me.call->element_bytes;
    for (int from = first_sender(me); from < senders_end(me); from++) {
        if (from == me.rank)
            continue;
        const char *const lanes = data_read(self, from, bytes * lane_count(me));
        copy_bytes(received(me, from).start, lanes + bytes * lane_of(me, from, me.rank), bytes);
    }
    return FERRY_OK;
}

static INLINED ferry_status pack(collective_state *self, role me, step next)
{
    const size_t bytes = me.call->count * me.call->element_bytes, room = bytes * lane_count(me);
    if (UNLIKELY(!is_staged(self, me, bytes)))
        return move_long(self, me.call);
    if (UNLIKELY(room > self->stage_bytes))
        return move_staged(self, me.call);

    TRY(round_reserve(self, has_receivers(me) ? room : 0));
    round_expect(self, room);
    if (has_receivers(me)) {
        char *const lanes = data_next(self, room);
        if (!is_personal(me))
            data_write(self, lanes, me.call->in, bytes);
        for (int to = 0; is_personal(me) && to < me.size; to++)
            if (to != me.rank)
                data_write(self, lanes + bytes * lane_of(me, me.rank, to), sent(me, to).start,
                           bytes);
    }
    publish_blocks(self, me, next);
    if (me.kind != FERRY_BCAST && flows(me, me.rank, me.rank)) /* while the slot travels */
        copy_bytes(received(me, me.rank).start, sent(me, me.rank).start, bytes);
    return round_is_ready(self, me.call) ? unpack(self, me) : FERRY_AGAIN;
}

SPECIALIZE(bcast, FERRY_BCAST, pack, unpack)
SPECIALIZE(gather, FERRY_GATHER, pack, unpack)
SPECIALIZE(scatter, FERRY_SCATTER, pack, unpack)
SPECIALIZE(allgather, FERRY_ALLGATHER, pack, unpack)
SPECIALIZE(alltoall, FERRY_ALLTOALL, pack, unpack)

const char *move_name(const collective_state *self, role me)
{
    if (is_staged(self, me, me.call->count * me.call->element_bytes) || !self->inmem->single_copy)
        return "staged";
    return self->inmem->autotuned ? "direct or staged" : "direct";
}
