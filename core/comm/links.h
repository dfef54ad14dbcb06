/* Times the links between ranks. */
#ifndef COMM_LINKS_H
#define COMM_LINKS_H

#include "runtime/comm.h"

/* As ferry_measure_links(), on a host communicator. Any error fails the world. */
ferry_status links_measure(ferry_comm *comm, size_t bytes, double *latency, double *bandwidth);

#endif
