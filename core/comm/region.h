/* The memory of a window or a plan: zeroed, aligned and registered. */
#ifndef COMM_REGION_H
#define COMM_REGION_H

#include "runtime/request.h"

enum { REGION_ALIGNMENT = 64 };

/* It starts as zeros, and must not move. */
typedef struct {
    ferry_region face;
    binding *by; /* the plugin that gave it, or NULL */
    void *heap;  /* what it lies in otherwise, unless it is mapped */
    bool mapped;
    bool registered;
    uint64_t identity; /* set by its owner: the sequence number of its creation, on all ranks */
    /* Set by its owner where the ranks' sizes differ: the largest, and their sum on this host. */
    size_t largest, host_bytes;
} region;

/* Collective: from the first plugin that all ranks get it from, or else, on the host, from the
 * heap. After an error, as after success, region_free() is due. */
ferry_status region_share(region *self, ferry_comm *comm, size_t bytes);
/* Local: a shared mapping of this rank's own, as window_attach() may need. */
ferry_status region_map(region *self, ferry_comm *comm, size_t bytes);
/* Collective: opens `memory` to the transport's puts and gets. If that declines, self->by stays
 * NULL. It is freed before `memory` is. */
ferry_status region_attach(region *self, ferry_comm *comm, const region *memory);
/* Local: from the heap. */
ferry_status region_allocate(region *self, world *w, size_t bytes);

/* Waits for the slot flush_to(), or for flush() where the plugin lacks that. */
ferry_status region_flush_to(region *self, int rank);
/* The parts of a fence, which is: flush, meet, flush. */
ferry_status region_flush(region *self);
ferry_status region_meet(const region *self, ferry_comm *comm);
/* Collective over `comm`, which has all ranks that share it, once their accesses have ended. */
ferry_status region_fence(region *self, ferry_comm *comm);

/* `in_step` says that all ranks come here from a fence. Otherwise it waits for no peer. */
void region_free(region *self, world *w, bool in_step);

#endif
