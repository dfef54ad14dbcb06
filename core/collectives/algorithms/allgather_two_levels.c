/* Allgather in two levels: a gather to each leader, an allgather of the leaders, and a broadcast on
 * each domain. The blocks travel packed domain by domain. */
#include "collectives/hierarchy.h"

void allgather_two_levels(schedule *s)
{
    const blocks all = output_blocks(s->call);
    const size_t total = blocks_total(all, s->size);
    /* Offsets may differ between ranks, but the packed form is the same on all. */
    const bool is_packed = hierarchy_are_packed(s, all);
    const place packed = is_packed ? s->out : schedule_scratch(s, total);
    const place of_domain = at(s, packed, hierarchy_domain_span(s, all, own_domain(s)).offset);

    hierarchy_phase_of_ranks(s, all,
                             (phase){.collective = FERRY_GATHER,
                                     .in = s->in,
                                     .out = is_leader(s) ? of_domain : NOWHERE});
    schedule_wait(s);
    if (is_leader(s)) {
        hierarchy_phase_of_domains(
            s, all, (phase){.collective = FERRY_ALLGATHER, .in = of_domain, .out = packed});
        schedule_wait(s);
    }
    hierarchy_phase(s, WITHIN_DOMAIN, FERRY_BCAST, packed, packed, total, 0);
    schedule_wait(s);
    if (!is_packed)
        hierarchy_unpack(s, all, packed, s->out);
}
