/* Starts the collectives that reduce. For short data every rank publishes what the others need of
 * its input, and combines all the slots itself, in one round. Longer data goes by slices.
 *
 * Every element is combined from all its inputs at once, so all ways give the reproducible bits. */
#include "slices.h"

/* One round serves while a rank reads no more than this many times staged_limit. */
enum { ONE_ROUND_READS = 4 };

static size_t input_bytes(const collective_state *self, const ferry_call *call)
{
    if (!scatters(call))
        return call->count * call->element_bytes;
    const range last = slice_of(self, call, self->size - 1);
    return (last.start + last.count) * call->element_bytes;
}

/* The bytes of its input that a rank alone needs, and so leaves out of its slot. */
static range kept_by(const collective_state *self, const ferry_call *call, int rank)
{
    const range own = scatters(call) ? slice_of(self, call, rank) : (range){0};
    return (range){own.start * call->element_bytes, own.count * call->element_bytes};
}

/* The room that the rest asks for. Only a stage suits an alignment above 16. */
static size_t room_of(const collective_state *self, const ferry_call *call, range kept)
{
    const size_t bytes = self->length - kept.count;
    return call->element_bytes < 32 ? bytes : larger(bytes, SLOT_BYTES + 1);
}

static const char *input_from(const collective_state *self, const ferry_call *call, int rank,
                              size_t offset)
{
    if (rank == self->rank)
        return (const char *)call->in + offset;
    const range kept = kept_by(self, call, rank);
    return data_read(self, rank, room_of(self, call, kept)) +
           (offset - (rank < self->rank ? kept.count : 0));
}

static ferry_status combine_slots(collective_state *self, const ferry_call *call)
{
    const size_t offset = kept_by(self, call, self->rank).start;
    const int n = call->count > 0 ? inputs_of(self, call, self->rank) : 0;
    for (int rank = 0; rank < n; rank++)
        self->inputs[rank] = input_from(self, call, rank, offset);
    return combine(self, call, n, call->out, call->count);
}

static bool runs_ahead(const ferry_call *call)
{
    return call->collective == FERRY_REDUCE || scans(call);
}

static ferry_status publish_input(collective_state *self, const ferry_call *call)
{
    const bool to_root = call->collective == FERRY_REDUCE;
    const bool is_read =
        to_root ? self->rank != call->root : !scans(call) || self->rank < self->size - 1;
    const range kept = kept_by(self, call, self->rank);
    const size_t room = room_of(self, call, kept), rest = kept.start + kept.count;
    TRY(round_reserve(self, is_read ? room : 0));
    round_expect(self, room);
    if (is_read && self->length > 0) {
        char *const data = data_next(self, room);
        data_write(self, data, call->in, kept.start);
        data_write(self, data + kept.start, (const char *)call->in + rest, self->length - rest);
    }
    return runs_ahead(call)
               ? round_publish_for(self, call, 0, inputs_of(self, call, self->rank), combine_slots)
               : round_publish(self, call, combine_slots);
}

static step choose(const collective_state *self, const ferry_call *call, size_t bytes)
{
    const size_t limit = self->inmem->staged_limit;
    const size_t reads = scatters(call) ? bytes : bytes * (size_t)self->size;
    if (bytes <= smaller(limit, self->stage_bytes) && reads <= ONE_ROUND_READS * limit)
        return publish_input;
    if (self->inmem->cores_shared ? runs_ahead(call) && bytes <= one_round_bytes(self, call)
                                  : bytes <= one_round_bytes(self, call) / (size_t)(self->size - 1))
        return publish_input;
    if (call->element_bytes > self->lane_bytes / 2)
        return reduce_large;
    return bytes / (size_t)self->size > limit / 2 ? reduce_direct : reduce_staged;
}

ferry_status reduce_start(collective_state *self, const ferry_call *call)
{
    self->length = input_bytes(self, call);
    return choose(self, call, self->length)(self, call);
}

const char *reduce_name(const collective_state *self, const ferry_call *call)
{
    const step first = choose(self, call, input_bytes(self, call));
    if (first == publish_input)
        return "one round";
    if (first != reduce_direct || !self->inmem->single_copy)
        return "staged slices";
    return self->inmem->autotuned ? "direct or staged slices" : "direct slices";
}
