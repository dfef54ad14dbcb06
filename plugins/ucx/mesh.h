/* The TCP connections over which ranks watch their neighbors.
 *
 * Rank r is linked to r - 2^level and r + 2^level, round the ring, for every 2^level below the
 * number of ranks: a binomial graph. News crosses it in log N hops, and finds a way round ranks
 * that are stopped or gone. */
#ifndef UCX_MESH_H
#define UCX_MESH_H

#include "mesh_link.h"

enum { LEVELS_MAX = FERRY_RANK_BITS, LINKS_MAX = 2 * LEVELS_MAX };

/* links[level] leads down the ring, and links[levels + level] up. Only the first has a lifeline:
 * this rank dialed it, whereas a caller's address may be that of a gateway. */
typedef struct {
    int levels;
    mesh_link links[LINKS_MAX];
    lifeline lifeline;
} mesh;

/* Collective, from open(). Close it whatever this returns. */
ferry_status mesh_connect(roster *all, mesh *made);
void mesh_close(mesh *made);

#endif
