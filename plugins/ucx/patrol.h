/* Finds a fault that parts just two hosts, which the mesh misses unless it joins those two.
 *
 * A host's ranks share out the other hosts. Each calls its own in turn, every few seconds, and
 * hangs up as soon as the kernel there has answered. So a rank that computes or is stopped is never
 * taken for lost, and a patrol holds two descriptors at most, however large the job. */
#ifndef UCX_PATROL_H
#define UCX_PATROL_H

#include "routes.h"

/* "rank 3 (host n2, pid 4711)" */
typedef struct {
    int world_rank;
    char text[128];
} rank_name;

/* The first rank of another host. */
typedef struct {
    rank_name name;
    address_list routes;
    uint16_t port;
} patrol_stop;

typedef struct {
    int64_t timeout; /* for which a stop may be silent */
    patrol_stop *stops;
    int stop_count;
    int listener; /* on which this rank is called, or -1 */

    int socket;     /* of the call under way, or -1: step when it becomes writable */
    int64_t due;    /* and at this time; or INT64_MAX */
    int stop;       /* that is being called, or is next */
    unsigned route; /* of its routes. Hosts are alike, so the next stop begins with the same. */
    int failures;   /* of calls to it, since `first_call` */
    int64_t first_call;
} patrol;

#define NO_PATROL ((patrol){.listener = -1, .socket = -1, .due = INT64_MAX})

/* Does what is due. Returns a stop that has been silent for too long, with errno set; or NULL. */
const patrol_stop *patrol_step(patrol *p);
/* Again does no harm. */
void patrol_close(patrol *p);

#endif
