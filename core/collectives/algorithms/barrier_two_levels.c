/* A barrier in two levels: each host gathers, the leaders meet, and each host is let go. */
#include "collectives/hierarchy.h"

static void meet(schedule *s, level where)
{
    schedule_phase(s, (phase){.level = where, .collective = FERRY_BARRIER});
    schedule_wait(s);
}

void barrier_two_levels(schedule *s)
{
    meet(s, WITHIN_HOST);
    if (is_leader(s))
        meet(s, ACROSS_HOSTS);
    meet(s, WITHIN_HOST);
}
