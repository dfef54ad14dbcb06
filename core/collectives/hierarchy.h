/* What the two-level algorithms share. A host's ranks meet at their leader, the leaders meet across
 * the network, and the result goes back the same way. */
#ifndef COLLECTIVES_HIERARCHY_H
#define COLLECTIVES_HIERARCHY_H

#include "collectives/algorithms.h"

static inline int own_host(const schedule *s)
{
    return s->map->hosts[s->rank];
}

static inline bool is_leader(const schedule *s)
{
    return s->map->local_ranks[s->rank] == 0;
}

/* Adds a phase whose shares are equal. */
void levels_phase(schedule *s, level where, ferry_collective collective, place in, place out,
                  size_t count, int root);

/* Long vectors go through the levels in this many slices, a different one on each level. */
size_t levels_slices(const schedule *s);
/* All but the last have the same length, so a shorter vector never needs more memory. */
span levels_slice(const schedule *s, size_t index);

/* Whether the call's type and operation on a host would finish too soon: round, or average. The
 * phases then work on partial results, which one rank finishes. */
bool levels_finish_late(const schedule *s);
/* Scratch for `count` elements of what the phases work on. */
place levels_scratch(schedule *s, size_t count);
/* The input at `from` as the phases take it: as it is, or widened into `room`. */
place levels_input(schedule *s, place from, place room, size_t count);

/* ---- Shares, packed host by host ------------------------------------------------------------ */

/* Whether the shares lie so already. */
bool levels_are_packed(const schedule *s, shares all);
/* Where a host's shares lie once they are packed. */
span levels_host_span(const schedule *s, shares all, int host);
void levels_pack(schedule *s, shares all, place from, place packed);
void levels_unpack(schedule *s, shares all, place packed, place to);

/* These take a phase in its form for equal shares, and add it in the form that fits. Within a host
 * a share is a rank's; across the hosts it is a host's. */
void levels_phase_of_ranks(schedule *s, shares all, phase next);
void levels_phase_of_hosts(schedule *s, shares all, phase next);

#endif
