/* Reads and writes the buffers of peers, so that data is copied once: by pointer where the buffer
 * is in this process or in a window, and else through the kernel. */
#ifndef INMEM_REACH_H
#define INMEM_REACH_H

#include "hub.h"

/* Bytes in a peer's process. */
typedef struct {
    int peer;
    uintptr_t address;
    size_t bytes;
    bool streamed; /* a copy by pointer writes past the cache */
} remote;

/* How a peer gets at a buffer, from worst to best. */
typedef enum { OUT_OF_REACH, BY_KERNEL, BY_POINTER, REACHES } reach;

/* The routes that long data may take then. */
route_set reach_routes(const hub *self, reach how);

/* Collective: finds out whether the kernel allows it, and sets the hub's `single_copy`. */
ferry_status reach_open(hub *self, ferry_view *view);

/* Where the bytes are in this process, or NULL. Touch them only under a claim. */
void *reach_pointer(const hub *self, remote theirs);

static inline reach reach_of(const hub *self, remote theirs)
{
    if (reach_pointer(self, theirs))
        return BY_POINTER;
    return self->single_copy ? BY_KERNEL : OUT_OF_REACH;
}

/* How all ranks of the view can reach these bytes of this rank's, but no better than `at_best`. */
reach reach_offer(const hub *self, const ferry_view *view, const void *buffer, size_t bytes,
                  reach at_best);

/* The most that one claim covers, and so a failed rank waits for or copies. */
#define CLAIM_BYTES (1024 * KIB)

/* Any other claim is the address from which its holder writes by pointer. */
enum { NO_CLAIM, KERNEL_CLAIM, READING_CLAIM };

static inline void reach_release(const hub *self)
{
    atomic_store_explicit(&self->own->claim, NO_CLAIM, memory_order_release);
}

/* Those that return false have done nothing, or not all, and the world is failing. */
bool reach_claim(const hub *self, uintptr_t claim);

/* The same for a put or a get. A fence would wait for the last put's cache misses, so a rank that
 * has windows makes all its peers run one when it fails. */
static inline bool reach_claim_window(const hub *self, uintptr_t claim)
{
    atomic_store_explicit(&self->own->claim, claim, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (!hub_is_failing(self))
        return true;
    reach_release(self);
    return false;
}

/* These make their own claims. `writing` says that `to` is the peer's, and else `from` is. */
bool reach_copy(const hub *self, char *to, const char *from, size_t bytes, bool writing,
                bool streamed);
bool reach_read(hub *self, void *to, remote from);
bool reach_write(hub *self, remote to, const void *from);

/* After the failure has been announced: returns once no peer can touch this rank's buffers. */
void reach_take_back(const hub *self);

#endif
