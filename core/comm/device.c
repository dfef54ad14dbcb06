/* Device communicators. Each has instances of its own, which end with it. */
#include "comm/device.h"

#include "base/error.h"
#include "collectives/collectives.h"
#include "comm/create.h"
#include "comm/select_plugins.h"
#include "comm/split.h"
#include "runtime/failure.h"
#include "runtime/progress_thread.h"
#include "runtime/registry.h"
#include "runtime/wait.h"

#include <stdio.h>

/* A plugin in part goes first: the last resort's end may wait for all that is in the stream, and
 * only the plugin that put it there can stop it. */
static void close_plugins(resource *self)
{
    ferry_comm *const comm = CONTAINER_OF(self, ferry_comm, device);
    const bool reported =
        comm->world->reported; /* the plugins' own calls tell the program nothing */
    list_remove(&self->link);
    for (int i = 0; i < comm->binding_count; i++) {
        instance *const own = instance_of(comm->bindings[i].view.instance);
        list_remove(&own->link);
        registry_withdraw(own);
        detach_plugin(&comm->bindings[i]);
        instance_close(comm->world, own, has_failed(comm->world));
        instance_destroy(own);
    }
    comm->binding_count = 0;
    comm->world->reported = reported;
}

static void destroy(ferry_comm *comm)
{
    ferry_comm *const first = comm->bindings[0].view.host;
    ferry_comm *const second = comm->binding_count > 1 ? comm->bindings[1].view.host : NULL;
    close_plugins(&comm->device);
    comm_deallocate(comm);
    comm_release(first);
    if (second)
        comm_release(second);
}

/* A plugin that accepts the communicator keeps `host`. */
static ferry_status add_plugin(ferry_comm *comm, ferry_comm *host, void *stream, bool last_resort)
{
    const int before = comm->binding_count;
    host->hidden = true;
    const ferry_status status = select_device_plugin(comm, host, stream, last_resort);
    if (comm->binding_count > before)
        (void)comm_retain(host);
    return status;
}

static ferry_status add_last_resort_behind(ferry_comm *comm, ferry_comm *host, void *stream)
{
    ferry_comm *own = NULL;
    TRY(comm_split(host, 0, 0, &own));
    const ferry_status status = add_plugin(comm, own, stream, true);
    comm_release(own);
    return status;
}

/* Where all decline again, the reasons of the first round say more. */
static ferry_status add_last_resort_alone(ferry_comm *comm, ferry_comm *host, void *stream)
{
    char reasons[ERROR_TEXT_BYTES];
    (void)snprintf(reasons, sizeof reasons, "%s", ferry_last_error());
    const ferry_status status = add_plugin(comm, host, stream, true);
    return status == FERRY_ERR_PLUGIN ? error_set(status, "%s", reasons) : status;
}

static ferry_status establish(ferry_comm *comm, ferry_comm *host, void *stream)
{
    comm->on_device = true;
    ferry_status status = add_plugin(comm, host, stream, false);
    if (status == FERRY_ERR_PLUGIN && comm->binding_count == 0)
        status = add_last_resort_alone(comm, host, stream);
    if (comm->binding_count == 0)
        return status;
    comm->destroy = destroy;
    comm->device.destroy = close_plugins;
    list_append(&comm->world->resources, &comm->device.link);
    if (status == FERRY_OK && !comm->transport)
        status = add_last_resort_behind(comm, host, stream);
    return status == FERRY_OK ? collectives_attach(comm) : status;
}

ferry_status comm_put_on_device(ferry_comm *host, void *stream, ferry_comm **created)
{
    world *const w = host->world;
    char name[2 * NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s/device", host->name);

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

static bool allows_a_thread(const world *w)
{
    LIST_EACH (const instance, each, &w->instances, link)
        if (each->face.thread_level < FERRY_THREAD_SERIALIZED)
            return false;
    return true;
}

static void start_thread(const ferry_comm *comm)
{
    world *const w = comm->world;
    if (w->progress_thread || (allows_a_thread(w) && progress_thread_start(w) == FERRY_OK))
        return;
    log_write(&w->log, FERRY_LOG_WARNING,
              "no thread watches %s (%s), so a failure ends its work on the GPU only while the "
              "program is in a call of Ferry",
              comm->name,
              allows_a_thread(w) ? ferry_last_error() : "the thread level is below serialized");
}

void device_watch(const ferry_comm *comm)
{
    world *const w = comm->world;
    if (!(device_first(comm)->slots->traits & FERRY_SERVES_IN_PART))
        return;
    if (!w->lock.needed) {
        lock_engage(&w->lock);
        world_take_ownership(w);
    }
    if (world_enter(w) != FERRY_OK)
        return;
    start_thread(comm);
    (void)world_leave(w, FERRY_OK);
}

ferry_status device_set_stream(ferry_comm *comm, void *stream)
{
    for (int i = 0; i < comm->binding_count; i++)
        if (comm->bindings[i].slots->set_stream)
            TRY(comm->bindings[i].slots->set_stream(&comm->bindings[i].view, stream));
    for (int i = 0; i < comm->binding_count; i++)
        comm->bindings[i].view.stream = stream;
    return FERRY_OK;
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
