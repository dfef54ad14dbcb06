/* Windows: memory on every rank that the others access. */
#ifndef RMA_WINDOW_H
#define RMA_WINDOW_H

#include "comm/region.h"
#include "rma/atomics.h"
#include "rma/backlog.h"
#include "rma/ranges.h"

typedef enum { WINDOW_EQUAL, WINDOW_ALLOCATED, WINDOW_EXPOSED, WINDOW_DYNAMIC } window_flavor;

/* One rank's part, as this rank reaches it. */
typedef struct {
    size_t bytes;
    /* This rank's own part and those that it shares can be loaded and stored, from `base` on. */
    bool is_mapped;
    uintptr_t base;
    region *through; /* whose plugin takes puts and gets, or NULL */
    int rank_there;  /* in that region's communicator */
    backlog unfinished;
    struct batch *filling; /* see origin.c */
    size_t batches;        /* those that it has yet to answer */
} window_target;

struct ferry_window {
    resource in_world;
    ferry_comm *comm;
    window_flavor flavor;
    /* The plugin that gave `memory` reaches all ranks, or, where the window is routed by peer,
     * those of this host. */
    region memory;
    region remote; /* the same memory, as the transport has attached it */
    shared_parts shared;
    region *atomics_through; /* whose plugin has all integers of 4 and 8 bytes, or NULL */
    range_set attached;

    /* What no plugin carries goes as messages, unless these are NULL. */
    struct origin *origin;
    struct server *server;
    int number; /* in their tags: equal on all ranks, and unique in the communicator */

    ferry_request *spare; /* for the next access that a plugin takes, or NULL */
    bool all_mapped;      /* so every access has ended at once, and no plugin needs a flush */
    bool is_flushing;     /* a plugin is */
    unsigned flushes;
    window_target targets[];
};

static inline char *window_place(const window_target *target, size_t offset)
{
    return (char *)(target->base + offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* As in ferry.h, with the world entered. Their errors are those of fail_world_on_error(). */
ferry_status window_create(ferry_comm *comm, window_flavor flavor, void *base, size_t bytes,
                           ferry_window **created);
/* It is freed whatever this returns, in a failed world too, unless a device refuses the fence. */
ferry_status window_free(ferry_window *self);

#endif
