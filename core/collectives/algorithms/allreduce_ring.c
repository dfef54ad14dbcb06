/* The ring allreduce (Patarasuk and Yuan, 2009): a reduce-scatter and an allgather, in which a rank
 * talks to its two neighbors alone. Each element is finished by one rank, so all get its bits. */
#include "collectives/algorithms.h"

void allreduce_ring(schedule *s)
{
    const blocks all = blocks_even(s->call->count, (size_t)s->size);
    const place mine = at(s, s->out, block_of(all, s->rank).offset);
    reduce_scatter_ring_into(s, all, mine);
    allgather_ring_of(s, all, mine);
}
