/* Brings each rank its block of all inputs, and combines those in the reproducible order. */
#include "collectives/pairwise.h"

static place input_of(const schedule *s, span piece, place landing, int rank)
{
    return rank == s->rank ? at(s, s->in, piece.offset)
                           : at(s, landing, (size_t)rank * piece.count);
}

static void swap_inputs(schedule *s, const pairwise *p, size_t index)
{
    const span own = piece_of(p->own, p->pieces, index);
    const place landing = p->landings[index % PIPELINE_DEPTH];
    for (int distance = 1; distance < s->size; distance++) {
        const int source = wrap(s, s->rank - distance);
        const int dest = wrap(s, s->rank + distance);
        const span theirs = piece_of(block_of(p->all, dest), p->pieces, index);
        schedule_receive(s, input_of(s, own, landing, source), own.count, source);
        schedule_send(s, at(s, s->in, theirs.offset), theirs.count, dest);
    }
}

void pairwise_begin(schedule *s, pairwise *p, blocks all)
{
    *p = (pairwise){.all = all,
                    .own = block_of(all, s->rank),
                    .pieces = schedule_pieces(s, blocks_longest(all, s->size))};
    p->room = smaller(p->own.count, s->segment);
    p->sums = schedule_partials(s, (bits_in(s->size) + 1) * p->room);
    for (size_t i = 0; i < PIPELINE_DEPTH; i++)
        p->landings[i] =
            schedule_scratch(s, i == 0 || i < p->pieces ? (size_t)s->size * p->room : 0);
    swap_inputs(s, p, 0);
}

void pairwise_take(schedule *s, pairwise *p, size_t index)
{
    const size_t arrived = s->actions;
    if (index + 1 < p->pieces)
        swap_inputs(s, p, index + 1);
    schedule_wait_for(s, arrived);
    p->piece = piece_of(p->own, p->pieces, index);
    p->landing = p->landings[index % PIPELINE_DEPTH];
    p->height = 0;
}

static place sum_at(const schedule *s, const pairwise *p, size_t height)
{
    return at(s, p->sums, height * p->piece.count);
}

/* The subtrees on the stack are the binary digits of the number of inputs: a merge is a carry. */
void pairwise_push(schedule *s, pairwise *p, int rank)
{
    place top = input_of(s, p->piece, p->landing, rank);
    for (int carry = rank; p->height > 0 && carry % 2 == 1; carry /= 2) {
        p->height--;
        schedule_combine(s, p->stack[p->height], top, sum_at(s, p, p->height), p->piece.count, 0);
        top = sum_at(s, p, p->height);
    }
    p->stack[p->height++] = top;
}

void pairwise_fold(schedule *s, const pairwise *p, int last, place result)
{
    place right = input_of(s, p->piece, p->landing, last);
    if (p->height == 0)
        schedule_convert(s, right, result, p->piece.count, 1);
    for (size_t height = p->height; height > 0; height--) {
        const place sum = height == 1 ? result : sum_at(s, p, p->height);
        schedule_combine(s, p->stack[height - 1], right, sum, p->piece.count, last + 1);
        right = sum;
    }
}
