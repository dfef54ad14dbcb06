/* Windows: memory on every rank that the others put to and get from. */
#ifndef RMA_WINDOW_H
#define RMA_WINDOW_H

#include "comm/region.h"
#include "comm/request_set.h"

struct ferry_window {
    resource in_world;
    ferry_comm *comm;
    /* A rank is reached through the first of these that can. `memory` reaches all ranks, or, where
     * the window is routed by peer, those of this host; or none, if no plugin gave it. */
    region memory;
    region remote; /* the same memory, as the transport between hosts has attached it */
    struct emulated_window *emulated;
    bool routed;
    request_set accesses; /* those that plugins have */
};

/* As in ferry.h, with the world entered. Their errors are those of fail_world_on_error(). */
ferry_status window_create(ferry_comm *comm, size_t bytes, ferry_window **created);
ferry_status window_start(ferry_window *self, const window_access *access);
ferry_status window_fence(ferry_window *self);
/* It is freed whatever this returns, in a failed world too, unless a device refuses the fence. */
ferry_status window_free(ferry_window *self);

#endif
