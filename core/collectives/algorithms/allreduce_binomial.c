/* Allreduce up a binomial tree to rank 0 and down again: the fewest messages there can be. */
#include "collectives/algorithms.h"

void allreduce_binomial(schedule *s)
{
    reduce_binomial(s);
    bcast_binomial(s);
}
