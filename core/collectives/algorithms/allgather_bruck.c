/* Allgather in log2(size) rounds (Bruck and others, 1997). A rank collects the blocks from its own
 * onwards, and doubles them each round with those of the rank where they end. */
#include "collectives/algorithms.h"

/* The elements in the blocks of `ranks` ranks, from `first` on round the ring. */
static size_t elements(const schedule *s, blocks all, int first, int ranks)
{
    if (!all.counts)
        return (size_t)ranks * all.count;
    size_t total = 0;
    for (int i = 0; i < ranks; i++)
        total += all.counts[wrap(s, first + i)];
    return total;
}

void allgather_bruck(schedule *s)
{
    const blocks all = output_blocks(s->call);
    place collected = schedule_scratch(s, blocks_total(all, s->size));

    schedule_copy(s, s->in, collected, s->call->count);
    for (int have = 1; have < s->size; have *= 2) {
        const int more = fewer(have, s->size - have);
        const int source = wrap(s, s->rank + have);
        schedule_receive(s, at(s, collected, elements(s, all, s->rank, have)),
                         elements(s, all, source, more), source);
        schedule_send(s, collected, elements(s, all, s->rank, more), wrap(s, s->rank - have));
        schedule_wait(s);
    }
    for (int i = 0; i < s->size; i++) {
        const span block = block_of(all, wrap(s, s->rank + i));
        schedule_copy(s, collected, at(s, s->out, block.offset), block.count);
        collected = at(s, collected, block.count);
    }
}
