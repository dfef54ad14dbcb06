/* Reads and writes the buffers of peers, under claims.
 *
 * A rank sets its `claim` and then looks for a failure; a failed rank sets the failure and then
 * looks at the claims. Both are sequentially consistent, so either the chunk is never touched or
 * the failed rank waits for it.
 *
 * A peer could be stopped while it holds a claim. So the kernel is told which bytes to copy through
 * the shared `claimed`, where a failed rank can set their number to 0: a peer that is stopped is
 * not inside the system call, and copies nothing when it goes on. A copy by pointer cannot be
 * revoked. But another process reaches only windows that way, and those a failed rank can withdraw:
 * see window.c. A thread of its own process is never stopped alone, and is waited for. */
#include "reach.h"

#include "presence.h"
#include "stream.h"
#include "window.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The most that one claim covers, and so a failed rank waits for. */
#define CLAIM_BYTES (1024 * KIB)
/* Nanoseconds, after which a peer that holds one is taken to be stopped. */
#define CLAIM_PATIENCE INT64_C(50000000)

bool reach_claim(const hub *self, uint64_t claim)
{
    atomic_store(&self->own->claim, claim);
    if (!(atomic_load(&self->shared->news) & NEWS_FAILING))
        return true;
    reach_release(self);
    return false;
}

static void *as_pointer(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): it came from another rank */
}

void *reach_pointer(const hub *self, remote theirs)
{
    if (self->peers[theirs.peer].same_process && self->single_copy)
        return as_pointer(theirs.address);
    return window_find(self, theirs.peer, theirs.address, theirs.bytes);
}

reach reach_offer(const hub *self, const ferry_view *view, const void *buffer, size_t bytes,
                  reach at_best)
{
    if (at_best == OUT_OF_REACH || bytes == 0 || (self->single_copy && self->one_process) ||
        window_is_shared(self, view, buffer, bytes))
        return at_best;
    return self->single_copy ? BY_KERNEL : OUT_OF_REACH;
}

route_set reach_routes(const hub *self, reach how)
{
    const route_set staged = ONLY(STAGED) | (CAN_STREAM ? ONLY(STAGED | STREAMED) : 0);
    if (how == BY_POINTER)
        return ONLY(DIRECT) | (CAN_STREAM ? ONLY(DIRECT | STREAMED) : 0);
    return how == OUT_OF_REACH ? staged : ONLY(DIRECT) | (self->paced ? staged : 0);
}

static ssize_t kernel_copy(const hub *self, int peer, void *local, size_t bytes, bool writing)
{
    const struct iovec mine = {.iov_base = local, .iov_len = bytes};
    return (writing ? process_vm_writev : process_vm_readv)(self->peers[peer].pid, &mine, 1,
                                                            &self->own->claimed, 1, 0);
}

static void report(hub *self, remote theirs, int cause)
{
    char meaning[128];
    const int *const ranks = self->instance->world_ranks;
    if (cause == ESRCH && !atomic_load(&mailbox_of(self, theirs.peer)->left))
        presence_lose(self, theirs.peer);
    else if (cause == ESRCH)
        presence_fail(self, FERRY_ERR_PEER_LOST, theirs.peer,
                      "rank %d ended before its last message had been copied", ranks[theirs.peer]);
    else
        presence_fail(self, FERRY_ERR_TRANSPORT, theirs.peer,
                      "rank %d cannot copy between its buffer and that of rank %d: %s; if both are "
                      "valid, set inmem.single_copy = off",
                      ranks[self->instance->peer], ranks[theirs.peer],
                      strerror_r(cause, meaning, sizeof meaning));
}

static bool copy_by_kernel(hub *self, char *local, remote theirs, bool writing)
{
    self->own->claimed = (struct iovec){as_pointer(theirs.address), theirs.bytes};
    if (!reach_claim(self, KERNEL_CLAIM))
        return false;
    const ssize_t copied = kernel_copy(self, theirs.peer, local, theirs.bytes, writing);
    const int cause = copied < 0 ? errno : EFAULT;
    reach_release(self);
    if (copied == (ssize_t)theirs.bytes)
        return true;
    if (!(atomic_load(&self->shared->news) & NEWS_FAILING))
        report(self, theirs, cause);
    return false;
}

static bool copy(hub *self, char *local, remote theirs, bool writing)
{
    char *const pointer = reach_pointer(self, theirs);
    for (size_t done = 0; done < theirs.bytes; done += CLAIM_BYTES) {
        const size_t bytes = smaller(CLAIM_BYTES, theirs.bytes - done);
        if (!pointer) {
            const remote piece = {
                .peer = theirs.peer, .address = theirs.address + done, .bytes = bytes};
            if (!copy_by_kernel(self, local + done, piece, writing))
                return false;
        } else {
            if (!reach_claim(self, writing ? writing_claim(pointer + done, bytes) : READING_CLAIM))
                return false;
            copy_or_stream(theirs.streamed, (writing ? pointer : local) + done,
                           (writing ? local : pointer) + done, bytes);
            reach_release(self);
        }
    }
    return true;
}

bool reach_read(hub *self, void *to, remote from)
{
    return copy(self, to, from, false);
}

bool reach_write(hub *self, remote to, const void *from)
{
    return copy(self, (char *)from, to, true);
}

/* Reads a word whose value is known, and writes it back. Returns 0 or the errno. */
static int try_kernel(const hub *self, int peer)
{
    const mailbox *const theirs = mailbox_of(self, peer);
    uint64_t word = 0;
    self->own->claimed = (struct iovec){
        as_pointer((uintptr_t)theirs->self + offsetof(mailbox, process)), sizeof word};
    errno = 0;
    if (kernel_copy(self, peer, &word, sizeof word, false) > 0 && word == theirs->process &&
        kernel_copy(self, peer, &word, sizeof word, true) > 0)
        return 0;
    return errno ? errno : ESRCH;
}

ferry_status reach_open(hub *self, ferry_view *view)
{
    const int64_t wish = self->instance->settings[SETTING_SINGLE_COPY].number;
    if (wish == SINGLE_COPY_OFF)
        return FERRY_OK;
    int *const causes = calloc((size_t)view->size, sizeof *causes);
    if (!causes)
        return refused(self->instance, "list the ranks");
    int cause = 0;
    for (int peer = 0; peer < view->size && cause == 0; peer++)
        if (!self->peers[peer].same_process)
            cause = try_kernel(self, peer);
    const ferry_status status = self->core->allgather(view, &cause, causes, sizeof cause);
    for (int peer = 0; peer < view->size && cause == 0; peer++)
        cause = causes[peer];
    free(causes);
    self->single_copy = cause == 0;
    self->paced = self->single_copy && wish == SINGLE_COPY_AUTO;
    if (status != FERRY_OK || cause == 0)
        return status;

    char bytes[128];
    const char *const meaning = strerror_r(cause, bytes, sizeof bytes);
    if (wish == SINGLE_COPY_ON)
        return self->core->error(FERRY_ERR_CONFIG,
                                 "inmem.single_copy is on, but the kernel denies copies between "
                                 "processes (%s): allow process_vm_readv, or set it to auto",
                                 meaning);
    self->core->log(self->instance, FERRY_LOG_INFO,
                    "the kernel denies copies between processes (%s), so data is staged", meaning);
    return FERRY_OK;
}

static bool thread_is_stopped(int threads, const char *name)
{
    char text[512];
    (void)snprintf(text, sizeof text, "%s/stat", name);
    const int file = openat(threads, text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const ssize_t length = read(file, text, sizeof text - 1);
    (void)close(file);
    text[length > 0 ? length : 0] = '\0';
    const char *const name_end = strrchr(text, ')'); /* "PID (NAME) STATE ..." */
    return name_end && name_end[1] && (name_end[2] == 'T' || name_end[2] == 't');
}

static bool is_stopped(pid_t pid)
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    DIR *const threads = opendir(path);
    if (!threads)
        return false;
    bool stopped = true;
    for (const struct dirent *entry = readdir(threads); entry && stopped; entry = readdir(threads))
        stopped = entry->d_name[0] == '.' || thread_is_stopped(dirfd(threads), entry->d_name);
    (void)closedir(threads);
    return stopped;
}

/* What a claim to write may cover: up to twice its length. */
static remote written_by(int peer, uint64_t claim)
{
    if (claim == READING_CLAIM)
        return (remote){.peer = peer};
    return (remote){.peer = peer,
                    .address = claim >> CLAIM_ADDRESS_AT,
                    .bytes = SIZE_MAX >> claim % (1U << CLAIM_ADDRESS_AT)};
}

/* A peer that is just copying needs less time than it takes to withdraw the windows. */
static bool may_touch(const hub *self, int peer, bool is_overdue)
{
    mailbox *const theirs = mailbox_of(self, peer);
    const uint64_t claim = atomic_load(&theirs->claim);
    if (claim == NO_CLAIM || !presence_is_alive(self, peer))
        return false;
    if (self->peers[peer].same_process)
        return true;
    if (claim != KERNEL_CLAIM) {
        const remote written = written_by(peer, claim);
        return !is_overdue || !window_withdraw(self, peer, written.address, written.bytes);
    }
    __atomic_store_n(&theirs->claimed.iov_len, 0, __ATOMIC_SEQ_CST);
    return !is_stopped(self->peers[peer].pid);
}

static void nap(long nanoseconds)
{
    struct timespec left = {.tv_nsec = nanoseconds};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static void await_claim(const hub *self, int peer, int64_t due)
{
    enum { NAP = 200000, NAPS_IN_SILENCE = 5000 };
    for (uint64_t naps = 0; may_touch(self, peer, clock_read(CLOCK_MONOTONIC) > due); naps++) {
        if (naps == NAPS_IN_SILENCE)
            self->core->log(self->instance, FERRY_LOG_WARNING,
                            "the world has failed, but rank %d (pid %d) is stopped or slow in the "
                            "middle of a copy; this call returns once it goes on or ends",
                            self->instance->world_ranks[peer],
                            self->peers[peer].same_process ? getpid() : self->peers[peer].pid);
        nap(NAP);
    }
}

void reach_take_back(const hub *self)
{
    /* The fence that reach_claim_window() leaves out, or else the time that makes up for it. */
    if (self->windows && syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0)
        nap(STORES_ARRIVE);
    const int64_t due = clock_read(CLOCK_MONOTONIC) + CLAIM_PATIENCE;
    for (int peer = 0; peer < self->instance->peer_count; peer++)
        if (peer != self->instance->peer)
            await_claim(self, peer, due);
}
