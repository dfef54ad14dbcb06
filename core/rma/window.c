/* Windows: their life, and the accesses and fences of those that a plugin serves. */
#include "rma/window.h"

#include "base/error.h"
#include "comm/internal.h"
#include "rma/emulated.h"
#include "runtime/failure.h"

#include <inttypes.h>
#include <stdlib.h>

static void destroy(ferry_window *self, bool in_step)
{
    ferry_comm *const comm = self->comm;
    list_remove(&self->in_world.link);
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
    TRY(region_share(&self->memory, comm, bytes));
    return self->memory.by ? FERRY_OK : emulated_create(comm, &self->memory, &self->emulated);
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
    if (self->emulated)
        return emulated_queue(self->emulated, access);
    ferry_request *request = NULL;
    TRY(request_set_add(&self->accesses, self->comm, &request));
    return region_start(&self->memory, access, request);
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

ferry_status window_fence(ferry_window *self)
{
    if (self->emulated)
        return emulated_fence(self->emulated);
    request_set_waitall(&self->accesses);
    return region_fence(&self->memory, self->comm);
}

ferry_status window_free(ferry_window *self)
{
    const ferry_status status = window_fence(self);
    if (status != FERRY_ERR_UNSUPPORTED || has_failed(self->comm->world))
        destroy(self, status == FERRY_OK);
    return status;
}
