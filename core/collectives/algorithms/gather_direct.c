/* Gather with a message from each rank to the root, which moves every share once. */
#include "collectives/algorithms.h"

void gather_direct_from(schedule *s, shares all, place mine)
{
    const span own = share_of(all, s->rank);
    if (s->rank != s->call->root) {
        schedule_send(s, mine, own.count, s->call->root);
    } else {
        for (int distance = 1; distance < s->size; distance++) {
            const int source = wrap(s, s->rank + distance);
            const span share = share_of(all, source);
            schedule_receive(s, at(s, s->out, share.offset), share.count, source);
        }
        schedule_copy(s, mine, at(s, s->out, own.offset), own.count);
    }
    schedule_wait(s);
}

void gather_direct(schedule *s)
{
    gather_direct_from(s, output_shares(s->call), s->in);
}
