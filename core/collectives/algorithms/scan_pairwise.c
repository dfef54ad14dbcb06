/* Scan and exscan by pairwise exchange. Each rank gets one share of every input, works out every
 * rank's result for that share in promise 7's order, and sends those back. So a rank sends the
 * vector less than twice. Shares go in pieces, and the next piece arrives during the work. */
#include "collectives/algorithms.h"

typedef struct {
    shares all;
    size_t pieces;
    int left_out;  /* 1 for an exscan, where rank r gets the first r inputs and not r + 1 */
    place sums;    /* room for a stack of subtrees */
    place prefix;  /* and for folding it */
    place results; /* a piece for each rank */
} scan;

static place result_for(const schedule *s, const scan *c, span piece, int rank)
{
    return at(s, c->results, (size_t)rank * piece.count);
}

/* The tree over some inputs is their whole subtrees, folded from the smallest to the largest. */
static void fold(schedule *s, const scan *c, const place *stack, size_t height, span piece,
                 int inputs)
{
    const place result = result_for(s, c, piece, inputs - 1 + c->left_out);
    place right = stack[height - 1];
    if (height == 1)
        schedule_convert(s, right, result, piece.count, inputs);
    for (size_t i = height - 1; i > 0; i--) {
        schedule_combine(s, stack[i - 1], right, i == 1 ? result : c->prefix, piece.count, inputs);
        right = c->prefix;
    }
}

static void compute_prefixes(schedule *s, const scan *c, span piece, place landing)
{
    place stack[FERRY_RANK_BITS + 1] = {{0}};
    size_t height = 0;
    for (int rank = 0; rank < s->size - c->left_out; rank++) {
        stack[height++] = pairwise_input(s, piece, landing, rank);
        for (int carry = rank; height > 1 && carry % 2 == 1; carry /= 2) {
            height--;
            const place sum = at(s, c->sums, (height - 1) * piece.count);
            schedule_combine(s, stack[height - 1], stack[height], sum, piece.count, 0);
            stack[height - 1] = sum;
        }
        fold(s, c, stack, height, piece, rank + 1);
    }
}

static void swap_results(schedule *s, const scan *c, span own, size_t index)
{
    const bool gets_result = s->rank >= c->left_out;
    if (gets_result)
        schedule_copy(s, result_for(s, c, own, s->rank), at(s, s->out, own.offset), own.count);
    for (int distance = 1; distance < s->size; distance++) {
        const int source = wrap(s, s->rank - distance);
        const int dest = wrap(s, s->rank + distance);
        const span theirs = piece_of(share_of(c->all, source), c->pieces, index);
        if (gets_result)
            schedule_receive(s, at(s, s->out, theirs.offset), theirs.count, source);
        if (dest >= c->left_out)
            schedule_send(s, result_for(s, c, own, dest), own.count, dest);
    }
}

void scan_pairwise(schedule *s)
{
    scan c = {.all = shares_even(s->call->count, (size_t)s->size),
              .left_out = s->call->collective == FERRY_EXSCAN};
    const span own = share_of(c.all, s->rank);
    const size_t room = smaller(own.count, s->segment);
    c.pieces = schedule_pieces(s, shares_longest(c.all, s->size));
    c.sums = schedule_partials(s, bits_in(s->size) * room);
    c.prefix = schedule_partials(s, room);
    c.results = schedule_scratch(s, (size_t)s->size * room);
    place landings[PIPELINE_DEPTH] = {{0}};
    for (size_t i = 0; i < smaller(PIPELINE_DEPTH, c.pieces); i++)
        landings[i] = schedule_scratch(s, (size_t)s->size * room);

    pairwise_swap_inputs(s, c.all, c.pieces, 0, landings[0]);
    for (size_t i = 0; i < c.pieces; i++) {
        const span piece = piece_of(own, c.pieces, i);
        const size_t arrived = s->actions;
        if (i + 1 < c.pieces)
            pairwise_swap_inputs(s, c.all, c.pieces, i + 1, landings[(i + 1) % PIPELINE_DEPTH]);
        schedule_wait_for(s, arrived);
        compute_prefixes(s, &c, piece, landings[i % PIPELINE_DEPTH]);
        swap_results(s, &c, piece, i);
    }
    schedule_wait(s);
}
