/* Where each rank can be reached by those that watch it. */
#ifndef UCX_ROSTER_H
#define UCX_ROSTER_H

#include "routes.h"

/* "rank 3 (host n2, pid 4711)" */
typedef struct {
    int world_rank;
    char text[128];
} rank_name;

/* What a rank listens for. */
typedef enum { FOR_MESH, FOR_LIFELINE, FOR_PATROL, PURPOSES } purpose;

/* What a rank tells all the others. */
typedef struct {
    uint64_t secret; /* known to the job alone, so it tells a neighbor from a stranger */
    int32_t pid;
    uint16_t ports[PURPOSES]; /* the patrol's may be 0 */
    address_list offered;
} card;

typedef struct {
    ferry_view *view;
    card *cards;
    int listeners[PURPOSES]; /* this rank's own, or -1 */
} roster;

/* Collective, from open(). Close it whatever this returns. */
ferry_status roster_open(ferry_view *view, roster *opened);
void roster_close(roster *all);

/* The caller closes it from now on, with unshared_close(). */
int roster_take_listener(roster *all, purpose which);
rank_name roster_name(const roster *all, int rank);
/* Records that the system refused something that the watch needs, and returns the status. */
ferry_status roster_refusal(const roster *all, int error, const char *doing);

#endif
