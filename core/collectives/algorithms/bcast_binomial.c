/* Broadcast down a binomial tree: the number of ranks that have the data doubles each round. */
#include "collectives/algorithms.h"

void bcast_binomial(schedule *s)
{
    const size_t count = s->call->count;
    const int position = wrap(s, s->rank - s->call->root);
    const int reach = binomial_reach(s, position);

    if (position > 0) {
        schedule_receive(s, s->out, count, wrap(s, s->rank - reach));
        schedule_wait(s);
    }
    for (int distance = reach / 2; distance > 0; distance /= 2)
        if (position + distance < s->size)
            schedule_send(s, s->out, count, wrap(s, s->rank + distance));
    schedule_wait(s);
}
