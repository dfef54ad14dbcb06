/* Reduce-scatter by pairwise exchange: each rank gets its block of every input, and combines them
 * in the reproducible order. */
#include "collectives/pairwise.h"

void reduce_scatter_pairwise_into(schedule *s, blocks all, place result)
{
    pairwise p;
    pairwise_begin(s, &p, all);
    for (size_t i = 0; i < p.pieces; i++) {
        pairwise_take(s, &p, i);
        for (int rank = 0; rank < s->size - 1; rank++)
            pairwise_push(s, &p, rank);
        pairwise_fold(s, &p, s->size - 1, at(s, result, p.piece.offset - p.own.offset));
    }
}

void reduce_scatter_pairwise(schedule *s)
{
    reduce_scatter_pairwise_into(s, input_blocks(s->call), s->out);
}
