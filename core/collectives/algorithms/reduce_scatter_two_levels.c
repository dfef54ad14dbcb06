/* Reduce-scatter in two levels: a reduce to each leader, a reduce-scatter in which a leader gets
 * the blocks of its domain, and a scatter in each domain. */
#include "collectives/hierarchy.h"

/* Returns the leader's finished blocks of its domain. */
static place reduce_across_domains(schedule *s, blocks all, place sum)
{
    const span domain = hierarchy_domain_span(s, all, own_domain(s));
    const place own = at(s, sum, domain.offset);
    hierarchy_phase_of_domains(s, all,
                               (phase){.collective = FERRY_REDUCE_SCATTER, .in = sum, .out = own});
    schedule_wait(s);
    if (!hierarchy_finish_late(s))
        return own;
    const place finished = schedule_scratch(s, domain.count);
    schedule_convert(s, own, finished, domain.count, s->size);
    return finished;
}

void reduce_scatter_two_levels(schedule *s)
{
    const blocks all = input_blocks(s->call);
    const size_t total = blocks_total(all, s->size);
    const place sum = hierarchy_scratch(s, total);
    place packed = s->in;
    if (!hierarchy_are_packed(s, all)) {
        packed = schedule_scratch(s, total);
        hierarchy_pack(s, all, s->in, packed);
    }

    hierarchy_phase(s, WITHIN_DOMAIN, FERRY_REDUCE, hierarchy_input(s, packed, sum, total),
                    is_leader(s) ? sum : NOWHERE, total, 0);
    schedule_wait(s);
    const place finished = is_leader(s) ? reduce_across_domains(s, all, sum) : NOWHERE;
    hierarchy_phase_of_ranks(s, all,
                             (phase){.collective = FERRY_SCATTER, .in = finished, .out = s->out});
}
