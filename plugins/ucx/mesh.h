/* The TCP connections over which ranks watch their neighbors.
 *
 * Rank r is linked to r - 2^level and r + 2^level, round the ring, for every 2^level below the
 * number of ranks: a binomial graph. News crosses it in log N hops, and finds a way round ranks
 * that are stopped or gone. */
#ifndef UCX_MESH_H
#define UCX_MESH_H

#include "patrol.h"

enum { LEVELS_MAX = FERRY_RANK_BITS, LINKS_MAX = 2 * LEVELS_MAX };

typedef struct {
    int socket;  /* or -1 */
    int process; /* a pidfd of a neighbor on this host, or -1 */
    rank_name name;
} mesh_link;

/* links[level] leads down the ring, and links[levels + level] up. */
typedef struct {
    int levels;
    mesh_link links[LINKS_MAX];
    patrol patrol;
} mesh;

/* Collective, from open(). After an error it has cleaned up. */
ferry_status mesh_connect(ferry_view *view, mesh *made);
/* Closes one link, or all and the patrol; again does no harm. */
void mesh_link_close(mesh_link *link);
void mesh_close(mesh *made);

#endif
