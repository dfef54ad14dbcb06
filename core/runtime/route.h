/* Which transport reaches a rank: a communicator's `near` one on this host, or else its own. */
#ifndef RUNTIME_ROUTE_H
#define RUNTIME_ROUTE_H

#include "runtime/comm.h"

typedef struct {
    binding *by;
    int peer; /* the rank as a peer of that transport's instance */
} route;

static inline bool route_is_near(const ferry_comm *comm, int rank)
{
    return UNLIKELY(comm->near) && comm->hosts[rank] == comm->hosts[comm->rank];
}

static inline route route_to(const ferry_comm *comm, int rank)
{
    return route_is_near(comm, rank)
               ? (route){comm->near, comm->near->view.peers[comm->local_ranks[rank]]}
               : (route){comm->transport, comm->transport->view.peers[rank]};
}

#endif
