/* Scan and exscan by recursive doubling. Blocks of 1, 2, 4, ... neighbors swap their totals, and a
 * rank puts the total of each block below its own in front of its prefix. The result is the
 * reproducible tree over its inputs. */
#include "collectives/algorithms.h"

void scan_doubling(schedule *s)
{
    const size_t count = s->call->count;
    const bool inclusive = s->call->collective == FERRY_SCAN;
    const place total_room = schedule_partials(s, count);
    const place prefix_room = schedule_partials(s, count);
    place landing = schedule_partials(s, count);
    place total = s->in;
    if (!inclusive && s->rank == 1 && !same_place(s->in, s->out))
        landing = s->out; /* rank 0's input, which is all that this rank gets */
    place prefix = inclusive ? s->in : NOWHERE;

    for (int length = 1; length < s->size; length *= 2) {
        const int partner = s->rank ^ length;
        if (partner >= s->size)
            continue;
        const bool is_lower = s->rank < partner;
        /* Only ranks beyond the merged block have a use for its total. */
        const bool merges = s->rank - s->rank % (2 * length) + 2 * length < s->size;
        const place theirs = holding(landing, length);
        if (!is_lower || merges)
            schedule_receive(s, theirs, count, partner);
        if (is_lower || merges)
            schedule_send(s, total, count, partner);
        schedule_wait(s);

        if (merges) {
            schedule_combine(s, is_lower ? total : theirs, is_lower ? theirs : total, total_room,
                             count, 0);
            total = total_room;
        }
        if (!is_lower && prefix.buffer == BUFFER_NONE) {
            prefix = theirs;
            landing = schedule_partials(s, count);
        } else if (!is_lower && s->rank < 2 * length) { /* the last block below this rank's */
            schedule_combine(s, theirs, prefix, s->out, count, s->rank + inclusive);
            prefix = NOWHERE;
        } else if (!is_lower) {
            schedule_combine(s, theirs, prefix, prefix_room, count, 0);
            prefix = prefix_room;
        }
    }
    if (prefix.buffer != BUFFER_NONE)
        schedule_convert(s, prefix, s->out, count, s->rank + inclusive);
}
