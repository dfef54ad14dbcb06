/* A communicator's topology. It never changes, so the communicator's copies share it. */
#ifndef MPI_TOPOLOGIES_TOPOLOGY_H
#define MPI_TOPOLOGIES_TOPOLOGY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct {
    int count;
    int *ranks;   /* MPI_PROC_NULL where there is no neighbor */
    int *weights; /* of a distributed graph that has them, or NULL */
} neighbor_list;

typedef struct {
    atomic_int holders;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    neighbor_list sources, destinations;
    int ndims, *dims, *periods; /* of a grid */
    int nnodes, *index, *edges; /* of a graph */
    int room[];                 /* for all those arrays */
} topology;

/* Both ignore NULL. */
static inline topology *topology_hold(topology *shared)
{
    if (shared)
        shared->holders++;
    return shared;
}

static inline void topology_drop(topology *shared)
{
    if (shared && --shared->holders == 0)
        free(shared);
}

#endif
