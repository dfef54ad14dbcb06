/* The dissemination barrier (Hensgen, Finkel and Manber, 1988). After round k a rank has heard,
 * directly or not, from the 2^k - 1 ranks before it. */
#include "collectives/algorithms.h"

void barrier_dissemination(schedule *s)
{
    for (int distance = 1; distance < s->size; distance *= 2) {
        schedule_receive(s, NOWHERE, 0, wrap(s, s->rank - distance));
        schedule_send(s, NOWHERE, 0, wrap(s, s->rank + distance));
        schedule_wait(s);
    }
}
