/* Makes, finds and frees windows, and has their fences run the puts and gets. */
#include "windows.h"
#include "exposure.h"
#include "staging.h"

#include <stdio.h>
#include <stdlib.h>

enum { BYTES_BITS_MAX = 42 };

typedef struct window {
    struct window *next;
    CUdeviceptr base;
    size_t bytes;
    /* The memory is one of these. */
    symmetric memory;
    CUdeviceptr plain;
    exposure exposed;
    /* The ranks either map each other's parts, or have a mirror. */
    CUdeviceptr parts[RANKS_MAX];   /* each rank's, as this one sees it */
    CUdeviceptr seen_by[RANKS_MAX]; /* this rank's, as each one sees it */
    ferry_window *mirror;
    noted_access *noted;
} window;

static void release(window *w)
{
    symmetric_free(&w->memory);
    exposure_close(&w->exposed);
    if (w->plain)
        (void)driver.cuMemFree(w->plain);
    free(w);
}

static ferry_status compare_addresses(const device *self, window *w)
{
    CUdeviceptr all[RANKS_MAX][RANKS_MAX];
    TRY(core->allgather(self->view, w->parts, all, sizeof w->parts));
    for (int rank = 0; rank < self->view->size; rank++)
        w->seen_by[rank] = all[rank][self->view->rank];
    return FERRY_OK;
}

static void warn(const device *self, const char *consequence)
{
    if (self->view->rank == 0)
        core->log(self->view->instance, FERRY_LOG_WARNING, "%s: %s", consequence,
                  ferry_last_error());
}

static ferry_status allocate_symmetric(device *self, window *w, size_t bytes)
{
    const topology *const all = &self->all;
    size_t wanted[RANKS_MAX];
    TRY(core->allgather(self->view, &bytes, wanted, sizeof bytes));
    for (int rank = 0; rank < all->size; rank++)
        bytes = wanted[rank] > bytes ? wanted[rank] : bytes;
    TRY(symmetric_create(&w->memory, all, bytes, self->group ? multicast_granularity(all) : 0));
    if (self->group && multicast_bind(self->group, all, &w->memory) != FERRY_OK)
        warn(self, "a window has no multicast address, and will be slower");
    w->base = w->memory.own;
    for (int rank = 0; rank < all->size; rank++)
        w->parts[rank] = symmetric_part(&w->memory, rank);
    return FERRY_OK;
}

static ferry_status allocate(device *self, window *w, ferry_region *region)
{
    const bool shared = self->view->direct;
    const size_t bytes = region->bytes > 0 ? region->bytes : 1;
    if (bytes >> BYTES_BITS_MAX)
        return core->error(FERRY_ERR_RESOURCE, "no GPU has %zu bytes for a window", bytes);
    TRY(shared ? allocate_symmetric(self, w, bytes) : CUDA(cuMemAlloc, &w->plain, bytes));
    w->base = shared ? w->base : w->plain;
    TRY(bounce_zero(&self->copier, w->base, bytes));
    region->base = (void *)(uintptr_t)w->base;
    if (shared)
        return compare_addresses(self, w);
    TRY(core->allgather(self->view, NULL, NULL, 0));
    return mirror_open(self, region, &w->mirror);
}

static ferry_status expose(device *self, window *w, ferry_region *region)
{
    w->base = (uintptr_t)region->base;
    TRY(core->vote(self->view, exposure_check(w->base, w->bytes)));
    if (self->view->direct) {
        if (exposure_open(&w->exposed, &self->all, w->base, w->bytes, w->parts) == FERRY_OK)
            return compare_addresses(self, w);
        char reason[400];
        (void)snprintf(reason, sizeof reason, "%s", ferry_last_error());
        exposure_close(&w->exposed);
        TRY(core->allgather(self->view, NULL, NULL, 0)); /* fails if it was the world that failed */
        (void)core->error(FERRY_DECLINED, "%s", reason);
        warn(self, "the ranks cannot share a window's memory, so it will be slower");
    }
    return mirror_open(self, region, &w->mirror);
}

static ferry_status begin(device *self)
{
    call_turn turn;
    TRY(order_begin(&self->order, self->view->stream, "making of a window", &turn));
    /* Allocating may wait for running kernels. Once all ranks are here, all of those can end. */
    return core->allgather(self->view, NULL, NULL, 0);
}

static ferry_status make(ferry_region *region,
                         ferry_status (*fill_in)(device *, window *, ferry_region *))
{
    device *const self = device_of(region->view);
    WITHIN(self->context);
    TRY(begin(self));
    window *const w = calloc(1, sizeof *w);
    if (!w)
        return core->error(FERRY_ERR_RESOURCE, "out of memory for a window");
    w->bytes = region->bytes;
    const ferry_status status = fill_in(self, w, region);
    if (status != FERRY_OK) {
        multicast_unbind(self->group, &w->memory);
        release(w);
        return status;
    }
    w->next = self->windows;
    self->windows = region->state = w;
    return FERRY_OK;
}

ferry_status windows_create(ferry_region *region)
{
    return make(region, allocate);
}

ferry_status windows_attach(ferry_region *region)
{
    return make(region, expose);
}

void windows_free(ferry_region *region, bool failed)
{
    device *const self = device_of(region->view);
    window *const w = region->state;
    accesses_forget(&w->noted);
    if (failed) /* with no fence, kernels may be using it: it goes with the communicator */
        return;
    (void)ferry_window_free(w->mirror);
    window **link = &self->windows;
    while (*link != w)
        link = &(*link)->next;
    *link = w->next;
    WITHIN(self->context);
    multicast_unbind(self->group, &w->memory); /* the fence has ended every rank's kernels */
    release(w);
    /* Freeing waits for the context's kernels, so no rank in it may launch one before all are done.
     * Nor may the program free memory that a peer still has open. */
    (void)ferry_barrier(self->view->host);
}

void windows_release_all(device *self)
{
    while (self->windows) {
        window *const w = self->windows;
        self->windows = w->next;
        release(w);
    }
}

bool windows_locate(const device *self, const void *buffer, size_t bytes, kernel_buffer *found)
{
    for (const window *w = self->windows; w; w = w->next) {
        const uint64_t offset = (uintptr_t)buffer - w->base;
        if (w->mirror || offset >= w->bytes || bytes > w->bytes - offset)
            continue;
        *found =
            (kernel_buffer){.local = w->base + offset,
                            .multicast = w->memory.multicast ? w->memory.multicast + offset : 0,
                            .stride = w->memory.stride};
        for (int rank = 0; rank < self->view->size; rank++)
            found->seen_by[rank] = w->seen_by[rank] + offset;
        return true;
    }
    return false;
}

/* It counts as done at once: the program leaves the buffer alone until the fence, which waits. */
static ferry_status note_access(const ferry_access *access, bool puts)
{
    device *const self = device_of(access->task.view);
    window *const w = access->region->state;
    WITHIN(self->context);
    call_turn turn;
    TRY(device_check_alarm(self));
    TRY(order_begin(&self->order, self->view->stream, puts ? "put" : "get", &turn));
    return accesses_note(&w->noted, access, puts, w->mirror != NULL);
}

ferry_status windows_put(ferry_access *access)
{
    return note_access(access, true);
}

ferry_status windows_get(ferry_access *access)
{
    return note_access(access, false);
}

static ferry_status run_accesses(staged *flush, ferry_comm *host)
{
    (void)host;
    const ferry_region *const region = ((const ferry_access *)flush->task)->region;
    window *const w = region->state;
    const ferry_status status =
        w->noted ? accesses_run(w->noted, device_of(region->view), w->parts) : FERRY_OK;
    accesses_forget(&w->noted);
    return status;
}

ferry_status windows_flush(ferry_access *access)
{
    device *const self = device_of(access->task.view);
    window *const w = access->region->state;
    if (!w->mirror)
        return staging_submit(self, &(staged){.task = &access->task, .start = run_accesses},
                              "fence");
    WITHIN(self->context);
    TRY(mirror_exchange(w->mirror, w->noted, self, access->region));
    accesses_forget(&w->noted);
    return FERRY_OK;
}
