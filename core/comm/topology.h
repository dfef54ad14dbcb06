/* Where ranks lie within their host, and the domains that this divides a communicator into. */
#ifndef COMM_TOPOLOGY_H
#define COMM_TOPOLOGY_H

#include "runtime/comm.h"

#include <sched.h>

/* Where this rank is: as its settings declare, or else as far as its `cores` confine it. */
locality topology_locate(const world *w, const cpu_set_t *cores);

/* Sets comm->domains if its collectives are to have two levels, and `kind` to the word for such a
 * domain. Its transport has been chosen. All its ranks come to the same result. */
ferry_status topology_divide(ferry_comm *comm, const char **kind);

#endif
