/* A barrier in two levels: each domain gathers, the leaders meet, and each domain is let go. */
#include "collectives/hierarchy.h"

static void meet(schedule *s, level where)
{
    schedule_phase(s, (phase){.level = where, .collective = FERRY_BARRIER});
    schedule_wait(s);
}

void barrier_two_levels(schedule *s)
{
    meet(s, WITHIN_DOMAIN);
    if (is_leader(s))
        meet(s, ACROSS_DOMAINS);
    meet(s, WITHIN_DOMAIN);
}
