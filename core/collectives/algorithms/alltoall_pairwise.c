/* Alltoall by pairwise exchange: in round k, the ranks whose numbers add up to k swap blocks. Pairs
 * let a rank that works in place set aside one block at a time, whatever the others do. */
#include "collectives/algorithms.h"

void alltoall_pairwise(schedule *s)
{
    const blocks sent = input_blocks(s->call);
    const blocks received = output_blocks(s->call);
    const bool in_place = same_place(s->in, s->out);
    const place aside = schedule_scratch(s, in_place ? blocks_longest(sent, s->size) : 0);

    for (int round = 0; round < s->size; round++) {
        const int partner = wrap(s, round - s->rank);
        const span give = block_of(sent, partner);
        const span take = block_of(received, partner);
        place from = at(s, s->in, give.offset);
        if (partner == s->rank) {
            schedule_copy(s, from, at(s, s->out, take.offset), give.count);
            continue;
        }
        if (in_place) {
            schedule_wait(s);
            schedule_copy(s, from, aside, give.count);
            from = aside;
        }
        schedule_receive(s, at(s, s->out, take.offset), take.count, partner);
        schedule_send(s, from, give.count, partner);
    }
}
