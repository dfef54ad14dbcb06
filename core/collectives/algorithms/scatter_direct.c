/* Scatter with a message from the root to each rank, which moves every block once. */
#include "collectives/algorithms.h"

void scatter_direct(schedule *s)
{
    const blocks all = input_blocks(s->call);
    if (s->rank != s->call->root) {
        schedule_receive(s, s->out, s->call->count, s->call->root);
        return;
    }
    for (int distance = 1; distance < s->size; distance++) {
        const int dest = wrap(s, s->rank + distance);
        const span block = block_of(all, dest);
        schedule_send(s, at(s, s->in, block.offset), block.count, dest);
    }
    schedule_copy(s, at(s, s->in, block_of(all, s->rank).offset), s->out, s->call->count);
}
