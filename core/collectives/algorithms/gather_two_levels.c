/* Gather in two levels: to each leader, and on to the leader of the root's host, which hands all
 * blocks to the root. They travel packed host by host. */
#include "collectives/hierarchy.h"

void gather_two_levels(schedule *s)
{
    const blocks all = output_blocks(s->call);
    const size_t total = blocks_total(all, s->size);
    const int root = s->call->root;
    const int root_host = s->map->hosts[root];
    const int collector = host_map_leader(s->map, root_host);
    const place of_host = is_leader(s)
                              ? schedule_scratch(s, hierarchy_host_span(s, all, own_host(s)).count)
                              : NOWHERE;
    const place packed =
        s->rank == collector || s->rank == root ? schedule_scratch(s, total) : NOWHERE;

    hierarchy_phase_of_ranks(s, all,
                             (phase){.collective = FERRY_GATHER, .in = s->in, .out = of_host});
    schedule_wait(s);
    if (is_leader(s))
        hierarchy_phase_of_hosts(
            s, all,
            (phase){.collective = FERRY_GATHER, .in = of_host, .out = packed, .root = root_host});
    else if (s->rank == root)
        schedule_receive(s, packed, total, collector);
    schedule_wait(s);

    if (s->rank == root)
        hierarchy_unpack(s, all, packed, s->out);
    else if (s->rank == collector)
        schedule_send(s, packed, total, root);
}
