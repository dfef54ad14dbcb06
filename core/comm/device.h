/* Device communicators, which one device plugin serves, or one in part and the last resort. */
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

/* For a new device communicator, once the call that made it has left the world: starts the progress
 * thread, if its plugin needs that. */
void device_watch(const ferry_comm *comm);

ferry_status device_set_stream(ferry_comm *comm, void *stream);

/* The plugin that is asked first, and so gives the communicator its name. */
static inline binding *device_first(const ferry_comm *comm)
{
    return &comm->bindings[0];
}

static inline bool device_is_capturing(const ferry_comm *comm)
{
    const binding *const first = device_first(comm);
    return comm->on_device && first->slots->is_capturing &&
           first->slots->is_capturing(&first->view);
}

/* Copies for a call that the core makes on comm_host(). Each waits for the stream, and for the
 * earlier calls to start on the host, also with 0 bytes. Where the plugin refuses, as it does
 * during the capture of a graph, the world stays usable. */
ferry_status device_download(ferry_comm *comm, void *to_host, const void *from, size_t bytes);
ferry_status device_upload(ferry_comm *comm, void *to, const void *from_host, size_t bytes);

/* Only the wait, and on a host communicator nothing. */
static inline ferry_status device_await_stream(ferry_comm *comm)
{
    return comm->on_device ? device_download(comm, NULL, NULL, 0) : FERRY_OK;
}

#endif
