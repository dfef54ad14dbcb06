/* Reduce up a binomial tree. Blocks of 1, 2, 4, ... neighbors merge, which is the reproducible
 * order whichever rank is the root: a group's result lies with the root if that is in it, and else
 * with its lowest rank. */
#include "collectives/algorithms.h"

static int holder(const schedule *s, int first, int length)
{
    const int root = s->call->root;
    return root >= first && root < first + length ? root : first;
}

void reduce_binomial(schedule *s)
{
    const size_t count = s->call->count;
    const place sum = schedule_partials(s, count);
    const place landing = schedule_partials(s, count);
    place mine = s->in;

    for (int length = 1; length < s->size; length *= 2) {
        const int own = s->rank - s->rank % length;
        const int other = own ^ length;
        if (other >= s->size)
            continue;
        const int next_holder = holder(s, fewer(own, other), 2 * length);
        if (next_holder != s->rank) {
            schedule_send(s, mine, count, next_holder);
            break;
        }
        const place theirs = holding(landing, fewer(length, s->size - other));
        const place result = 2 * length >= s->size ? s->out : sum;
        schedule_receive(s, theirs, count, holder(s, other, length));
        schedule_wait(s);
        schedule_combine(s, own < other ? mine : theirs, own < other ? theirs : mine, result, count,
                         s->size);
        mine = result;
    }
    schedule_wait(s);
}
