/* What one rank knows of the others of its old world, and how it reaches them. */
#ifndef RECOVERY_CENSUS_H
#define RECOVERY_CENSUS_H

#include "boot/sockets.h"
#include "fault/lineage.h"

typedef struct {
    world *world;
    ferry_detector *detector; /* the world's, or NULL */
    const overlay *net;       /* the detector's, if some ranks have another network stack */
    unsigned char *fates;     /* of each rank */
    uint64_t successor;       /* the identity of the world that a farewell has named, or 0 */
    uint64_t ignored;         /* that of a world which this rank has helped to overrule */
    int64_t since;
    /* For each host, at its lowest rank: when to dial it again after it gave no answer. */
    int64_t *redials, latest_redial;
    bool abandoned;
} census;

/* With the world entered. It leaves `fates` and `redials` NULL. */
census census_of(world *w);

/* Looks at the ranks that this one can watch. Returns false once there is a farewell, or the
 * program has aborted: the fates then mean nothing. */
bool census_update(census *self);
/* Tells those that watch this rank that it goes on, so that they do not take it for dead. */
void census_say_farewell(const census *self, uint64_t successor);

/* Whether the ranks that are present may go on: they are most of those not gone, or half of them
 * with the lowest. `voters` lists the ranks that count, in order, with -1 for none; NULL is all. */
bool census_has_quorum(const unsigned char *fates, const int *voters, int count);

/* Whether two ranks' network stacks are the same, as far as this rank can tell. */
bool census_is_near(const census *self, int rank);
/* Where a rank is called while it leads a meeting: locally, and from other network stacks. */
address census_local_door(const census *self, int rank);
address census_own_port(const census *self);
/* Calls there once, and returns the connection or -1. */
int census_dial(census *self, int rank);

#endif
