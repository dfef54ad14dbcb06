/* Scatter down a binomial tree: a rank gets the blocks of its subtree as one, and deals them out.
 */
#include "collectives/algorithms.h"

void scatter_binomial(schedule *s)
{
    const size_t count = s->call->count;
    const int position = wrap(s, s->rank - s->call->root);
    const int reach = binomial_reach(s, position);
    const size_t ranks = binomial_ranks(s, position);
    const place held = ranks > 1 ? schedule_scratch(s, ranks * count) : s->out;

    if (position > 0) {
        schedule_receive(s, held, ranks * count, wrap(s, s->rank - reach));
        schedule_wait(s);
    } else {
        const size_t before_root = (size_t)s->rank * count;
        const size_t from_root = ranks * count - before_root;
        schedule_copy(s, at(s, s->in, before_root), held, from_root);
        schedule_copy(s, s->in, at(s, held, from_root), before_root);
    }

    for (int distance = reach / 2; distance > 0; distance /= 2)
        if (position + distance < s->size)
            schedule_send(s, at(s, held, (size_t)distance * count),
                          binomial_ranks(s, position + distance) * count,
                          wrap(s, s->rank + distance));
    /* In place the root's copy is then none at all: its input may be read-only. */
    schedule_copy(s, position > 0 ? held : at(s, s->in, (size_t)s->rank * count), s->out, count);
}
