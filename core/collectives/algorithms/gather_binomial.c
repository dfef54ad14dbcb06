/* Gather up a binomial tree: a rank collects the blocks of its subtree and sends them as one. */
#include "collectives/algorithms.h"

void gather_binomial(schedule *s)
{
    const size_t count = s->call->count;
    const int position = wrap(s, s->rank - s->call->root);
    const int reach = binomial_reach(s, position);
    const size_t ranks = binomial_ranks(s, position);
    const place collected = ranks > 1 ? schedule_scratch(s, ranks * count) : s->in;

    schedule_copy(s, s->in, collected, count);
    for (int distance = 1; distance < reach && position + distance < s->size; distance *= 2)
        schedule_receive(s, at(s, collected, (size_t)distance * count),
                         binomial_ranks(s, position + distance) * count,
                         wrap(s, s->rank + distance));
    schedule_wait(s);

    if (position > 0) {
        schedule_send(s, collected, ranks * count, wrap(s, s->rank - reach));
    } else {
        const size_t before_root = (size_t)s->rank * count;
        const size_t from_root = ranks * count - before_root;
        schedule_copy(s, collected, at(s, s->out, before_root), from_root);
        schedule_copy(s, at(s, collected, from_root), s->out, before_root);
    }
}
