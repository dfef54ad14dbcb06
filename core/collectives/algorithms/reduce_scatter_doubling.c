/* Reduce-scatter of short blocks: an allreduce, of which each rank keeps its block. */
#include "collectives/algorithms.h"

void reduce_scatter_doubling(schedule *s)
{
    const blocks all = input_blocks(s->call);
    const span own = block_of(all, s->rank);
    const size_t total = blocks_total(all, s->size);
    const place result = schedule_scratch(s, total);
    allreduce_doubling_into(s, result, total);
    schedule_copy(s, at(s, result, own.offset), s->out, own.count);
}
