/* Makes windows, which every rank maps, so that a put or a get is a plain copy. A window is one
 * segment, with a part for each rank and then a trailer for each. */
#include "single_copy.h"
#include "store_tuner.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#define SHORT_BYTES_MAX (4 * KIB)

typedef struct {
    alignas(APART) char locks[FERRY_PART_LOCK_BYTES]; /* the core's */
    /* Set by the part's owner (release) before `there` can come to mean other memory. That may be
     * while other ranks still have the window. */
    atomic_bool freed;
} trailer;

typedef struct {
    uintptr_t there; /* in the peer's own process */
    size_t bytes;
    char *here; /* the same bytes in this one; NULL for a peer that has no part */
    trailer *trailer;
    const struct window *listed; /* its window, while it is in the peer's tree */
    store_tuner stores;          /* of this rank's puts */
} part;

typedef struct window {
    inmem *inmem;
    segment *segment;
    exposure own;
    part parts[]; /* one for each peer of the instance */
} window;

/* Parts that overlap count as equal. */
static int by_address(const void *left, const void *right)
{
    const part *const a = left, *const b = right;
    return (a->there >= b->there + b->bytes) - (b->there >= a->there + a->bytes);
}

static const part *find_part(const inmem *self, int peer, uintptr_t address, size_t bytes)
{
    const part *const *const found =
        tfind(&(part){.there = address, .bytes = 1}, &self->peers[peer].window_parts, by_address);
    return found && bytes <= (*found)->there + (*found)->bytes - address &&
                   !atomic_load_explicit(&(*found)->trailer->freed, memory_order_acquire)
               ? *found
               : NULL;
}

void *window_find(const inmem *self, int peer, uintptr_t address, size_t bytes)
{
    const part *const theirs = find_part(self, peer, address, bytes);
    return theirs ? theirs->here + (address - theirs->there) : NULL;
}

bool window_is_shared(const inmem *self, const ferry_view *view, const void *buffer, size_t bytes)
{
    const part *const own = find_part(self, self->instance->peer, (uintptr_t)buffer, bytes);
    for (int rank = 0; own && rank < view->size; rank++)
        if (!own->listed->parts[view->peers[rank]].here)
            return false;
    return own != NULL;
}

static void unlist(const inmem *self, int peer, part *theirs)
{
    if (theirs->listed)
        (void)tdelete(theirs, &self->peers[peer].window_parts, by_address);
    theirs->listed = NULL;
}

/* Any part in its way is one that the peer has freed. */
static bool list(window *made, int peer)
{
    part *const theirs = &made->parts[peer];
    part **found;
    while ((found = tsearch(theirs, &made->inmem->peers[peer].window_parts, by_address)) &&
           *found != theirs)
        unlist(made->inmem, peer, *found);
    theirs->listed = found ? made : NULL;
    return found != NULL;
}

/* `offsets` has where each part begins, and then where the trailers do. */
static ferry_status map(window *made, ferry_view *view, const size_t *offsets)
{
    int descriptor = -1;
    TRY(segment_share(view, offsets[view->size] + (size_t)view->size * sizeof(trailer),
                      &made->segment, &descriptor));
    const size_t offset = offsets[view->rank];
    const ferry_status status =
        exposure_open(made->inmem, &made->own, made->segment->base + offset,
                      offsets[view->rank + 1] - offset, descriptor, (off_t)offset)
            ? FERRY_OK
            : system_error(view->instance, SEGMENT_MAPPING);
    (void)close(descriptor);
    return status;
}

static void destroy(window *gone)
{
    for (int peer = 0; peer < gone->inmem->instance->peer_count; peer++)
        unlist(gone->inmem, peer, &gone->parts[peer]);
    exposure_close(&gone->own);
    segment_release(gone->segment);
    free(gone);
}

/* `offsets` has room for one more than the ranks, and `addresses` for the ranks. */
static ferry_status lay_out(window *made, const ferry_region *region, size_t *offsets,
                            uintptr_t *addresses)
{
    ferry_view *const view = region->view;
    const ferry_services *const core = view->instance->core;
    TRY(core->allgather(view, &region->bytes, offsets + 1, sizeof *offsets));
    for (int rank = 0; rank < view->size; rank++) {
        const size_t bytes = offsets[rank + 1];
        if (bytes > PTRDIFF_MAX / 2 / (size_t)view->size)
            return core->error(FERRY_ERR_RESOURCE,
                               "%d parts of %zu bytes are more than memory can hold", view->size,
                               bytes);
        offsets[rank + 1] =
            offsets[rank] + round_up(larger(bytes, 1), (size_t)sysconf(_SC_PAGESIZE));
    }
    TRY(map(made, view, offsets));
    trailer *const trailers = (trailer *)(void *)(made->segment->base + offsets[view->size]);

    TRY(core->allgather(view, &made->own.base, addresses, sizeof *addresses));
    for (int rank = 0; rank < view->size; rank++) {
        made->parts[view->peers[rank]] = (part){.there = addresses[rank],
                                                .bytes = offsets[rank + 1] - offsets[rank],
                                                .here = made->segment->base + offsets[rank],
                                                .trailer = &trailers[rank]};
        if (!list(made, view->peers[rank]))
            return system_error(view->instance, "describe a window");
    }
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
    uintptr_t *const addresses = calloc((size_t)view->size, sizeof *addresses);
    size_t *const offsets = calloc((size_t)view->size + 1, sizeof *offsets);
    const ferry_status status = addresses && offsets
                                    ? lay_out(made, region, offsets, addresses)
                                    : system_error(view->instance, "describe a window");
    free(offsets);
    free(addresses);
    if (status != FERRY_OK) {
        destroy(made);
        return status;
    }
    self->windows++;
    region->state = made;
    region->base = made->parts[view->instance->peer].here;
    return FERRY_OK;
}

void inmem_window_free(ferry_region *region, bool failed)
{
    (void)failed; /* the peers keep their own mappings */
    inmem *const self = region->view->instance->state;
    window *const gone = region->state;
    self->windows--;
    atomic_store_explicit(&gone->parts[self->instance->peer].trailer->freed, true,
                          memory_order_release);
    destroy(gone);
}

void *inmem_window_part(const ferry_region *region, int rank, void **locks)
{
    const part *const theirs = &((const window *)region->state)->parts[region->view->peers[rank]];
    *locks = theirs->trailer->locks;
    return theirs->here;
}

/* Each part has a tuner of its own, since the owner may read what is put, or leave it alone. */
static __attribute__((noinline)) ferry_status move_long(const ferry_access *access, bool puts)
{
    window *const target = access->region->state;
    const inmem *const self = target->inmem;
    const int peer = access->region->view->peers[access->rank];
    part *const whole = &target->parts[peer];
    const size_t tuned = puts ? access->bytes : 0;
    const remote theirs = {peer, whole->there + access->offset, access->bytes,
                           stores_begin(&whole->stores, self->core, tuned) ||
                               access->bytes > self->cached_limit};
    if (!copy_by_pointer(self, access->buffer, whole->here + access->offset, theirs, puts))
        return FERRY_AGAIN;
    stores_end(&whole->stores, self->core, tuned);
    return FERRY_OK;
}

/* In a world that is failing it stays pending, so that no fence passes it off as done. */
static inline __attribute__((always_inline)) ferry_status move(const ferry_access *access,
                                                               bool puts)
{
    const bool is_own = access->rank == access->region->view->rank;
    if (access->bytes > SHORT_BYTES_MAX && !is_own)
        return move_long(access, puts);
    const window *const target = access->region->state;
    const inmem *const self = target->inmem;
    const part *const theirs = &target->parts[access->region->view->peers[access->rank]];
    char *const here = theirs->here + access->offset;
    if (!claim_take_for_window(self, puts ? theirs->there + access->offset : READING_CLAIM))
        return FERRY_AGAIN;
    void *const to = puts ? here : access->buffer, *const from = puts ? access->buffer : here;
    if (LIKELY(access->bytes <= VECTOR_COPY_MAX) || is_own) /* within one rank they may overlap */
        memmove(to, from, access->bytes);
    else
        copy_long(to, from, access->bytes);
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
