/* Allreduce by recursive halving and doubling, in groups (the binary blocks of Rabenseifner, 2004).
 *
 * The ranks form groups whose lengths are the powers of two in their number, longest first. Within
 * a group, partners split the vector between them again and again. Each group then hands its
 * result to the longer one before it, and the finished vector comes back the same way. Nearest
 * partners go first, so this is the reproducible order. */
#include "collectives/algorithms.h"

typedef struct {
    int first, length;
    int index;           /* this rank's, within the group */
    int ranks_after;     /* in all shorter groups */
    int shorter_partner; /* in the next group, if there is one */
    place sum, landing;
} group;

/* What the rank at `index` of a group is left with once `length` ranks have shared the vector. */
static span part(const schedule *s, int index, int length)
{
    span left = {0, s->call->count};
    for (int distance = 1; distance < length; distance *= 2)
        left = piece_of(left, 2, (index & distance) != 0);
    return left;
}

static group own_group(schedule *s)
{
    group b = {.length = power_of_two_within(s->size)};
    while (s->rank >= b.first + b.length) {
        b.first += b.length;
        b.length = power_of_two_within(s->size - b.first);
    }
    b.index = s->rank - b.first;
    b.ranks_after = s->size - b.first - b.length;
    if (b.ranks_after > 0)
        b.shorter_partner = b.first + b.length + b.index % power_of_two_within(b.ranks_after);
    b.sum = schedule_partials(s, s->call->count);
    b.landing = schedule_partials(s, part(s, 0, 2).count);
    return b;
}

/* Returns the vector in which this rank's part of the group's result lies. */
static place halve(schedule *s, const group *b)
{
    place vector = s->in;
    for (int distance = 1; distance < b->length; distance *= 2) {
        const span kept = part(s, b->index, 2 * distance);
        const span given = part(s, b->index ^ distance, 2 * distance);
        const place mine = at(s, vector, kept.offset);
        const place theirs = holding(b->landing, distance);
        const bool is_lower = !(b->index & distance);
        schedule_receive(s, theirs, kept.count, s->rank ^ distance);
        schedule_send(s, at(s, vector, given.offset), given.count, s->rank ^ distance);
        schedule_wait(s);
        vector = 2 * distance == s->size ? s->out : b->sum;
        schedule_combine(s, is_lower ? mine : theirs, is_lower ? theirs : mine,
                         at(s, vector, kept.offset), kept.count, s->size);
    }
    return vector;
}

static place add_shorter_groups(schedule *s, const group *b, place vector)
{
    const span own = part(s, b->index, b->length);
    const place theirs = holding(b->landing, b->ranks_after);
    const place result = b->first == 0 ? s->out : b->sum;
    schedule_receive(s, theirs, own.count, b->shorter_partner);
    schedule_wait(s);
    schedule_combine(s, at(s, vector, own.offset), theirs, at(s, result, own.offset), own.count,
                     s->size);
    return result;
}

/* Sends or receives this rank's part, which several ranks of the longer group share. */
static void with_longer_group(schedule *s, const group *b, place vector,
                              void (*transfer)(schedule *, place, size_t, int))
{
    const int longer = b->first & -b->first;
    for (int index = b->index; index < longer; index += b->length) {
        const span theirs = part(s, index, longer);
        transfer(s, at(s, vector, theirs.offset), theirs.count, b->first - longer + index);
    }
    schedule_wait(s);
}

static void double_up(schedule *s, const group *b)
{
    for (int distance = b->length / 2; distance > 0; distance /= 2) {
        const span mine = part(s, b->index, 2 * distance);
        const span theirs = part(s, b->index ^ distance, 2 * distance);
        schedule_receive(s, at(s, s->out, theirs.offset), theirs.count, s->rank ^ distance);
        schedule_send(s, at(s, s->out, mine.offset), mine.count, s->rank ^ distance);
        schedule_wait(s);
    }
}

void allreduce_halving(schedule *s)
{
    const group b = own_group(s);
    place vector = halve(s, &b);
    if (b.ranks_after > 0)
        vector = add_shorter_groups(s, &b, vector);
    if (b.first > 0) {
        with_longer_group(s, &b, vector, schedule_send);
        with_longer_group(s, &b, s->out, schedule_receive);
    }
    if (b.ranks_after > 0) {
        const span own = part(s, b.index, b.length);
        schedule_send(s, at(s, s->out, own.offset), own.count, b.shorter_partner);
    }
    double_up(s, &b);
}
