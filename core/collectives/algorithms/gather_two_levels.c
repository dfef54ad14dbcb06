/* Gather in two levels: to each leader, and on to the leader of the root's domain, which hands all
 * blocks to the root. They travel packed domain by domain. */
#include "collectives/hierarchy.h"

void gather_two_levels(schedule *s)
{
    const blocks all = output_blocks(s->call);
    const size_t total = blocks_total(all, s->size);
    const int root = s->call->root;
    const int root_domain = s->map->domains[root];
    const int collector = domain_leader(s->map, root_domain);
    const place of_domain =
        is_leader(s) ? schedule_scratch(s, hierarchy_domain_span(s, all, own_domain(s)).count)
                     : NOWHERE;
    const place packed =
        s->rank == collector || s->rank == root ? schedule_scratch(s, total) : NOWHERE;

    hierarchy_phase_of_ranks(s, all,
                             (phase){.collective = FERRY_GATHER, .in = s->in, .out = of_domain});
    schedule_wait(s);
    if (is_leader(s))
        hierarchy_phase_of_domains(
            s, all,
            (phase){
                .collective = FERRY_GATHER, .in = of_domain, .out = packed, .root = root_domain});
    else if (s->rank == root)
        schedule_receive(s, packed, total, collector);
    schedule_wait(s);

    if (s->rank == root)
        hierarchy_unpack(s, all, packed, s->out);
    else if (s->rank == collector)
        schedule_send(s, packed, total, root);
}
