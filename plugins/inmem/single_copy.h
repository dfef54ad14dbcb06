/* A single copy reads or writes the buffer of a peer: by pointer where that is in this process, in
 * a window or in its heap, and else through the kernel (cross-memory attach). */
#ifndef INMEM_SINGLE_COPY_H
#define INMEM_SINGLE_COPY_H

#include "inmem.h"

/* Bytes in a peer's process. */
typedef struct {
    int peer;
    uintptr_t address;
    size_t bytes;
    bool nontemporal; /* a copy by pointer writes past the cache */
} remote;

/* How a peer gets at a buffer, from worst to best. */
typedef enum { NO_ACCESS, BY_KERNEL, BY_POINTER, ACCESS_METHODS } access_method;

/* The routes that long data may take then. */
route_set single_copy_routes(const inmem *self, access_method how);

/* Collective: finds out whether the kernel allows it, and sets the instance's `single_copy`. */
ferry_status single_copy_open(inmem *self, ferry_view *view);

/* Where the bytes are in this process, or NULL. Touch them only under a claim. */
void *single_copy_pointer(const inmem *self, remote theirs);

static inline access_method single_copy_method(const inmem *self, remote theirs)
{
    if (single_copy_pointer(self, theirs))
        return BY_POINTER;
    return self->single_copy ? BY_KERNEL : NO_ACCESS;
}

/* How all ranks of the view can reach these bytes of this rank's, but no better than `at_best`. */
access_method single_copy_offer(const inmem *self, const ferry_view *view, const void *buffer,
                                size_t bytes, access_method at_best);

/* The most that one claim covers, and so a failed rank waits for or copies. */
#define CLAIM_BYTES (1024 * KIB)

/* Any other claim is the address, in its owner's process, from which the holder writes by pointer.
 */
enum { NO_CLAIM, KERNEL_CLAIM, READING_CLAIM };

static inline void claim_release(const inmem *self)
{
    atomic_store_explicit(&self->own->claim, NO_CLAIM, memory_order_release);
}

/* Those that return false have done nothing, or not all, and the world is failing. */
static inline bool claim_take(const inmem *self, uintptr_t claim)
{
    atomic_store(&self->own->claim, claim);
    if (!(atomic_load(&self->shared->events) & EVENT_FAILING))
        return true;
    claim_release(self);
    return false;
}

/* The same for a put or a get. A fence would wait for the last put's cache misses, so a rank that
 * has windows makes all its peers run one when it fails. */
static inline bool claim_take_for_window(const inmem *self, uintptr_t claim)
{
    atomic_store_explicit(&self->own->claim, claim, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (!world_is_failing(self))
        return true;
    claim_release(self);
    return false;
}

/* It makes its own claims. `pointer` is where the peer's bytes are in this process. */
static inline bool copy_by_pointer(const inmem *self, char *local, char *pointer, remote theirs,
                                   bool writing)
{
    char *const to = writing ? pointer : local;
    const char *const from = writing ? local : pointer;
    for (size_t done = 0; done < theirs.bytes; done += CLAIM_BYTES) {
        if (!claim_take(self, writing ? theirs.address + done : READING_CLAIM))
            return false;
        copy_as(theirs.nontemporal, to + done, from + done,
                smaller(CLAIM_BYTES, theirs.bytes - done));
        claim_release(self);
    }
    return true;
}

/* These make their own claims too. COPY_REFUSED says that the kernel no longer allows the copy, so
 * the caller stages it. Up to CLAIM_BYTES, a refused copy has changed nothing. */
#define COPY_REFUSED FERRY_DECLINED
#define WORLD_FAILING FERRY_ERR_ABORTED
ferry_status single_copy_read(inmem *self, void *to, remote from);
ferry_status single_copy_write(inmem *self, remote to, const void *from);

/* After the failure has been announced: returns once no peer can touch this rank's buffers. */
void claims_revoke(const inmem *self);

/* ---- Other processes: process.c ---- */

/* As process_vm_writev() or process_vm_readv(). Returns the bytes, or the errno negated. */
ssize_t process_copy(pid_t pid, struct iovec mine, const struct iovec *theirs, bool writing);

/* Whether none of its threads can be inside a system call. In doubt, false. */
bool process_is_stopped(pid_t pid);

#endif
