/* Device communicators. Each has an instance of its own, which ends with it. */
#include "comm/device.h"

#include "base/error.h"
#include "collectives/collectives.h"
#include "comm/create.h"
#include "comm/select_plugins.h"
#include "runtime/failure.h"
#include "runtime/registry.h"
#include "runtime/wait.h"

#include <stdio.h>

static void close_plugin(resource *self)
{
    ferry_comm *const comm = CONTAINER_OF(self, ferry_comm, device);
    instance *const own = instance_of(comm->transport->view.instance);
    list_remove(&self->link);
    list_remove(&own->link);
    registry_withdraw(own);
    detach_plugins(comm);
    instance_close(comm->world, own, has_failed(comm->world));
    instance_destroy(own);
}

static void destroy(ferry_comm *comm)
{
    ferry_comm *const host = comm_host(comm);
    close_plugin(&comm->device);
    comm_deallocate(comm);
    comm_release(host);
}

static ferry_status establish(ferry_comm *comm, ferry_comm *host, void *stream)
{
    bootstrap_group all = bootstrap_group_of(host);
    const ferry_status chosen = select_plugins(&all, comm, host, stream);
    if (!comm->transport)
        return chosen;
    comm->destroy = destroy;
    comm->device.destroy = close_plugin;
    list_append(&comm->world->resources, &comm->device.link);
    (void)comm_retain(host);
    return chosen == FERRY_OK ? collectives_attach(comm) : chosen;
}

ferry_status comm_put_on_device(ferry_comm *host, void *stream, ferry_comm **created)
{
    world *const w = host->world;
    char name[2 * NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s/device", host->name);
    host->hidden = true;

    ferry_comm *comm = NULL;
    ferry_status status = comm_allocate(w, host->size, host->world_ranks, name, &comm);
    if (status == FERRY_OK) {
        comm->timeout = host->timeout;
        comm->plain_ranks = NO_PLAIN_RANKS;
        status = establish(comm, host, stream);
    }
    if (status == FERRY_ERR_RESOURCE)
        status = failure_raise(w, status, w->rank, "cannot make the communicator %s: %s", name,
                               ferry_last_error());
    if (status == FERRY_OK)
        *created = comm;
    else if (comm && !has_failed(w))
        comm_release(comm);
    comm_release(host);
    return status;
}

static ferry_status copy(ferry_comm *comm, ferry_status (*slot)(ferry_access *), void *on_host,
                         void *on_device, size_t bytes)
{
    if (has_failed(comm->world))
        return failure_report(comm->world);
    if (!slot)
        return error_set(FERRY_ERR_UNSUPPORTED,
                         "the plugin '%s' of %s cannot copy for this call: use the communicator "
                         "that it was made from",
                         comm->transport->slots->name, comm->name);
    ferry_region host_memory = {.view = &comm->transport->view, .bytes = bytes, .base = on_host};
    ferry_request request;
    request_init(&request, comm);
    request_begin(&request, REQUEST_ACCESS, comm->transport);
    request.access = (ferry_access){.task = request.task,
                                    .region = &host_memory,
                                    .buffer = on_device,
                                    .bytes = bytes,
                                    .rank = comm->rank};
    (void)request_started(&request, slot(&request.access));
    return wait_for(&request);
}

ferry_status device_download(ferry_comm *comm, void *to_host, const void *from, size_t bytes)
{
    return copy(comm, comm->transport->slots->download, to_host, (void *)from, bytes);
}

ferry_status device_upload(ferry_comm *comm, void *to, const void *from_host, size_t bytes)
{
    return copy(comm, comm->transport->slots->upload, (void *)from_host, to, bytes);
}
