/* Reduces through the slots, which carry inputs to each slice's owner, and results from it. */
#include "slices.h"

/* A lane's first half is for inputs, and its second for results. A scan has a result for each rank,
 * and the others one for all. */
static size_t result_at(const collective_state *self, int rank)
{
    return (scans(self->me) ? (size_t)rank * self->lane_bytes : 0) + self->lane_bytes / 2;
}

static range staged_part(const collective_state *self, int owner, size_t done)
{
    const size_t skipped = self->refused ? self->combined[owner] : 0;
    return part_of(slice_of(self->me, owner), skipped + done, self->stride);
}

static void collect_results(const collective_state *self, const ferry_call *call, size_t done)
{
    for (int owner = 0; owner < self->size; owner++) {
        const range part = staged_part(self, owner, done);
        if (owner != self->rank)
            copy_as(self->outgrows_cache, (char *)call->out + output_offset(self, call, part),
                    stage_read(self, owner) + result_at(self, self->rank),
                    part.count * call->element_bytes);
    }
}

/* Combines n inputs into `result`, and copies that to the lane in which `rank` would look. */
static ferry_status stage_result(const collective_state *self, const ferry_call *call, int rank,
                                 int n, char *result, range part)
{
    TRY(combine(self, call, n, result, part.count));
    copy_as(self->way & NONTEMPORAL, stage_next(self) + result_at(self, rank), result,
            part.count * call->element_bytes);
    return FERRY_OK;
}

static ferry_status combine_lanes(const collective_state *self, const ferry_call *call)
{
    const range part = staged_part(self, self->rank, self->done);
    if (part.count == 0)
        return FERRY_OK;
    for (int rank = 0; rank < self->size; rank++)
        self->inputs[rank] = lane_read(self, rank, self->rank);
    self->inputs[self->rank] = (const char *)call->in + part.start * call->element_bytes;

    char *const own =
        call->out ? (char *)call->out + output_offset(self, call, part) : self->inmem->scratch;
    if (scatters(self->me))
        return combine(self, call, self->size, own, part.count);
    if (!scans(self->me))
        return stage_result(self, call, self->rank, self->size, own, part);
    /* From the last rank down, since an output in place is an input of all the ranks after it. */
    for (int rank = self->size - 1; rank >= 0 && inputs_of(self->me, rank) > 0; rank--)
        TRY(stage_result(self, call, rank, inputs_of(self->me, rank),
                         rank == self->rank ? own : self->inmem->scratch, part));
    return FERRY_OK;
}

static ferry_status read_lanes(collective_state *self, const ferry_call *call);

static ferry_status publish_lanes(collective_state *self, const ferry_call *call)
{
    for (int owner = 0; owner < self->size; owner++) {
        const range part = staged_part(self, owner, self->done);
        if (owner != self->rank)
            copy_as(self->way & NONTEMPORAL, lane_next(self, owner),
                    (const char *)call->in + part.start * call->element_bytes,
                    part.count * call->element_bytes);
    }
    return round_publish(self, call, read_lanes);
}

/* A round brings the inputs from `done` on, and the results of those before. */
static ferry_status read_lanes(collective_state *self, const ferry_call *call)
{
    if (self->done > 0 && call->out && !scatters(self->me))
        collect_results(self, call, self->done - self->stride);
    if (self->done >= self->length)
        return FERRY_OK;
    TRY(combine_lanes(self, call));
    self->done += self->stride;
    return scatters(self->me) && self->done >= self->length ? FERRY_OK : publish_lanes(self, call);
}

/* It counts in elements of the longest slice. */
ferry_status reduce_staged(collective_state *self, const ferry_call *call)
{
    TRY(round_reserve(self, self->stage_bytes));
    self->done = 0;
    self->length = longest_slice(self, call);
    self->stride = self->lane_bytes / 2 / call->element_bytes;
    return publish_lanes(self, call);
}
