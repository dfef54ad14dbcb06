/* Reduce as a pairwise reduce-scatter and a gather: the work is spread over all ranks, and the root
 * receives the vector less than twice. */
#include "collectives/algorithms.h"

void reduce_pairwise(schedule *s)
{
    const blocks all = blocks_even(s->call->count, (size_t)s->size);
    const span own = block_of(all, s->rank);
    const place result =
        s->rank == s->call->root ? at(s, s->out, own.offset) : schedule_scratch(s, own.count);
    reduce_scatter_pairwise_into(s, all, result);
    gather_direct_from(s, all, result);
}
