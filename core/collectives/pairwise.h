/* The first half of the pairwise reductions: each rank gets its block of every input straight from
 * the source. Blocks go in pieces, so that one can be worked on while the next travels. */
#ifndef COLLECTIVES_PAIRWISE_H
#define COLLECTIVES_PAIRWISE_H

#include "collectives/algorithms.h"

typedef struct {
    blocks all;
    span own;
    size_t pieces;
    size_t room; /* elements for one piece */
    place landings[PIPELINE_DEPTH];
    place sums; /* room for a piece at each height of the stack, and one above */

    /* The piece at hand, and a stack of the whole subtrees over its inputs so far. */
    span piece;
    place landing;
    place stack[FERRY_RANK_BITS + 1];
    size_t height;
} pairwise;

void pairwise_begin(schedule *s, pairwise *p, blocks all);
/* Waits for a piece of all inputs, and for every earlier action, and makes it the one at hand. */
void pairwise_take(schedule *s, pairwise *p, size_t index);

/* Puts the next rank's input on the stack, whose top two merge while they are of one size. */
void pairwise_push(schedule *s, pairwise *p, int rank);
/* Finishes the reproducible tree over the inputs on the stack and that of the next rank, `last`.
 * The stack stays as it is. */
void pairwise_fold(schedule *s, const pairwise *p, int last, place result);

#endif
