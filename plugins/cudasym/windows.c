/* Makes, finds and frees windows, and has their fences run the puts and gets. */
#include "windows.h"
#include "staging.h"

#include <stdlib.h>

/* A place is a window's number above an offset of this many bits. */
enum { OFFSET_BITS = 42 };

typedef struct window {
    struct window *next;
    uint64_t number; /* the same on all ranks */
    symmetric memory;
    CUdeviceptr plain; /* in place of that, with a mirror */
    ferry_window *mirror;
    noted_access *noted;
} window;

static void release(window *w)
{
    symmetric_free(&w->memory);
    if (w->plain)
        (void)driver.cuMemFree(w->plain);
    free(w);
}

static ferry_status allocate_symmetric(device *self, window *w, size_t bytes)
{
    TRY(symmetric_create(&w->memory, &self->all, bytes, self->model.multicast));
    /* A switch has only so many groups. Without one, multicast kernels go through scratch. */
    if (self->model.multicast && symmetric_add_multicast(&w->memory, &self->all) != FERRY_OK &&
        self->view->rank == 0)
        core->log(self->view->instance, FERRY_LOG_WARNING,
                  "a window has no multicast address, and will be slower: %s", ferry_last_error());
    return FERRY_OK;
}

static ferry_status fill_in(device *self, window *w, ferry_region *region)
{
    ferry_view *const view = self->view;
    const size_t bytes = region->bytes > 0 ? region->bytes : 1;
    call_turn turn;
    TRY(order_begin(&self->order, view->stream, "making of a window", &turn));
    if (bytes >> OFFSET_BITS)
        return core->error(FERRY_ERR_RESOURCE, "no GPU has %zu bytes for a window", bytes);
    /* Allocating may wait for running kernels. Once all ranks are here, all of those can end. */
    TRY(core->allgather(view, NULL, NULL, 0));
    TRY(self->shares_windows ? allocate_symmetric(self, w, bytes)
                             : CUDA(cuMemAlloc, &w->plain, bytes));
    const CUdeviceptr base = self->shares_windows ? w->memory.own : w->plain;
    TRY(bounce_zero(&self->copier, base, bytes));
    region->base = (void *)(uintptr_t)base;
    TRY(core->allgather(view, NULL, NULL, 0));
    return self->shares_windows ? FERRY_OK : mirror_open(self, region, &w->mirror);
}

ferry_status windows_create(ferry_region *region)
{
    device *const self = device_of(region->view);
    const uint64_t number = self->windows_made++;
    window *const w = calloc(1, sizeof *w);
    if (!w)
        return core->error(FERRY_ERR_RESOURCE, "out of memory for a window");
    WITHIN(self->context);
    const ferry_status status = fill_in(self, w, region);
    if (status != FERRY_OK) {
        release(w);
        return status;
    }
    if (number == 0 && self->view->rank == 0 && self->view->direct && !self->shares_windows)
        core->log(self->view->instance, FERRY_LOG_WARNING,
                  "with `timeout` set the GPUs share no windows: kernels copy through scratch, and "
                  "puts and gets go through the host; for speed, set only cudasym.timeout");
    w->number = number;
    w->next = self->windows;
    self->windows = region->state = w;
    return FERRY_OK;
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
    release(w);
    /* Freeing waits for the context's kernels, so no rank in it may launch one before all are done.
     */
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
        const uint64_t offset = (uintptr_t)buffer - w->memory.own;
        if (offset < w->memory.stride && bytes <= w->memory.stride - offset) {
            const symmetric_address at = symmetric_at(&w->memory, offset);
            *found =
                (kernel_buffer){.local = at.local, .multicast = at.multicast, .stride = at.stride};
            for (int rank = 0; rank < w->memory.ranks; rank++)
                found->seen_by[rank] = w->memory.seen_by[rank] + offset;
            return true;
        }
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
    return accesses_note(&w->noted, access, puts);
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
        w->noted ? accesses_run(w->noted, device_of(region->view), &w->memory) : FERRY_OK;
    accesses_forget(&w->noted);
    return status;
}

ferry_status windows_flush(ferry_access *access)
{
    device *const self = device_of(access->task.view);
    window *const w = access->region->state;
    if (self->shares_windows)
        return staging_submit(self, &(staged){.task = &access->task, .start = run_accesses},
                              "fence");
    WITHIN(self->context);
    TRY(mirror_exchange(w->mirror, w->noted, self, access->region));
    accesses_forget(&w->noted);
    return FERRY_OK;
}
