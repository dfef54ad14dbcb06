/* Makes and frees windows, and chooses the way to each rank's part. */
#include "rma/window.h"

#include "base/error.h"
#include "comm/device.h"
#include "comm/internal.h"
#include "rma/emulated.h"
#include "rma/flush.h"
#include "runtime/bootstrap.h"
#include "runtime/failure.h"
#include "runtime/progress.h"
#include "runtime/route.h"

#include <inttypes.h>
#include <stdlib.h>

static void destroy(ferry_window *self, bool in_step)
{
    ferry_comm *const comm = self->comm;
    list_remove(&self->in_world.link);
    server_stop(self);
    if (has_failed(comm->world))
        (void)progress(comm->world); /* ends all that is unfinished */
    origin_stop(self);
    region_free(&self->remote, comm->world, in_step);
    region_free(&self->memory, comm->world, in_step);
    if (self->spare)
        request_destroy(self->spare);
    free(self->shared.locks);
    free(self->attached.all);
    free(self);
    comm_release(comm);
}

static void abandon(resource *in_world)
{
    destroy(CONTAINER_OF(in_world, ferry_window, in_world), false);
}

static bool has_running_access(const resource *in_world)
{
    const ferry_window *const self = CONTAINER_OF(in_world, ferry_window, in_world);
    for (int rank = 0; rank < self->comm->size; rank++)
        if (self->targets[rank].unfinished.newest)
            return true;
    return false;
}

/* ---- Sizes ---------------------------------------------------------------------------------- */

static ferry_status compare_sizes(ferry_window *self, size_t bytes)
{
    uint64_t other = 0;
    TRY(internal_compare(self->comm, bytes, &other));
    if (other != bytes)
        return error_set(FERRY_ERR_MISMATCH,
                         "it asks for %zu bytes, but another rank for %" PRIu64
                         "; all must ask for the same",
                         bytes, other);
    for (int rank = 0; rank < self->comm->size; rank++)
        self->targets[rank].bytes = bytes;
    return FERRY_OK;
}

typedef struct {
    uint64_t flavor, bytes;
} wish;

static ferry_status note_sizes(ferry_window *self, const wish *wishes)
{
    const ferry_comm *const comm = self->comm;
    region *const memory = &self->memory;
    bool equal = true;
    size_t largest = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        const size_t bytes = self->targets[rank].bytes = wishes[rank].bytes;
        if (wishes[rank].flavor != self->flavor)
            return error_set(FERRY_ERR_MISMATCH, "rank %d makes another kind of window", rank);
        equal &= bytes == wishes[0].bytes;
        largest = bytes > largest ? bytes : largest;
        if (comm->hosts[rank] == comm->hosts[comm->rank] &&
            __builtin_add_overflow(memory->host_bytes, bytes, &memory->host_bytes))
            memory->host_bytes = SIZE_MAX;
    }
    memory->largest = equal ? 0 : largest;
    return FERRY_OK;
}

/* On a device it must be no collective: see internal_compare(). */
static ferry_status gather_sizes(ferry_window *self, size_t bytes)
{
    ferry_comm *const comm = self->comm;
    const wish mine = {self->flavor, bytes};
    wish *const wishes = calloc((size_t)comm->size, sizeof *wishes);
    if (!wishes)
        return error_memory("a window");
    bootstrap_group all = bootstrap_group_of(comm_host(comm));
    ferry_status status = comm->on_device
                              ? bootstrap_allgather(&all, &mine, wishes, sizeof mine)
                              : internal_run(comm, (ferry_call){.collective = FERRY_ALLGATHER,
                                                                .type = FERRY_BYTE,
                                                                .count = sizeof mine,
                                                                .in = &mine,
                                                                .out = wishes});
    if (status == FERRY_OK)
        status = note_sizes(self, wishes);
    free(wishes);
    return status;
}

/* ---- Memory and routes ---------------------------------------------------------------------- */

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

static ferry_status allocate(ferry_window *self, size_t bytes)
{
    ferry_comm *const comm = self->comm;
    if (can_route(comm)) {
        TRY(comm->near ? region_share(&self->memory, comm->within_host, bytes)
                       : region_map(&self->memory, comm, bytes));
    } else {
        TRY(region_share(&self->memory, comm, bytes));
        if (self->memory.by || comm->host_count == 1)
            return FERRY_OK;
    }
    return region_attach(&self->remote, comm, &self->memory);
}

static ferry_status expose(ferry_window *self, void *base, size_t bytes)
{
    ferry_comm *const comm = self->comm;
    self->memory.face = (ferry_region){.bytes = bytes, .base = base};
    if (self->flavor == WINDOW_EXPOSED)
        TRY(region_attach(&self->remote, comm, &self->memory));
    if (self->remote.by || !comm->on_device)
        return FERRY_OK;
    return error_set(FERRY_ERR_UNSUPPORTED,
                     "the device plugin '%s' cannot make a window over this memory: use "
                     "ferry_window_create()",
                     comm->transport->slots->name);
}

static ferry_status choose_routes(ferry_window *self)
{
    ferry_comm *const comm = self->comm;
    const binding *const giver = self->memory.by;
    if (giver && giver->slots->window_part && !comm->on_device &&
        giver->slots->window_part(&self->memory.face, giver->view.rank, &(void *){NULL})) {
        self->shared.comm = giver->comm;
        self->shared.locks = calloc((size_t)giver->comm->size, sizeof *self->shared.locks);
        if (!self->shared.locks)
            return error_memory("a window");
    }
    self->targets[comm->rank].base = (uintptr_t)self->memory.face.base;
    self->all_mapped = true;
    for (int rank = 0; rank < comm->size; rank++) {
        window_target *const target = &self->targets[rank];
        const bool is_near = route_is_near(comm, rank);
        const bool is_given = giver && (giver->comm == comm || is_near);
        target->through = is_given                      ? &self->memory
                          : self->remote.by && !is_near ? &self->remote
                                                        : NULL;
        target->rank_there = is_given && giver->comm != comm ? comm->local_ranks[rank] : rank;
        target->is_mapped = rank == comm->rank && !comm->on_device;
        if (is_given && self->shared.comm) {
            target->is_mapped = true;
            target->base = (uintptr_t)giver->slots->window_part(
                &self->memory.face, target->rank_there, &self->shared.locks[target->rank_there]);
        }
        self->all_mapped &= target->is_mapped && (!target->through || self->shared.comm);
    }
    /* A network's atomics are not atomic with a processor's. */
    region *const farthest = self->remote.by ? &self->remote : &self->memory;
    if (farthest->by && farthest->by->comm == comm && farthest->by->slots->fetch_op &&
        farthest->face.has_atomics && !comm->on_device && !self->shared.comm &&
        !comm->within_host && self->flavor != WINDOW_EXPOSED)
        self->atomics_through = farthest;
    return FERRY_OK;
}

static bool is_in_use(const ferry_comm *comm, int number)
{
    LIST_EACH (resource, each, &comm->world->resources, link) {
        const ferry_window *const other = CONTAINER_OF(each, ferry_window, in_world);
        if (each->destroy == abandon && other->comm == comm && other->number == number)
            return true;
    }
    return false;
}

static ferry_status establish(ferry_window *self, void *base, size_t bytes)
{
    ferry_comm *const comm = self->comm;
    TRY(self->flavor == WINDOW_EQUAL ? compare_sizes(self, bytes) : gather_sizes(self, bytes));
    self->memory.identity = comm->sequence;
    TRY(self->flavor <= WINDOW_ALLOCATED ? allocate(self, bytes) : expose(self, base, bytes));
    TRY(choose_routes(self));
    const uint64_t earlier = comm->windows++;
    if (self->all_mapped || comm->on_device)
        return FERRY_OK;
    self->number = (int)(earlier % WINDOW_NUMBERS);
    for (int tried = 1; earlier >= WINDOW_NUMBERS && is_in_use(comm, self->number); tried++) {
        if (tried == WINDOW_NUMBERS)
            return error_set(FERRY_ERR_RESOURCE, "it has %d windows already", tried);
        self->number = (self->number + 1) % WINDOW_NUMBERS;
    }
    TRY(origin_start(self));
    return server_start(self);
}

ferry_status window_create(ferry_comm *comm, window_flavor flavor, void *base, size_t bytes,
                           ferry_window **created)
{
    ferry_window *const self = calloc(1, sizeof *self + (size_t)comm->size * sizeof(window_target));
    if (!self)
        return fail_world_on_error(comm, "window_create", error_memory("a window"));
    self->comm = comm_retain(comm);
    self->flavor = flavor;
    self->number = -1;
    self->in_world.destroy = abandon;
    self->in_world.has_running_access = has_running_access;
    list_init(&self->in_world.link);

    const ferry_status status =
        fail_world_on_error(comm, "window_create", establish(self, base, bytes));
    if (status != FERRY_OK) {
        destroy(self, false);
        return status;
    }
    /* Only now, so that it is freed ahead of any window that a plugin has made for it. */
    list_append(&comm->world->resources, &self->in_world.link);
    *created = self;
    return FERRY_OK;
}

ferry_status window_free(ferry_window *self)
{
    const ferry_status status = window_fence(self);
    if (status != FERRY_ERR_UNSUPPORTED || has_failed(self->comm->world))
        destroy(self, status == FERRY_OK);
    return status;
}
