/* Device communicators, which a device plugin serves alone. */
#ifndef COMM_DEVICE_H
#define COMM_DEVICE_H

#include "runtime/comm.h"

/* The plugin's private duplicate of a device communicator; a host communicator itself. */
static inline ferry_comm *comm_host(ferry_comm *comm)
{
    return comm->on_device ? comm->transport->view.host : comm;
}

/* Collective: a device communicator with the ranks of `host`, which it takes over. Where no plugin
 * accepts them, all ranks get the error and the world stays usable. */
ferry_status comm_put_on_device(ferry_comm *host, void *stream, ferry_comm **created);

#endif
