/* Starts the collectives that reduce. For short data every rank publishes what the others need of
 * its input, and combines all the slots itself, in one round. Longer data goes by slices.
 *
 * Every element is combined from all its inputs at once, so all ways give the reproducible bits. */
#include "slices.h"

/* One round serves while a rank reads no more than this many times staged_limit. */
enum { ONE_ROUND_READS = 4 };

static INLINED size_t input_bytes(role me)
{
    const range last = scatters(me) ? slice_of(me, me.size - 1) : (range){0, me.call->count};
    return (last.start + last.count) * me.call->element_bytes;
}

/* The bytes of its input that a rank alone needs, and so leaves out of its slot. */
static INLINED range kept_by(role me, int rank)
{
    const range own = scatters(me) ? slice_of(me, rank) : (range){0};
    return (range){own.start * me.call->element_bytes, own.count * me.call->element_bytes};
}

/* The room that the rest asks for. Only a stage suits an alignment above 16. */
static INLINED size_t room_of(role me, size_t bytes, range kept)
{
    return UNLIKELY(me.call->element_bytes >= 32) ? larger(bytes - kept.count, SLOT_BYTES + 1)
                                                  : bytes - kept.count;
}

static INLINED const char *input_from(const collective_state *self, role me, int rank,
                                      size_t offset)
{
    if (rank == me.rank)
        return (const char *)me.call->in + offset;
    const range kept = kept_by(me, rank);
    return data_read(self, rank, room_of(me, self->length, kept)) +
           (offset - (rank < me.rank ? kept.count : 0));
}

static INLINED ferry_status combine_slots(collective_state *self, role me)
{
    const size_t offset = kept_by(me, me.rank).start;
    const int n = me.call->count > 0 ? inputs_of(me, me.rank) : 0;
    /* The sum of one input is that input, unless a narrow float's NaN is rewritten on the way. */
    if (scans(me) && n == 1 && me.call->op == FERRY_SUM &&
        me.call->element_bytes >= sizeof(float)) {
        copy_bytes(me.call->out, input_from(self, me, 0, offset), self->length);
        return FERRY_OK;
    }
    for (int rank = 0; rank < n; rank++)
        self->inputs[rank] = input_from(self, me, rank, offset);
    return combine(self, me.call, n, me.call->out, me.call->count);
}

static INLINED bool runs_ahead(role me)
{
    return me.kind == FERRY_REDUCE || scans(me);
}

static INLINED bool takes_one_round(const collective_state *self, role me, size_t bytes)
{
    const size_t limit = self->inmem->staged_limit;
    const size_t reads = scatters(me) ? bytes : bytes * (size_t)me.size;
    if (LIKELY(bytes <= smaller(limit, self->stage_bytes) && reads <= ONE_ROUND_READS * limit))
        return true;
    const size_t most = one_round_bytes(self, me.call);
    return self->inmem->cores_shared ? runs_ahead(me) && bytes <= most
                                     : bytes <= most / (size_t)(me.size - 1);
}

static step first_of_many(const collective_state *self, const ferry_call *call, size_t bytes)
{
    if (call->element_bytes > self->lane_bytes / 2)
        return reduce_large;
    return bytes / (size_t)self->size > self->inmem->staged_limit / 2 ? reduce_direct
                                                                      : reduce_staged;
}

static INLINED ferry_status publish_input(collective_state *self, role me, step next)
{
    const size_t bytes = self->length = input_bytes(me);
    if (!takes_one_round(self, me, bytes))
        return first_of_many(self, me.call, bytes)(self, me.call);

    const bool is_read =
        me.kind == FERRY_REDUCE ? me.rank != me.root : !scans(me) || me.rank < me.size - 1;
    const range kept = kept_by(me, me.rank);
    const size_t room = room_of(me, bytes, kept), rest = kept.start + kept.count;
    TRY(round_reserve(self, is_read ? room : 0));
    round_expect(self, room);
    if (is_read && bytes > 0) {
        char *const data = data_next(self, room);
        data_write(self, data, me.call->in, kept.start);
        data_write(self, data + kept.start, (const char *)me.call->in + rest, bytes - rest);
    }
    if (runs_ahead(me))
        round_publish_for_some(self, me.call, 0, inputs_of(me, me.rank), next);
    else
        round_publish_for_all(self, me.call, next);
    return round_is_ready(self, me.call) ? combine_slots(self, me) : FERRY_AGAIN;
}

SPECIALIZE(allreduce, FERRY_ALLREDUCE, publish_input, combine_slots)
SPECIALIZE(reduce, FERRY_REDUCE, publish_input, combine_slots)
SPECIALIZE(scan, FERRY_SCAN, publish_input, combine_slots)
SPECIALIZE(exscan, FERRY_EXSCAN, publish_input, combine_slots)
SPECIALIZE(reduce_scatter, FERRY_REDUCE_SCATTER, publish_input, combine_slots)
SPECIALIZE(reduce_scatterv, FERRY_REDUCE_SCATTERV, publish_input, combine_slots)

const char *reduce_name(const collective_state *self, role me)
{
    if (scatters(me)) /* a call to explain has no arrays of counts */
        me.kind = FERRY_REDUCE_SCATTER;
    const size_t bytes = input_bytes(me);
    if (takes_one_round(self, me, bytes))
        return "one round";
    if (first_of_many(self, me.call, bytes) != reduce_direct || !self->inmem->single_copy)
        return "staged slices";
    return self->inmem->autotuned ? "direct or staged slices" : "direct slices";
}
