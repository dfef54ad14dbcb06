/* Reduce-scatter by pairwise exchange. Each rank gets its share of every input straight from the
 * source, and combines them in promise 7's order. Shares go in pieces, so that one piece is
 * combined while the next travels. */
#include "collectives/algorithms.h"

place pairwise_input(const schedule *s, span piece, place landing, int rank)
{
    return rank == s->rank ? at(s, s->in, piece.offset)
                           : at(s, landing, (size_t)rank * piece.count);
}

void pairwise_swap_inputs(schedule *s, shares all, size_t pieces, size_t index, place landing)
{
    const span own = piece_of(share_of(all, s->rank), pieces, index);
    for (int distance = 1; distance < s->size; distance++) {
        const int source = wrap(s, s->rank - distance);
        const int dest = wrap(s, s->rank + distance);
        const span theirs = piece_of(share_of(all, dest), pieces, index);
        schedule_receive(s, pairwise_input(s, own, landing, source), own.count, source);
        schedule_send(s, at(s, s->in, theirs.offset), theirs.count, dest);
    }
}

/* The inputs go onto a stack, whose top two merge whenever they are subtrees of one size. After
 * the last input, all merge. */
static void combine_inputs(schedule *s, span piece, place landing, place sums, place result)
{
    place stack[FERRY_RANK_BITS + 1] = {{0}};
    size_t height = 0;
    for (int rank = 0; rank < s->size; rank++) {
        const bool is_last = rank == s->size - 1;
        stack[height++] = pairwise_input(s, piece, landing, rank);
        for (int carry = rank; height > 1 && (is_last || carry % 2 == 1); carry /= 2) {
            height--;
            const place sum =
                is_last && height == 1 ? result : at(s, sums, (height - 1) * piece.count);
            schedule_combine(s, stack[height - 1], stack[height], sum, piece.count, s->size);
            stack[height - 1] = sum;
        }
    }
}

void reduce_scatter_pairwise_into(schedule *s, shares all, place result)
{
    const span own = share_of(all, s->rank);
    const size_t pieces = schedule_pieces(s, shares_longest(all, s->size));
    const size_t room = smaller(own.count, s->segment);
    const place sums = schedule_partials(s, bits_in(s->size) * room);
    place landings[PIPELINE_DEPTH] = {{0}};
    for (size_t i = 0; i < smaller(PIPELINE_DEPTH, pieces); i++)
        landings[i] = schedule_scratch(s, (size_t)s->size * room);

    pairwise_swap_inputs(s, all, pieces, 0, landings[0]);
    for (size_t i = 0; i < pieces; i++) {
        const span piece = piece_of(own, pieces, i);
        const size_t arrived = s->actions;
        if (i + 1 < pieces)
            pairwise_swap_inputs(s, all, pieces, i + 1, landings[(i + 1) % PIPELINE_DEPTH]);
        schedule_wait_for(s, arrived);
        combine_inputs(s, piece, landings[i % PIPELINE_DEPTH], sums,
                       at(s, result, piece.offset - own.offset));
    }
}

void reduce_scatter_pairwise(schedule *s)
{
    reduce_scatter_pairwise_into(s, input_shares(s->call), s->out);
}
