/* Reduce in two levels: to each leader, and on to the leader of the root's domain, which hands the
 * result to the root. A slice is on the second level while the next is on the first. */
#include "collectives/hierarchy.h"

/* Finishes a slice that all domains have gone into, and brings it to the root. */
static void deliver(schedule *s, span slice, place sum, place finished)
{
    const int root = s->call->root;
    const int leader = domain_leader(s->map, s->map->domains[root]);
    const place out = at(s, s->out, slice.offset);
    if (s->rank == root && root != leader)
        schedule_receive(s, out, slice.count, leader);
    if (s->rank != leader)
        return;

    place result = sum;
    if (hierarchy_finish_late(s)) {
        result = root == leader ? out : finished;
        schedule_convert(s, sum, result, slice.count, s->size);
    }
    if (root == leader)
        schedule_copy(s, result, out, slice.count);
    else
        schedule_send(s, result, slice.count, root);
    schedule_wait(s);
}

void reduce_two_levels(schedule *s)
{
    const size_t slices = hierarchy_slices(s);
    const size_t longest = hierarchy_slice(s, 0).count;
    const int root_domain = s->map->domains[s->call->root];
    const place finished = schedule_scratch(s, hierarchy_finish_late(s) ? longest : 0);
    place sums[PIPELINE_DEPTH] = {{0}};
    for (size_t i = 0; i < smaller(PIPELINE_DEPTH, slices); i++)
        sums[i] = hierarchy_scratch(s, longest);

    for (size_t i = 0; i <= slices; i++) {
        if (i < slices) {
            const span slice = hierarchy_slice(s, i);
            const place sum = sums[i % PIPELINE_DEPTH];
            const place in = hierarchy_input(s, at(s, s->in, slice.offset), sum, slice.count);
            hierarchy_phase(s, WITHIN_DOMAIN, FERRY_REDUCE, in, is_leader(s) ? sum : NOWHERE,
                            slice.count, 0);
        }
        if (i > 0) {
            const span slice = hierarchy_slice(s, i - 1);
            const place sum = sums[(i - 1) % PIPELINE_DEPTH];
            if (is_leader(s))
                hierarchy_phase(s, ACROSS_DOMAINS, FERRY_REDUCE, sum,
                                own_domain(s) == root_domain ? sum : NOWHERE, slice.count,
                                root_domain);
            schedule_wait(s);
            deliver(s, slice, sum, finished);
        }
        schedule_wait(s);
    }
}
