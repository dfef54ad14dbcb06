/* A long reduction is cut into slices, one for each rank to own.
 * With slices, what a rank reads does not grow with the number of ranks. */
#ifndef INMEM_SLICES_H
#define INMEM_SLICES_H

#include "collectives.h"

/* The first steps. The direct protocol, which takes the input's bytes from `length`, turns to the
 * staged one where round_choose_route() says so. */
ferry_status reduce_staged(collective_state *self, const ferry_call *call);
ferry_status reduce_direct(collective_state *self, const ferry_call *call);
/* For elements above half a lane, which those two cannot take. */
ferry_status reduce_large(collective_state *self, const ferry_call *call);

typedef struct {
    size_t start, count;
} range;

static INLINED bool scatters(role me)
{
    return me.kind == FERRY_REDUCE_SCATTER || me.kind == FERRY_REDUCE_SCATTERV;
}

static INLINED bool scans(role me)
{
    return me.kind == FERRY_SCAN || me.kind == FERRY_EXSCAN;
}

/* How many inputs, from rank 0's on, go into a rank's output; 0 if it has none. */
static INLINED int inputs_of(role me, int rank)
{
    if (scans(me))
        return me.kind == FERRY_SCAN ? rank + 1 : rank;
    return me.kind != FERRY_REDUCE || rank == me.root ? me.size : 0;
}

static INLINED range slice_of(role me, int owner)
{
    const ferry_call *const call = me.call;
    if (me.kind == FERRY_REDUCE_SCATTERV)
        return (range){call->in_offsets[owner], call->in_counts[owner]};
    if (scatters(me))
        return (range){(size_t)owner * call->count, call->count};
    /* In whole cache lines, so that two owners do not write to one. */
    const size_t even = round_up((call->count + (size_t)me.size - 1) / (size_t)me.size,
                                 larger(APART / call->element_bytes, 1));
    const size_t start = smaller(even * (size_t)owner, call->count);
    return (range){start, smaller(even, call->count - start)};
}

static inline size_t longest_slice(const collective_state *self, const ferry_call *call)
{
    size_t longest = slice_of(self->me, 0).count;
    for (int owner = 1; call->in_counts && owner < self->size; owner++)
        longest = larger(longest, call->in_counts[owner]);
    return longest;
}

/* At most `most` elements of a slice, from its `done`th on. */
static inline range part_of(range slice, size_t done, size_t most)
{
    done = smaller(done, slice.count);
    return (range){slice.start + done, smaller(most, slice.count - done)};
}

/* Where elements of the whole vector lie in an output, which may hold only this rank's slice. */
static inline size_t output_offset(const collective_state *self, const ferry_call *call, range part)
{
    const size_t first = scatters(self->me) ? slice_of(self->me, self->rank).start : 0;
    return (part.start - first) * call->element_bytes;
}

static inline char *lane_next(const collective_state *self, int index)
{
    return stage_next(self) + (size_t)index * self->lane_bytes;
}

static inline const char *lane_read(const collective_state *self, int rank, int index)
{
    return stage_read(self, rank) + (size_t)index * self->lane_bytes;
}

static inline ferry_status combine(const collective_state *self, const ferry_call *call, int n,
                                   void *out, size_t count)
{
    return n > 0 && count > 0 ? self->inmem->core->reduce(call, self->inputs, n, out, count)
                              : FERRY_OK;
}

#endif
