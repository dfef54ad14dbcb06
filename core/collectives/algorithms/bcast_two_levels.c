/* Broadcast in two levels: within the root's domain, across the leaders, and within the other
 * domains. A slice is on its second level while the next is on its first. */
#include "collectives/hierarchy.h"

static void spread(schedule *s, level where, span slice)
{
    const int root = s->call->root;
    const place data = at(s, s->out, slice.offset);
    if (where == WITHIN_DOMAIN) {
        const int local_root =
            s->map->domains[root] == own_domain(s) ? s->map->local_ranks[root] : 0;
        hierarchy_phase(s, where, FERRY_BCAST, data, data, slice.count, local_root);
    } else if (is_leader(s)) {
        hierarchy_phase(s, where, FERRY_BCAST, data, data, slice.count, s->map->domains[root]);
    }
}

void bcast_two_levels(schedule *s)
{
    const size_t slices = hierarchy_slices(s);
    const bool has_root = s->map->domains[s->call->root] == own_domain(s);

    for (size_t i = 0; i <= slices; i++) {
        if (i < slices)
            spread(s, has_root ? WITHIN_DOMAIN : ACROSS_DOMAINS, hierarchy_slice(s, i));
        if (i > 0)
            spread(s, has_root ? ACROSS_DOMAINS : WITHIN_DOMAIN, hierarchy_slice(s, i - 1));
        schedule_wait(s);
    }
}
