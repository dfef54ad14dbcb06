/* Allreduce as a pairwise reduce-scatter and a ring allgather: as few bytes as the ring allreduce,
 * in the reproducible order, and with no partial result on the network. */
#include "collectives/algorithms.h"

void allreduce_pairwise(schedule *s)
{
    const blocks all = blocks_even(s->call->count, (size_t)s->size);
    const place mine = at(s, s->out, block_of(all, s->rank).offset);
    reduce_scatter_pairwise_into(s, all, mine);
    allgather_ring_of(s, all, mine);
}
