/* What the two-level algorithms share. A domain's ranks meet at their leader, the leaders meet each
 * other, and the result goes back the same way. */
#ifndef COLLECTIVES_HIERARCHY_H
#define COLLECTIVES_HIERARCHY_H

#include "collectives/algorithms.h"

static inline int own_domain(const schedule *s)
{
    return s->map->domains[s->rank];
}

static inline bool is_leader(const schedule *s)
{
    return s->map->local_ranks[s->rank] == 0;
}

/* Adds a phase whose blocks are equal. */
void hierarchy_phase(schedule *s, level where, ferry_collective collective, place in, place out,
                     size_t count, int root);

/* Long vectors go through the levels in this many slices, a different one on each level. */
size_t hierarchy_slices(const schedule *s);
/* All but the last have the same length, so a shorter vector never needs more memory. */
span hierarchy_slice(const schedule *s, size_t index);

/* Whether the call's type and operation in a domain would finish too soon: round, or average. The
 * phases then work on partial results, which one rank finishes. */
bool hierarchy_finish_late(const schedule *s);
/* Scratch for `count` elements of what the phases work on. */
place hierarchy_scratch(schedule *s, size_t count);
/* The input at `from` as the phases take it: as it is, or widened into `room`. */
place hierarchy_input(schedule *s, place from, place room, size_t count);

/* ---- Blocks, packed domain by domain -------------------------------------------------------- */

/* Whether the blocks lie so already. */
bool hierarchy_are_packed(const schedule *s, blocks all);
/* Where a domain's blocks lie once they are packed. */
span hierarchy_domain_span(const schedule *s, blocks all, int domain);
void hierarchy_pack(schedule *s, blocks all, place from, place packed);
void hierarchy_unpack(schedule *s, blocks all, place packed, place to);

/* These take a phase in its form for equal blocks, and add it in the form that fits. Within a
 * domain a block is a rank's; across the domains it is a domain's. */
void hierarchy_phase_of_ranks(schedule *s, blocks all, phase next);
void hierarchy_phase_of_domains(schedule *s, blocks all, phase next);

#endif
