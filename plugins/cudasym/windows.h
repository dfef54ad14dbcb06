/* The ranks of a direct communicator map each other's windows, which are symmetric memory or the
 * program's own. Any other window has a mirror on the host. */
#ifndef CUDASYM_WINDOWS_H
#define CUDASYM_WINDOWS_H

#include "device.h"

ferry_status windows_create(ferry_region *region);
ferry_status windows_attach(ferry_region *region);
void windows_free(ferry_region *region, bool failed);
ferry_status windows_put(ferry_access *access);
ferry_status windows_get(ferry_access *access);
ferry_status windows_flush(ferry_access *access);

/* False unless the buffer lies wholly in a window that the peers map. */
bool windows_locate(const device *self, const void *buffer, size_t bytes, kernel_buffer *found);
/* Frees the memory of those that are left. */
void windows_release_all(device *self);

/* ---- Puts and gets: accesses.c ---- */

/* They wait for their window's next fence. In the stream they would be out of reach, and could land
 * in a rank that has failed since. */
typedef struct noted_access {
    struct noted_access *next;
    void *on_device;
    size_t bytes, offset;
    int rank;
    bool puts;
    char on_host[]; /* room for the data, where the window has a mirror */
} noted_access;

ferry_status accesses_note(noted_access **list, const ferry_access *access, bool puts,
                           bool mirrored);
void accesses_forget(noted_access **list);

/* Copies from GPU to GPU, and is done when it returns. A rank that has gone fails the world. */
ferry_status accesses_run(const noted_access *list, device *owner, const CUdeviceptr *parts);

/* ---- mirror.c ---- */

/* A mirror is a window on the host, through which each fence carries the puts and gets. */

/* Both are collective, and block. The mirror is freed like any window. */
ferry_status mirror_open(device *owner, const ferry_region *region, ferry_window **mirror);
ferry_status mirror_exchange(ferry_window *mirror, noted_access *noted, device *owner,
                             const ferry_region *region);

#endif
