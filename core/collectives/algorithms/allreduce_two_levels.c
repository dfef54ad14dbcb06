/* Allreduce in two levels: a reduce to each leader, an allreduce of the leaders, and a broadcast on
 * each domain. Three slices are under way at once, one in each phase. */
#include "collectives/hierarchy.h"

/* Where the leader has a slice from its first phase until it is finished. */
static place sum_of(const schedule *s, const place *rooms, size_t index)
{
    return hierarchy_finish_late(s) ? rooms[index % PIPELINE_DEPTH]
                                    : at(s, s->out, hierarchy_slice(s, index).offset);
}

static void reduce_in_domain(schedule *s, span slice, place sum)
{
    const place in = hierarchy_input(s, at(s, s->in, slice.offset), sum, slice.count);
    hierarchy_phase(s, WITHIN_DOMAIN, FERRY_REDUCE, in, is_leader(s) ? sum : NOWHERE, slice.count,
                    0);
}

static void reduce_across_domains(schedule *s, span slice, place sum)
{
    if (is_leader(s))
        hierarchy_phase(s, ACROSS_DOMAINS, FERRY_ALLREDUCE, sum, sum, slice.count, 0);
}

static void spread_in_domain(schedule *s, span slice, place sum)
{
    const place result = at(s, s->out, slice.offset);
    if (is_leader(s) && hierarchy_finish_late(s))
        schedule_convert(s, sum, result, slice.count, s->size);
    hierarchy_phase(s, WITHIN_DOMAIN, FERRY_BCAST, result, result, slice.count, 0);
}

void allreduce_two_levels(schedule *s)
{
    const size_t slices = hierarchy_slices(s);
    place rooms[PIPELINE_DEPTH] = {{0}};
    for (size_t i = 0; hierarchy_finish_late(s) && i < smaller(PIPELINE_DEPTH, slices); i++)
        rooms[i] = schedule_partials(s, hierarchy_slice(s, 0).count);

    for (size_t i = 0; i < slices + 2; i++) {
        if (i >= 1 && i <= slices)
            reduce_across_domains(s, hierarchy_slice(s, i - 1), sum_of(s, rooms, i - 1));
        if (i >= 2) /* This frees the room that the next slice takes. */
            spread_in_domain(s, hierarchy_slice(s, i - 2), sum_of(s, rooms, i - 2));
        if (i < slices)
            reduce_in_domain(s, hierarchy_slice(s, i), sum_of(s, rooms, i));
        schedule_wait(s);
    }
}
