/* The memory of a window or a plan. */
#include "comm/region.h"

#include "base/error.h"
#include "comm/device.h"
#include "comm/internal.h"
#include "runtime/bootstrap.h"
#include "runtime/failure.h"
#include "runtime/registry.h"
#include "runtime/wait.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

static ferry_status enrol(region *self, world *w)
{
    TRY(registry_add(w, REGISTERED_BY_CORE, self->face.base, self->face.bytes));
    self->registered = true;
    return FERRY_OK;
}

ferry_status region_allocate(region *self, world *w, size_t bytes)
{
    /* Unlike aligned_alloc(), calloc() leaves a large block's pages alone until they are used. */
    char *const heap = bytes <= PTRDIFF_MAX / 2 ? calloc(1, bytes + REGION_ALIGNMENT) : NULL;
    if (!heap)
        return error_set(FERRY_ERR_RESOURCE, "out of memory for %zu bytes", bytes);
    self->heap = heap;
    self->face =
        (ferry_region){.bytes = bytes, .base = heap + (0 - (uintptr_t)heap) % REGION_ALIGNMENT};
    return enrol(self, w);
}

static void give_back(region *self, world *w, bool in_step)
{
    if (self->by)
        self->by->slots->window_free(&self->face, !in_step || has_failed(w));
    self->by = NULL;
}

/* The answer is that of all ranks. After FERRY_DECLINED the region is as it was. */
static ferry_status ask(region *self, binding *by, ferry_status (*slot)(ferry_region *), void *base,
                        size_t bytes)
{
    world *const w = by->comm->world;
    bootstrap_group all = bootstrap_group_of(comm_host(by->comm));
    self->face = (ferry_region){.view = &by->view, .bytes = bytes, .base = base};
    ferry_status status = bootstrap_begin_slot(&all, by);
    if (status == FERRY_OK)
        status = slot(&self->face);
    if (status == FERRY_OK)
        self->by = by;
    status = bootstrap_end_slot(by, status);
    if (status != FERRY_DECLINED || has_failed(w))
        return status;
    log_write(&w->log, FERRY_LOG_INFO, "%s gives %s no window: %s", by->slots->name, by->comm->name,
              ferry_last_error());
    give_back(self, w, false);
    return status;
}

static bool takes_own_size(const region *self, const binding *by)
{
    return self->largest == 0 || by->slots->traits & FERRY_UNEQUAL_WINDOWS;
}

static ferry_status share(region *self, ferry_comm *comm, size_t bytes)
{
    world *const w = comm->world;
    error_preset("it has no windows");
    for (int i = 0; i < comm->binding_count; i++) {
        binding *const by = &comm->bindings[i];
        if (!by->slots->window_create)
            continue;
        const ferry_status status = ask(self, by, by->slots->window_create, NULL,
                                        takes_own_size(self, by) ? bytes : self->largest);
        if (status == FERRY_OK)
            return comm->on_device ? FERRY_OK : enrol(self, w);
        if (status != FERRY_DECLINED || has_failed(w))
            return status;
    }
    if (comm->on_device)
        return error_set(FERRY_ERR_UNSUPPORTED, "the device plugin '%s' gives %s no memory: %s",
                         comm->transport->slots->name, comm->name, ferry_last_error());
    return region_allocate(self, w, bytes);
}

/* Asked for more than there is, a plugin's library may take all there is before it gives up. */
static ferry_status check_host_has(const region *self, const ferry_comm *comm, size_t bytes)
{
    size_t neighbours = 0;
    for (int rank = 0; rank < comm->size; rank++)
        neighbours += comm->hosts[rank] == comm->hosts[comm->rank];
    size_t total = self->host_bytes;
    if (self->largest == 0 && __builtin_mul_overflow(bytes, neighbours, &total))
        total = SIZE_MAX;
    struct sysinfo host;
    if (sysinfo(&host) != 0 || total / host.mem_unit <= host.totalram + host.totalswap)
        return FERRY_OK;
    return error_set(FERRY_ERR_RESOURCE,
                     "%s%zu bytes for each of its %zu ranks are more memory than this host has",
                     self->largest ? "up to " : "", self->largest ? self->largest : bytes,
                     neighbours);
}

ferry_status region_share(region *self, ferry_comm *comm, size_t bytes)
{
    if (!comm->on_device)
        TRY(check_host_has(self, comm, bytes));
    saved_error before;
    error_save(&before);
    return error_restore(&before, share(self, comm, bytes));
}

/* A mapping cannot be empty. */
static size_t mapped_bytes(const region *self)
{
    return self->face.bytes > 0 ? self->face.bytes : 1;
}

ferry_status region_map(region *self, ferry_comm *comm, size_t bytes)
{
    TRY(check_host_has(self, comm, bytes));
    self->face = (ferry_region){.bytes = bytes};
    void *const base =
        mmap(NULL, mapped_bytes(self), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return error_set(FERRY_ERR_RESOURCE, "out of memory for %zu bytes", bytes);
    self->face.base = base;
    self->mapped = true;
    return enrol(self, comm->world);
}

ferry_status region_attach(region *self, ferry_comm *comm, const region *memory)
{
    binding *const by = comm->transport;
    if (!by->slots->window_attach || comm->lender || !takes_own_size(memory, by))
        return FERRY_OK;
    saved_error before;
    error_save(&before);
    const ferry_status status =
        ask(self, by, by->slots->window_attach, memory->face.base, memory->face.bytes);
    const bool declined = status == FERRY_DECLINED && !has_failed(comm->world);
    return error_restore(&before, declined ? FERRY_OK : status);
}

static ferry_status flush(region *self, ferry_status (*slot)(ferry_access *), int rank)
{
    ferry_comm *const comm = self->by->comm;
    if (has_failed(comm->world))
        return failure_report(comm->world);
    ferry_request request;
    request_init(&request, comm);
    request_begin(&request, REQUEST_ACCESS, self->by);
    request.access = (ferry_access){.task = request.task, .region = &self->face, .rank = rank};
    const ferry_status status = request_started(&request, slot(&request.access));
    return status == FERRY_AGAIN ? wait_for(&request) : status;
}

ferry_status region_flush(region *self)
{
    return self->by ? flush(self, self->by->slots->flush, 0) : FERRY_OK;
}

ferry_status region_flush_to(region *self, int rank)
{
    return self->by && self->by->slots->flush_to ? flush(self, self->by->slots->flush_to, rank)
                                                 : region_flush(self);
}

/* A barrier that also finds ranks in another region's fence, which would flush the wrong puts. A
 * device's is ordered on its stream, and cannot answer here. */
ferry_status region_meet(const region *self, ferry_comm *comm)
{
    if (comm->on_device)
        return internal_barrier(comm);
    uint64_t other = 0;
    TRY(internal_compare(comm, self->identity, &other));
    if (other == self->identity)
        return FERRY_OK;
    (void)error_set(FERRY_ERR_MISMATCH, "some rank is in the fence of another window or plan");
    return fail_world_on_error(comm, "fence", FERRY_ERR_MISMATCH);
}

ferry_status region_fence(region *self, ferry_comm *comm)
{
    TRY(region_flush(self));
    TRY(region_meet(self, comm));
    return region_flush(self);
}

void region_free(region *self, world *w, bool in_step)
{
    if (has_failed(w))
        (void)progress(w); /* no plugin may hold a task in memory that is freed */
    if (self->registered)
        (void)registry_remove(w, REGISTERED_BY_CORE, self->face.base);
    give_back(self, w, in_step);
    if (self->mapped)
        (void)munmap(self->face.base, mapped_bytes(self));
    free(self->heap);
}
