/* Makes windows, which every rank maps, so that a put or a get is a plain copy. A window is one
 * segment, with a part for each rank and then a flag for each.
 *
 * A peer may be stopped in the middle of a copy when the world fails. So each rank keeps a private
 * mapping of its part, which costs only addresses, and can then put that in the shared one's place.
 * Nothing is copied or lost, even if other threads are at work in the window: a page shows the
 * shared memory until it is first written, and is this process's alone from then on. */
#include "single_copy.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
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
    inmem *inmem;
    segment *segment;
    size_t bytes, stride;
    char *spare;  /* the private mapping; NULL once it is in place, or if all ranks are threads */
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

void *window_find(const inmem *self, int peer, uintptr_t address, size_t bytes)
{
    char *found = NULL;
    for (const window *each = self->windows; each && !found; each = each->next)
        found = find_in(each, peer, address, bytes);
    return found;
}

bool window_is_shared(const inmem *self, const ferry_view *view, const void *buffer, size_t bytes)
{
    const window *each = self->windows;
    while (each && !find_in(each, self->instance->peer, (uintptr_t)buffer, bytes))
        each = each->next;
    for (int rank = 0; each && rank < view->size; rank++)
        if (!each->parts[view->peers[rank]].here)
            return false;
    return each != NULL;
}

/* Libraries that cache pinned pages hook libc's calls. They hear of the change from madvise(),
 * which loses nothing in shared memory, since the mremap() of UCX 1.13 passes on a stray address.
 */
static bool make_private(window *each, char *own)
{
    if (!each->spare)
        return true;
    if (mprotect(each->spare, each->stride, PROT_READ | PROT_WRITE) != 0)
        return false;
    (void)madvise(own, each->stride, MADV_DONTNEED);
    if (syscall(SYS_mremap, each->spare, each->stride, each->stride,
                (long)(MREMAP_MAYMOVE | MREMAP_FIXED), own) == -1)
        return false;
    each->spare = NULL;
    return true;
}

/* Writes to each page that the peer may yet change, without changing it. */
static void copy_pages(const window *each, char *own, const part *theirs, uintptr_t claim)
{
    const size_t start = claim - theirs->there - ((uintptr_t)own - (uintptr_t)theirs->here);
    if (!theirs->here || start >= each->bytes)
        return;
    const size_t end = smaller(start + CLAIM_BYTES, each->bytes);
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t offset = start / page * page; offset < end; offset += page)
        (void)__atomic_fetch_add((volatile char *)own + offset, 0, __ATOMIC_RELAXED);
}

bool window_withdraw(const inmem *self, int peer, uintptr_t claim)
{
    for (window *each = self->windows; each; each = each->next) {
        char *const own = each->parts[self->instance->peer].here;
        if (!make_private(each, own))
            return false;
        copy_pages(each, own, &each->parts[peer], claim);
    }
    return true;
}

static ferry_status map(window *made, ferry_view *view)
{
    int descriptor = -1;
    TRY(segment_share(view, (size_t)view->size * (made->stride + sizeof(atomic_bool)),
                      &made->segment, &descriptor));
    char *const spare = made->inmem->one_process
                            ? NULL
                            : mmap(NULL, made->stride, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE,
                                   descriptor, (off_t)(made->stride * (size_t)view->rank));
    const ferry_status status =
        spare == MAP_FAILED ? system_error(view->instance, SEGMENT_MAPPING) : FERRY_OK;
    made->spare = status == FERRY_OK ? spare : NULL;
    (void)close(descriptor);
    return status;
}

static void destroy(window *gone)
{
    if (gone->spare)
        (void)munmap(gone->spare, gone->stride);
    segment_release(gone->segment);
    free(gone);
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
    made->stride = stride;
    TRY(map(made, view));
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
    inmem *const self = view->instance->state;
    window *const made =
        calloc(1, sizeof *made + (size_t)view->instance->peer_count * sizeof(part));
    if (!made)
        return system_error(view->instance, "describe a window");
    made->inmem = self;
    made->bytes = region->bytes;
    uintptr_t *const addresses = calloc((size_t)view->size, sizeof *addresses);
    const ferry_status status = addresses ? lay_out(made, view, addresses)
                                          : system_error(view->instance, "describe a window");
    free(addresses);
    if (status != FERRY_OK) {
        destroy(made);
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
    inmem *const self = region->view->instance->state;
    window *const gone = region->state;
    window **link = &self->windows;
    while (*link != gone)
        link = &(*link)->next;
    *link = gone->next;
    atomic_store_explicit(gone->parts[self->instance->peer].freed, true, memory_order_release);
    destroy(gone);
}

bool copy_by_pointer(const inmem *self, char *to, const char *from, size_t bytes, bool writing,
                     bool nontemporal)
{
    for (size_t done = 0; done < bytes; done += CLAIM_BYTES) {
        if (!claim_take(self, writing ? (uintptr_t)to + done : READING_CLAIM))
            return false;
        copy_as(nontemporal, to + done, from + done, smaller(CLAIM_BYTES, bytes - done));
        claim_release(self);
    }
    return true;
}

/* In a world that is failing it stays pending, so that no fence passes it off as done. */
static inline ferry_status move(const ferry_access *access, bool puts)
{
    const window *const target = access->region->state;
    inmem *const self = target->inmem;
    char *const theirs =
        target->parts[access->region->view->peers[access->rank]].here + access->offset;
    char *const to = puts ? theirs : access->buffer;
    const char *const from = puts ? access->buffer : theirs;
    if (access->bytes > CLAIM_BYTES && access->rank != access->region->view->rank)
        return copy_by_pointer(self, to, from, access->bytes, puts,
                               access->bytes > self->cached_limit)
                   ? FERRY_OK
                   : FERRY_AGAIN;
    if (!claim_take_for_window(self, puts ? (uintptr_t)to : READING_CLAIM))
        return FERRY_AGAIN;
    memmove(to, from, access->bytes); /* within one rank they may overlap */
    claim_release(self);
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
