/* Allreduce by recursive doubling. Blocks of 1, 2, 4, ... neighbors merge, which is the
 * reproducible order: each rank swaps its group's result with a partner in the other group, and
 * both compute the same thing. */
#include "collectives/algorithms.h"

/* The upper group was short, so only the first `have` ranks of the lower had a partner. They pass
 * the result on. Over all rounds this adds no more than log2(size) steps. */
static void pass_on(schedule *s, place result, size_t count, int have, int length)
{
    const int index = s->rank % length;
    for (; have < length; have *= 2) {
        if (index < have && index + have < length) {
            schedule_send(s, result, count, s->rank + have);
        } else if (index >= have && index < 2 * have) {
            schedule_receive(s, result, count, s->rank - have);
            schedule_wait(s);
        }
    }
    schedule_wait(s);
}

void allreduce_doubling_into(schedule *s, place result, size_t count)
{
    const place sum = schedule_partials(s, count);
    const place landing = schedule_partials(s, count);
    place mine = s->in;

    for (int length = 1; length < s->size; length *= 2) {
        const int upper = s->rank - s->rank % (2 * length) + length;
        const int upper_ranks = fewer(length, s->size - upper);
        if (upper_ranks <= 0)
            continue;
        const bool is_lower = s->rank < upper;
        const int partner = s->rank ^ length;
        const place merged = 2 * length >= s->size ? result : sum;
        if (partner < s->size) {
            const place theirs = holding(landing, is_lower ? upper_ranks : length);
            schedule_receive(s, theirs, count, partner);
            schedule_send(s, mine, count, partner);
            schedule_wait(s);
            schedule_combine(s, is_lower ? mine : theirs, is_lower ? theirs : mine, merged, count,
                             s->size);
        }
        if (is_lower && upper_ranks < length)
            pass_on(s, merged, count, upper_ranks, length);
        mine = merged;
    }
}

void allreduce_doubling(schedule *s)
{
    allreduce_doubling_into(s, s->out, s->call->count);
}
