/* Scatter in two levels: the root hands all blocks to its leader, which gives each leader those of
 * its domain to deal out. They travel packed domain by domain. */
#include "collectives/hierarchy.h"

void scatter_two_levels(schedule *s)
{
    const blocks all = input_blocks(s->call);
    const size_t total = blocks_total(all, s->size);
    const int root = s->call->root;
    const int root_domain = s->map->domains[root];
    const int dealer = domain_leader(s->map, root_domain);
    const place packed =
        s->rank == dealer || s->rank == root ? schedule_scratch(s, total) : NOWHERE;
    place of_domain = NOWHERE;

    if (s->rank == root)
        hierarchy_pack(s, all, s->in, packed);
    if (s->rank == root && root != dealer)
        schedule_send(s, packed, total, dealer);
    if (s->rank == dealer && root != dealer)
        schedule_receive(s, packed, total, root);
    schedule_wait(s);

    if (is_leader(s)) {
        of_domain = schedule_scratch(s, hierarchy_domain_span(s, all, own_domain(s)).count);
        hierarchy_phase_of_domains(
            s, all,
            (phase){
                .collective = FERRY_SCATTER, .in = packed, .out = of_domain, .root = root_domain});
        schedule_wait(s);
    }
    /* In place, the root's output lies in its input, which may be read-only. */
    const span own = block_of(all, root);
    const place out = s->rank == root ? schedule_scratch(s, own.count) : s->out;
    if (s->rank == root)
        schedule_copy(s, at(s, s->in, own.offset), s->out, own.count);
    hierarchy_phase_of_ranks(s, all,
                             (phase){.collective = FERRY_SCATTER, .in = of_domain, .out = out});
}
