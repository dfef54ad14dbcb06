/* Reduce-scatter in two levels: a reduce to each leader, a reduce-scatter in which a leader gets
 * the shares of its host, and a scatter on each host. */
#include "collectives/hierarchy.h"

/* Returns the leader's finished shares of its host. */
static place reduce_across_hosts(schedule *s, shares all, place sum)
{
    const span host = levels_host_span(s, all, own_host(s));
    const place own = at(s, sum, host.offset);
    levels_phase_of_hosts(s, all,
                          (phase){.collective = FERRY_REDUCE_SCATTER, .in = sum, .out = own});
    schedule_wait(s);
    if (!levels_finish_late(s))
        return own;
    const place finished = schedule_scratch(s, host.count);
    schedule_convert(s, own, finished, host.count, s->size);
    return finished;
}

void reduce_scatter_two_levels(schedule *s)
{
    const shares all = input_shares(s->call);
    const size_t total = shares_total(all, s->size);
    const place sum = levels_scratch(s, total);
    place packed = s->in;
    if (!levels_are_packed(s, all)) {
        packed = schedule_scratch(s, total);
        levels_pack(s, all, s->in, packed);
    }

    levels_phase(s, WITHIN_HOST, FERRY_REDUCE, levels_input(s, packed, sum, total),
                 is_leader(s) ? sum : NOWHERE, total, 0);
    schedule_wait(s);
    const place finished = is_leader(s) ? reduce_across_hosts(s, all, sum) : NOWHERE;
    levels_phase_of_ranks(s, all,
                          (phase){.collective = FERRY_SCATTER, .in = finished, .out = s->out});
}
