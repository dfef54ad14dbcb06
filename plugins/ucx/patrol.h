/* Finds the cuts that the mesh misses.
 *
 * A rank calls the stops of its rounds in turn, every few seconds, and hangs up as soon as the
 * kernel there has answered. So a rank that computes or is stopped is never taken for lost, and a
 * patrol holds two descriptors at most, however large the job. */
#ifndef UCX_PATROL_H
#define UCX_PATROL_H

#include "rounds.h"

typedef struct {
    int64_t timeout; /* for which a stop may be silent */
    rounds rounds;
    int listener; /* on which this rank is called, or -1 */

    int socket;   /* of the call under way, or -1: step when it becomes writable */
    int64_t due;  /* and at this time; or INT64_MAX */
    int stop;     /* that is being called, or is next */
    int failures; /* of calls to it, since `first_call` */
    int64_t first_call;
    bool is_last_call; /* before the stop counts as lost */
    /* By `follows_ucx`: the route that answered last. Most hosts are alike, so it is the guess for
     * a stop that has yet to answer. */
    int route[2];
} patrol;

/* Collective, from open(). Close it whatever this returns. */
ferry_status patrol_open(roster *all, const port_list *ports, patrol *opened);
void patrol_close(patrol *p);

/* Does what is due. Returns a stop that has been silent for too long, with errno set; or NULL. */
const round_stop *patrol_step(patrol *p);

#endif
