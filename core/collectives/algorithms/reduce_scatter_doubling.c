/* Reduce-scatter of short shares: an allreduce, of which each rank keeps its share. */
#include "collectives/algorithms.h"

void reduce_scatter_doubling(schedule *s)
{
    const shares all = input_shares(s->call);
    const span own = share_of(all, s->rank);
    const size_t total = shares_total(all, s->size);
    const place result = schedule_scratch(s, total);
    allreduce_doubling_into(s, result, total);
    schedule_copy(s, at(s, result, own.offset), s->out, own.count);
}
