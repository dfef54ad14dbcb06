/* Scan and exscan by pairwise exchange. Each rank gets one block of every input, works out every
 * rank's result for that block in the reproducible order, and sends those back. So a rank sends the
 * vector less than twice. */
#include "collectives/pairwise.h"

/* The lowest rank that gets a result. */
static int first_with_result(const schedule *s)
{
    return s->call->collective == FERRY_EXSCAN;
}

static place result_for(const schedule *s, const pairwise *p, place results, int rank)
{
    return at(s, results, (size_t)rank * p->piece.count);
}

static void swap_results(schedule *s, const pairwise *p, place results, size_t index)
{
    const bool gets_result = s->rank >= first_with_result(s);
    if (gets_result)
        schedule_copy(s, result_for(s, p, results, s->rank), at(s, s->out, p->piece.offset),
                      p->piece.count);
    for (int distance = 1; distance < s->size; distance++) {
        const int source = wrap(s, s->rank - distance);
        const int dest = wrap(s, s->rank + distance);
        const span theirs = piece_of(block_of(p->all, source), p->pieces, index);
        if (gets_result)
            schedule_receive(s, at(s, s->out, theirs.offset), theirs.count, source);
        if (dest >= first_with_result(s))
            schedule_send(s, result_for(s, p, results, dest), p->piece.count, dest);
    }
}

void scan_pairwise(schedule *s)
{
    pairwise p;
    pairwise_begin(s, &p, blocks_even(s->call->count, (size_t)s->size));
    const place results = schedule_scratch(s, (size_t)s->size * p.room);
    for (size_t i = 0; i < p.pieces; i++) {
        pairwise_take(s, &p, i);
        for (int last = 0; last + first_with_result(s) < s->size; last++) {
            if (last > 0)
                pairwise_push(s, &p, last - 1);
            pairwise_fold(s, &p, last, result_for(s, &p, results, last + first_with_result(s)));
        }
        swap_results(s, &p, results, i);
    }
}
