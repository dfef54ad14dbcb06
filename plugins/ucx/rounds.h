/* Whom a rank's patrol calls: wherever a cut could go unnoticed by the mesh.
 *
 * The mesh joins few pairs of hosts, so a host's ranks share out all the others. And it takes one
 * network, where UCX may take others, so each rank also follows the connections that UCX has
 * dialed for it. An interface that carries none of them may fail unnoticed. */
#ifndef UCX_ROUNDS_H
#define UCX_ROUNDS_H

#include "ports.h"
#include "roster.h"

typedef struct {
    rank_name name;
    socket_end routes[ADDRESSES_MAX]; /* of which one must answer */
    int route_count;
    int answered;     /* 1 + the route that did so last, or 0 */
    bool follows_ucx; /* its routes are then ports of one address, called from `source` */
    struct in6_addr source;
} round_stop;

typedef struct {
    round_stop *stops; /* the hosts of this rank's share come first */
    int stop_count, share_count;

    struct ucx_port *ucx_ports; /* those on other hosts, sorted */
    size_t ucx_port_count;
    rank_name *names; /* by rank */
} rounds;

/* Collective, from open(), with the ports of this rank's worker. Free it whatever this returns. */
ferry_status rounds_plan(const roster *all, const port_list *ports, rounds *planned);
/* Catches up with UCX's connections, as far as memory and descriptors allow. */
void rounds_update(rounds *r);
void rounds_free(rounds *r);

#endif
