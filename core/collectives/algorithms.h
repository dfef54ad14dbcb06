/* The portable algorithms. Each adds one rank's steps for s->call to an empty schedule, works for
 * any number of ranks from 2 up, and in place too. docs/algorithms.md compares them. */
#ifndef COLLECTIVES_ALGORITHMS_H
#define COLLECTIVES_ALGORITHMS_H

#include "collectives/schedule.h"

void any_alone(schedule *s);

void barrier_dissemination(schedule *s);
void barrier_two_levels(schedule *s);

void bcast_binomial(schedule *s);
void bcast_chain(schedule *s);
void bcast_two_levels(schedule *s);

void allreduce_binomial(schedule *s);
void allreduce_doubling(schedule *s);
void allreduce_halving(schedule *s);
void allreduce_ring(schedule *s);
void allreduce_pairwise(schedule *s);
void allreduce_two_levels(schedule *s);

void reduce_binomial(schedule *s);
void reduce_pairwise(schedule *s);
void reduce_two_levels(schedule *s);

void reduce_scatter_doubling(schedule *s);
void reduce_scatter_ring(schedule *s);
void reduce_scatter_pairwise(schedule *s);
void reduce_scatter_two_levels(schedule *s);

void scan_doubling(schedule *s);
void scan_pairwise(schedule *s);

void allgather_bruck(schedule *s);
void allgather_ring(schedule *s);
void allgather_two_levels(schedule *s);

void gather_binomial(schedule *s);
void gather_direct(schedule *s);
void gather_two_levels(schedule *s);

void scatter_binomial(schedule *s);
void scatter_direct(schedule *s);
void scatter_two_levels(schedule *s);

void alltoall_bruck(schedule *s);
void alltoall_pairwise(schedule *s);

/* ---- Parts of algorithms that others are made of. Each waits for all that it starts. -------- */

/* Combines everyone's `count` elements of input into `result`. */
void allreduce_doubling_into(schedule *s, place result, size_t count);
/* Combine everyone's input, and leave this rank's block of that in `result`. */
void reduce_scatter_ring_into(schedule *s, blocks all, place result);
void reduce_scatter_pairwise_into(schedule *s, blocks all, place result);
/* Fills the output. This rank's block is at `mine`, which may be its place there. */
void allgather_ring_of(schedule *s, blocks all, place mine);
/* Brings each rank's block, from `mine`, into the root's output. */
void gather_direct_from(schedule *s, blocks all, place mine);

/* ---- The binomial tree, over ranks that are counted from its root --------------------------- */

/* The subtree of `position` reaches this far, where there are enough ranks. Its children are at
 * the powers of two below that, and its parent as far back. */
static inline int binomial_reach(const schedule *s, int position)
{
    return position ? position & -position : 2 * power_of_two_within(s->size - 1);
}

static inline size_t binomial_ranks(const schedule *s, int position)
{
    return (size_t)fewer(binomial_reach(s, position), s->size - position);
}

#endif
