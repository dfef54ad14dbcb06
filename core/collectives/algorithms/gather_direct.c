/* Gather with a message from each rank to the root, which moves every block once. */
#include "collectives/algorithms.h"

void gather_direct_from(schedule *s, blocks all, place mine)
{
    const span own = block_of(all, s->rank);
    if (s->rank != s->call->root) {
        schedule_send(s, mine, own.count, s->call->root);
    } else {
        for (int distance = 1; distance < s->size; distance++) {
            const int source = wrap(s, s->rank + distance);
            const span block = block_of(all, source);
            schedule_receive(s, at(s, s->out, block.offset), block.count, source);
        }
        schedule_copy(s, mine, at(s, s->out, own.offset), own.count);
    }
    schedule_wait(s);
}

void gather_direct(schedule *s)
{
    gather_direct_from(s, output_blocks(s->call), s->in);
}
