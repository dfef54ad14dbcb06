/* Alltoall in log2(size) rounds (Bruck and others, 1997). Slot i holds a block that goes i ranks
 * forward in all, and it makes a hop of each power of two in i. */
#include "collectives/algorithms.h"

/* Packs the slots that make the hop, or unpacks them. Returns their elements. */
static size_t copy_hopping(schedule *s, int hop, place slots, place packed, bool pack)
{
    const size_t count = s->call->count;
    size_t total = 0;
    for (int first = hop; first < s->size; first += 2 * hop) {
        const size_t length = (size_t)fewer(hop, s->size - first) * count;
        const place slot = at(s, slots, (size_t)first * count);
        const place packet = at(s, packed, total);
        schedule_copy(s, pack ? slot : packet, pack ? packet : slot, length);
        total += length;
    }
    return total;
}

void alltoall_bruck(schedule *s)
{
    const size_t count = s->call->count;
    const size_t size = (size_t)s->size;
    const place slots = schedule_scratch(s, size * count);
    const place outgoing = schedule_scratch(s, size / 2 * count);
    const place incoming = schedule_scratch(s, size / 2 * count);

    for (int i = 0; i < s->size; i++)
        schedule_copy(s, at(s, s->in, (size_t)wrap(s, s->rank + i) * count),
                      at(s, slots, (size_t)i * count), count);
    for (int hop = 1; hop < s->size; hop *= 2) {
        const size_t total = copy_hopping(s, hop, slots, outgoing, true);
        schedule_receive(s, incoming, total, wrap(s, s->rank - hop));
        schedule_send(s, outgoing, total, wrap(s, s->rank + hop));
        schedule_wait(s);
        (void)copy_hopping(s, hop, slots, incoming, false);
    }
    for (int i = 0; i < s->size; i++)
        schedule_copy(s, at(s, slots, (size_t)i * count),
                      at(s, s->out, (size_t)wrap(s, s->rank - i) * count), count);
}
