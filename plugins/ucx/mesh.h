/* The TCP connections over which ranks watch their neighbors.
 *
 * Rank r is linked to r - 2^level and r + 2^level, round the ring, for every 2^level below the
 * number of ranks: a binomial graph. News crosses it in log N hops, and finds a way round ranks
 * that are stopped or gone. */
#ifndef UCX_MESH_H
#define UCX_MESH_H

#include "lifeline.h"
#include "roster.h"

enum { LEVELS_MAX = FERRY_RANK_BITS, LINKS_MAX = 2 * LEVELS_MAX };

typedef struct {
    int socket;   /* or -1 */
    int lifeline; /* a socket that is connected to the neighbor's, or -1 */
    rank_name name;
} mesh_link;

/* links[level] leads down the ring, and links[levels + level] up. */
typedef struct {
    int levels;
    mesh_link links[LINKS_MAX];
    lifeline lifeline;
} mesh;

/* Collective, from open(). Close it whatever this returns. */
ferry_status mesh_connect(roster *all, mesh *made);
/* Closes one link, or all; again does no harm. */
void mesh_link_close(mesh_link *link);
void mesh_close(mesh *made);

#endif
