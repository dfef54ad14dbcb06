/* Reads and writes the buffers of peers, under claims.
 *
 * A rank sets its `claim` and then looks for a failure; a failed rank sets the failure and then
 * looks at the claims. Both are sequentially consistent, so either the chunk is never touched or
 * the failed rank waits for it.
 *
 * A peer could be stopped while it holds a claim. So the kernel is told which bytes to copy through
 * the shared `claimed`, where a failed rank can set their number to 0: a peer that is stopped is
 * not inside the system call, and copies nothing when it goes on. A copy by pointer cannot be
 * revoked. But another process reaches only windows and heaps that way, which a failed rank can
 * withdraw: see withdrawal.c. A thread of its own process is never stopped alone, and is waited
 * for. */
#include "single_copy.h"

#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Nanoseconds, after which a peer that holds a claim is taken to be stopped. */
#define CLAIM_PATIENCE INT64_C(50000000)

static void *as_pointer(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): it came from another rank */
}

void *single_copy_pointer(const inmem *self, remote theirs)
{
    if (self->peers[theirs.peer].same_process && self->single_copy)
        return as_pointer(theirs.address);
    void *const found = heap_find(self, theirs.peer, theirs.address, theirs.bytes);
    return found ? found : window_find(self, theirs.peer, theirs.address, theirs.bytes);
}

access_method single_copy_offer(const inmem *self, const ferry_view *view, const void *buffer,
                                size_t bytes, access_method at_best)
{
    if (at_best == NO_ACCESS || bytes == 0 || (self->single_copy && self->one_process) ||
        heap_find(self, self->instance->peer, (uintptr_t)buffer, bytes) ||
        window_is_shared(self, view, buffer, bytes))
        return at_best;
    return self->single_copy ? BY_KERNEL : NO_ACCESS;
}

/* Where ranks share cores, a staged call's time includes other ranks' turns, so the kernel's copy
 * would seem faster. But it takes more of the processor, which is what the job is short of. */
route_set single_copy_routes(const inmem *self, access_method how)
{
    const route_set staged = ONLY(STAGED) | (HAS_NONTEMPORAL ? ONLY(STAGED | NONTEMPORAL) : 0);
    if (self->cores_shared && self->autotuned && how == BY_KERNEL)
        return staged;
    if (how == BY_POINTER)
        return ONLY(DIRECT) | (HAS_NONTEMPORAL ? ONLY(DIRECT | NONTEMPORAL) : 0) |
               (self->autotuned ? staged & ~ONLY(STAGED) : 0);
    return how == NO_ACCESS ? staged : ONLY(DIRECT) | (self->autotuned ? staged : 0);
}

static ssize_t kernel_copy(const inmem *self, int peer, void *local, size_t bytes, bool writing)
{
    return process_copy(self->peers[peer].pid, (struct iovec){local, bytes}, &self->own->claimed,
                        writing);
}

static ferry_status give_up(inmem *self, int cause)
{
    char meaning[128];
    self->single_copy = false;
    self->core->log(self->instance, FERRY_LOG_INFO,
                    "the kernel denies copies between processes (%s), so data is staged",
                    strerror_r(cause, meaning, sizeof meaning));
    return COPY_REFUSED;
}

static void report(inmem *self, remote theirs, int cause)
{
    char meaning[128];
    const int *const ranks = self->instance->world_ranks;
    if (cause == ESRCH && !atomic_load(&mailbox_of(self, theirs.peer)->left))
        liveness_lose(self, theirs.peer);
    else if (cause == ESRCH)
        inmem_fail(self, FERRY_ERR_PEER_LOST, theirs.peer,
                   "rank %d ended before its last message had been copied", ranks[theirs.peer]);
    else
        inmem_fail(self, FERRY_ERR_TRANSPORT, theirs.peer,
                   "rank %d cannot copy between its buffer and that of rank %d: %s; if both are "
                   "valid, set inmem.single_copy = off",
                   ranks[self->instance->peer], ranks[theirs.peer],
                   strerror_r(cause, meaning, sizeof meaning));
}

static ferry_status copy_by_kernel(inmem *self, char *local, remote theirs, bool writing)
{
    if (!self->single_copy)
        return COPY_REFUSED;
    self->own->claimed = (struct iovec){as_pointer(theirs.address), theirs.bytes};
    if (!claim_take(self, KERNEL_CLAIM))
        return WORLD_FAILING;
    const ssize_t copied = kernel_copy(self, theirs.peer, local, theirs.bytes, writing);
    claim_release(self);
    if (copied == (ssize_t)theirs.bytes)
        return FERRY_OK;
    if (atomic_load(&self->shared->events) & EVENT_FAILING)
        return WORLD_FAILING;
    /* A seccomp filter may give any errno. These two mean a dead peer and a bad buffer. */
    const int cause = copied < 0 ? (int)-copied : EFAULT;
    if (self->autotuned && cause != ESRCH && cause != EFAULT)
        return give_up(self, cause);
    report(self, theirs, cause);
    return WORLD_FAILING;
}

static ferry_status copy(inmem *self, char *local, remote theirs, bool writing)
{
    char *const pointer = single_copy_pointer(self, theirs);
    if (pointer)
        return copy_by_pointer(self, local, pointer, theirs, writing) ? FERRY_OK : WORLD_FAILING;
    for (size_t done = 0; done < theirs.bytes; done += CLAIM_BYTES) {
        const remote piece = {.peer = theirs.peer,
                              .address = theirs.address + done,
                              .bytes = smaller(CLAIM_BYTES, theirs.bytes - done)};
        TRY(copy_by_kernel(self, local + done, piece, writing));
    }
    return FERRY_OK;
}

ferry_status single_copy_read(inmem *self, void *to, remote from)
{
    return copy(self, to, from, false);
}

ferry_status single_copy_write(inmem *self, remote to, const void *from)
{
    return copy(self, (char *)from, to, true);
}

/* Reads a word whose value is known, and writes it back. Returns 0 or the errno. */
static int try_kernel(const inmem *self, int peer)
{
    const mailbox *const theirs = mailbox_of(self, peer);
    uint64_t word = 0;
    self->own->claimed = (struct iovec){
        as_pointer((uintptr_t)theirs->self + offsetof(mailbox, process)), sizeof word};
    ssize_t copied = kernel_copy(self, peer, &word, sizeof word, false);
    if (copied >= 0)
        copied =
            word == theirs->process ? kernel_copy(self, peer, &word, sizeof word, true) : -ESRCH;
    return copied < 0 ? (int)-copied : 0;
}

/* Valgrind cannot see a peer write, and would report what arrived that way as uninitialized. */
static bool is_under_memcheck(void)
{
    const char *const preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "vgpreload_memcheck");
}

ferry_status single_copy_open(inmem *self, ferry_view *view)
{
    const int64_t setting = self->instance->settings[SETTING_SINGLE_COPY].number;
    if (setting == SINGLE_COPY_OFF)
        return FERRY_OK;
    int cause = 0;
    for (int peer = 0; peer < view->size && cause == 0; peer++)
        if (!self->peers[peer].same_process)
            cause = try_kernel(self, peer);
    char meaning[128];
    ferry_status mine = FERRY_OK;
    if (cause != 0 && setting == SINGLE_COPY_ON)
        mine = self->core->error(FERRY_ERR_CONFIG,
                                 "inmem.single_copy is on, but the kernel denies copies between "
                                 "processes (%s): allow process_vm_readv, or set it to auto",
                                 strerror_r(cause, meaning, sizeof meaning));
    else if (cause != 0)
        mine = give_up(self, cause);
    else if (setting == SINGLE_COPY_AUTO && is_under_memcheck())
        mine = COPY_REFUSED;
    const ferry_status all = self->core->vote(view, mine);
    self->single_copy = all == FERRY_OK;
    self->autotuned = self->single_copy && setting == SINGLE_COPY_AUTO;
    return all == COPY_REFUSED ? FERRY_OK : all;
}

/* A peer that is just copying needs less time than it takes to withdraw the windows. */
static bool may_touch(const inmem *self, int peer, bool is_overdue)
{
    mailbox *const theirs = mailbox_of(self, peer);
    const uintptr_t claim = atomic_load(&theirs->claim);
    if (claim == NO_CLAIM || !liveness_is_alive(self, peer))
        return false;
    if (self->peers[peer].same_process)
        return true;
    if (claim != KERNEL_CLAIM)
        return !is_overdue || !exposures_withdraw(self, claim);
    __atomic_store_n(&theirs->claimed.iov_len, 0, __ATOMIC_SEQ_CST);
    return !process_is_stopped(self->peers[peer].pid);
}

static void nap(long nanoseconds)
{
    struct timespec left = {.tv_nsec = nanoseconds};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static void await_claim(const inmem *self, int peer, int64_t due)
{
    enum { NAP = 200000, NAPS_IN_SILENCE = 5000 };
    for (uint64_t naps = 0; may_touch(self, peer, self->core->now() > due); naps++) {
        if (naps == NAPS_IN_SILENCE)
            self->core->log(self->instance, FERRY_LOG_WARNING,
                            "the world has failed, but rank %d (pid %d) is stopped or slow in the "
                            "middle of a copy; this call returns once it goes on or ends",
                            self->instance->world_ranks[peer],
                            self->peers[peer].same_process ? getpid() : self->peers[peer].pid);
        nap(NAP);
    }
}

void claims_revoke(const inmem *self)
{
    /* The fence that claim_take_for_window() leaves out, or else the time that makes up for it. */
    if (self->windows && syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0)
        nap(STORES_ARRIVE);
    const int64_t due = self->core->now() + CLAIM_PATIENCE;
    for (int peer = 0; peer < self->instance->peer_count; peer++)
        if (peer != self->instance->peer)
            await_claim(self, peer, due);
}
