/* Allreduce in two levels: a reduce to each leader, an allreduce of the leaders, and a broadcast on
 * each host. Three slices are under way at once, one in each phase. */
#include "collectives/levels.h"

typedef struct {
    span whole;
    size_t slices;
    place rooms[PIPELINE_DEPTH]; /* for results that are finished late */
} pipeline;

/* Where the leader has a slice from its first phase until it is finished. */
static place sum_of(const schedule *s, const pipeline *p, size_t index)
{
    return levels_finish_late(s) ? p->rooms[index % PIPELINE_DEPTH]
                                 : at(s, s->out, piece_of(p->whole, p->slices, index).offset);
}

static void reduce_on_host(schedule *s, const pipeline *p, size_t index)
{
    const span slice = piece_of(p->whole, p->slices, index);
    const place sum = sum_of(s, p, index);
    const place in = levels_input(s, at(s, s->in, slice.offset), sum, slice.count);
    levels_phase(s, WITHIN_HOST, FERRY_REDUCE, in, is_leader(s) ? sum : NOWHERE, slice.count, 0);
}

static void reduce_across_hosts(schedule *s, const pipeline *p, size_t index)
{
    const place sum = sum_of(s, p, index);
    levels_phase(s, ACROSS_HOSTS, FERRY_ALLREDUCE, sum, sum,
                 piece_of(p->whole, p->slices, index).count, 0);
}

static void spread_on_host(schedule *s, const pipeline *p, size_t index)
{
    const span slice = piece_of(p->whole, p->slices, index);
    const place result = at(s, s->out, slice.offset);
    if (is_leader(s) && levels_finish_late(s))
        schedule_convert(s, sum_of(s, p, index), result, slice.count, s->size);
    levels_phase(s, WITHIN_HOST, FERRY_BCAST, result, result, slice.count, 0);
}

void allreduce_two_levels(schedule *s)
{
    pipeline p = {.whole = {0, s->call->count}, .slices = levels_slices(s)};
    for (size_t i = 0; levels_finish_late(s) && i < smaller(PIPELINE_DEPTH, p.slices); i++)
        p.rooms[i] = schedule_partials(s, piece_of(p.whole, p.slices, 0).count);

    for (size_t i = 0; i < p.slices + 2; i++) {
        if (i >= 1 && i <= p.slices && is_leader(s))
            reduce_across_hosts(s, &p, i - 1);
        if (i >= 2)
            spread_on_host(s, &p, i - 2); /* which frees the room that the next slice takes */
        if (i < p.slices)
            reduce_on_host(s, &p, i);
        schedule_wait(s);
    }
}
