/* Windows: their life, their fences, and which way each access goes. */
#include "rma/window.h"

#include "base/error.h"
#include "comm/internal.h"
#include "rma/emulated.h"
#include "runtime/bootstrap.h"
#include "runtime/failure.h"
#include "runtime/route.h"

#include <inttypes.h>
#include <stdlib.h>

static void destroy(ferry_window *self, bool in_step)
{
    ferry_comm *const comm = self->comm;
    list_remove(&self->in_world.link);
    region_free(&self->remote, comm->world, in_step);
    region_free(&self->memory, comm->world, in_step);
    request_set_free(&self->accesses);
    emulated_destroy(self->emulated);
    free(self);
    comm_release(comm);
}

static void abandon(resource *in_world)
{
    destroy(CONTAINER_OF(in_world, ferry_window, in_world), false);
}

/* A plugin that can only make its own memory keeps the whole window. Equal on all ranks. */
static bool can_route(const ferry_comm *comm)
{
    for (int i = 0; i < comm->binding_count; i++) {
        const binding *const by = &comm->bindings[i];
        if (by->slots->window_create && (by != comm->transport || !by->slots->window_attach))
            return false;
    }
    return !comm->on_device && comm->within_host;
}

static ferry_status find_memory(ferry_window *self, size_t bytes)
{
    ferry_comm *const comm = self->comm;
    self->routed = can_route(comm);
    if (!self->routed)
        return region_share(&self->memory, comm, bytes);
    TRY(comm->near ? region_share(&self->memory, comm->within_host, bytes)
                   : region_map(&self->memory, comm, bytes));
    return region_attach(&self->remote, comm, &self->memory);
}

static ferry_status establish(ferry_window *self, size_t bytes)
{
    ferry_comm *const comm = self->comm;
    uint64_t other = 0;
    TRY(internal_compare(comm, bytes, &other));
    if (other != bytes)
        return error_set(FERRY_ERR_MISMATCH,
                         "it asks for %zu bytes, but another rank for %" PRIu64
                         "; all must ask for the same",
                         bytes, other);
    self->memory.identity = comm->sequence;
    TRY(find_memory(self, bytes));
    const region *const farthest = self->routed ? &self->remote : &self->memory;
    return farthest->by ? FERRY_OK : emulated_create(comm, &self->memory, &self->emulated);
}

ferry_status window_create(ferry_comm *comm, size_t bytes, ferry_window **created)
{
    ferry_window *const self = calloc(1, sizeof *self);
    if (!self)
        return fail_world_on_error(comm, "window_create", error_memory("a window"));
    self->comm = comm_retain(comm);
    self->in_world.destroy = abandon;
    list_init(&self->in_world.link);

    const ferry_status status = fail_world_on_error(comm, "window_create", establish(self, bytes));
    if (status != FERRY_OK) {
        destroy(self, false);
        return status;
    }
    /* Only now, so that it is freed ahead of any window that a plugin has made for it. */
    list_append(&comm->world->resources, &self->in_world.link);
    *created = self;
    return FERRY_OK;
}

static ferry_status start(ferry_window *self, const window_access *access)
{
    ferry_comm *const comm = self->comm;
    const bool direct = self->memory.by && (!self->routed || route_is_near(comm, access->rank));
    if (!direct && self->emulated)
        return emulated_queue(self->emulated, access);
    window_access routed = *access;
    if (direct && self->routed)
        routed.rank = comm->local_ranks[access->rank];
    ferry_request *request = NULL;
    TRY(request_set_add(&self->accesses, comm, &request));
    return region_start(direct ? &self->memory : &self->remote, &routed, request);
}

ferry_status window_start(ferry_window *self, const window_access *access)
{
    if (access->bytes == 0)
        return FERRY_OK;
    const ferry_status status = start(self, access);
    return status == FERRY_OK
               ? status
               : fail_world_on_error(self->comm, access->is_put ? "put" : "get", status);
}

static ferry_status flush(ferry_window *self)
{
    TRY(region_flush(&self->memory));
    return region_flush(&self->remote);
}

/* Other hosts' puts land during a rank's own fence, so its neighbours must wait for the end of that
 * before they touch its memory. */
static ferry_status meet_by_messages(ferry_window *self)
{
    TRY(emulated_fence(self->emulated));
    if (!self->memory.by)
        return FERRY_OK;
    bootstrap_group neighbours = bootstrap_group_of(self->comm->within_host);
    return bootstrap_barrier(&neighbours);
}

ferry_status window_fence(ferry_window *self)
{
    request_set_waitall(&self->accesses);
    TRY(flush(self));
    TRY(self->emulated ? meet_by_messages(self) : region_meet(&self->memory, self->comm));
    return flush(self);
}

ferry_status window_free(ferry_window *self)
{
    const ferry_status status = window_fence(self);
    if (status != FERRY_ERR_UNSUPPORTED || has_failed(self->comm->world))
        destroy(self, status == FERRY_OK);
    return status;
}
