/* Windows: one segment, with a part for each rank and then a flag for each. */
#include "window.h"

#include "reach.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    char *here;      /* NULL for a peer that has no part */
    uintptr_t there; /* the same bytes in the peer's own process */
    /* Shared, and set by the peer (release) before `there` can come to mean other memory. That may
     * be while this rank still has the window. */
    atomic_bool *freed;
} part;

typedef struct window {
    struct window *next;
    hub *hub;
    segment *segment;
    size_t bytes;
    part parts[]; /* one for each peer of the instance */
} window;

static char *find_in(const window *each, int peer, uintptr_t address, size_t bytes)
{
    const part *const theirs = &each->parts[peer];
    const uintptr_t offset = address - theirs->there;
    return theirs->here && offset <= each->bytes && bytes <= each->bytes - offset &&
                   !atomic_load_explicit(theirs->freed, memory_order_acquire)
               ? theirs->here + offset
               : NULL;
}

void *window_find(const hub *self, int peer, uintptr_t address, size_t bytes)
{
    char *found = NULL;
    for (const window *each = self->windows; each && !found; each = each->next)
        found = find_in(each, peer, address, bytes);
    return found;
}

bool window_is_shared(const hub *self, const ferry_view *view, const void *buffer, size_t bytes)
{
    const window *each = self->windows;
    while (each && !find_in(each, self->instance->peer, (uintptr_t)buffer, bytes))
        each = each->next;
    for (int rank = 0; each && rank < view->size; rank++)
        if (!each->parts[view->peers[rank]].here)
            return false;
    return each != NULL;
}

static ferry_status lay_out(window *made, ferry_view *view, uintptr_t *addresses)
{
    const ferry_services *const core = view->instance->core;
    const size_t stride = round_up(larger(made->bytes, 1), (size_t)sysconf(_SC_PAGESIZE));
    if (made->bytes > PTRDIFF_MAX / 2 / (size_t)view->size)
        return core->error(FERRY_ERR_RESOURCE,
                           "%d parts of %zu bytes are more than memory can hold", view->size,
                           made->bytes);
    const size_t size = (size_t)view->size;
    TRY(segment_share(view, size * (stride + sizeof(atomic_bool)), false, &made->segment));
    atomic_bool *const freed = (atomic_bool *)(made->segment->base + size * stride);

    const uintptr_t mine = (uintptr_t)made->segment->base + stride * (size_t)view->rank;
    TRY(core->allgather(view, &mine, addresses, sizeof mine));
    for (int rank = 0; rank < view->size; rank++)
        made->parts[view->peers[rank]] = (part){.here = made->segment->base + stride * (size_t)rank,
                                                .there = addresses[rank],
                                                .freed = &freed[rank]};
    return FERRY_OK;
}

ferry_status inmem_window_create(ferry_region *region)
{
    ferry_view *const view = region->view;
    hub *const self = view->instance->state;
    if (!self->gives_windows)
        return self->core->error(FERRY_DECLINED,
                                 "a process that is stopped in a put could outlast `timeout`");
    window *const made =
        calloc(1, sizeof *made + (size_t)view->instance->peer_count * sizeof(part));
    if (!made)
        return refused(view->instance, "describe a window");
    made->hub = self;
    made->bytes = region->bytes;
    uintptr_t *const addresses = calloc((size_t)view->size, sizeof *addresses);
    const ferry_status status =
        addresses ? lay_out(made, view, addresses) : refused(view->instance, "describe a window");
    free(addresses);
    if (status != FERRY_OK) {
        segment_release(made->segment);
        free(made);
        return status;
    }
    made->next = self->windows;
    self->windows = made;
    region->state = made;
    region->base = made->parts[view->instance->peer].here;
    return FERRY_OK;
}

void inmem_window_free(ferry_region *region, bool failed)
{
    (void)failed; /* the peers keep their own mappings */
    hub *const self = region->view->instance->state;
    window *const gone = region->state;
    window **link = &self->windows;
    while (*link != gone)
        link = &(*link)->next;
    *link = gone->next;
    atomic_store_explicit(gone->parts[self->instance->peer].freed, true, memory_order_release);
    segment_release(gone->segment);
    free(gone);
}

/* In a world that is failing it stays pending, so that no fence passes it off as done. */
static inline ferry_status move(const ferry_access *access, bool puts)
{
    const window *const target = access->region->state;
    hub *const self = target->hub;
    char *const theirs =
        target->parts[access->region->view->peers[access->rank]].here + access->offset;
    if (!reach_claim_window(self))
        return FERRY_AGAIN;
    memmove(puts ? theirs : access->buffer, puts ? access->buffer : theirs, access->bytes);
    reach_release(self);
    return FERRY_OK;
}

ferry_status inmem_put(ferry_access *access)
{
    return move(access, true);
}

ferry_status inmem_get(ferry_access *access)
{
    return move(access, false);
}

/* The fence's barrier is all the ordering that plain stores need. */
ferry_status inmem_flush(ferry_access *access)
{
    (void)access;
    return FERRY_OK;
}
