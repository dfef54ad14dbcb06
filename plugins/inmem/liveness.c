/* Finds the peers that have finalized or died, and tells them of the world's failure.
 *
 * A rank locks two bytes of the control block's file, and lives while it holds either. The kernel
 * drops both when the process ends in any way, before it is reaped, and a forked child inherits
 * neither. Locks cost no descriptor for each peer.
 *
 * The first is a POSIX lock, which gives its holder's pid as the asker would see it. But a process
 * drops it by closing any copy of the file's descriptor. So the second belongs to an open file
 * description that only a mapping refers to, which no program can dup or close. */
#include "inmem.h"

#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Every idle poll reads the time, so it takes the cheapest clock and not the core's. */
static int64_t coarse_now(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct flock lock_on(off_t start, off_t bytes)
{
    return (struct flock){
        .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = bytes};
}

/* Not knowing is no reason to fail a world, so an error counts as a lock. */
static struct flock find_lock(const inmem *self, int peer, off_t bytes)
{
    struct flock lock = lock_on(2 * (off_t)peer, bytes);
    lock.l_type = F_WRLCK;
    (void)fcntl(self->segment->descriptor, F_GETLK, &lock);
    return lock;
}

bool liveness_is_alive(const inmem *self, int peer)
{
    return self->peers[peer].same_process || find_lock(self, peer, 2).l_type != F_UNLCK;
}

/* Only /proc can open the file anew. Where a sandbox hides it, the first lock serves alone. */
static ferry_status take_lasting_lock(inmem *self)
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/thread-self/fd/%d", self->segment->descriptor);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 && (errno == ENOENT || errno == EACCES || errno == EPERM))
        return FERRY_OK;
    const struct flock lock = lock_on(2 * (off_t)self->instance->peer + 1, 1);
    if (file >= 0 && fcntl(file, F_OFD_SETLK, &lock) == 0)
        self->lock_holder = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
    const bool held =
        self->lock_holder != MAP_FAILED && madvise(self->lock_holder, 1, MADV_DONTFORK) == 0;
    const ferry_status status =
        held ? FERRY_OK : system_error(self->instance, "lock its part of the shared memory");
    if (file >= 0)
        (void)close(file);
    return status;
}

ferry_status liveness_open(inmem *self, ferry_view *view)
{
    self->own->process = self->segment->process;
    if (sched_getaffinity(0, sizeof self->own->cores, &self->own->cores) != 0)
        memset(&self->own->cores, UINT8_MAX, sizeof self->own->cores); /* more than a set holds */
    segments_lock(); /* a child forked just now would keep the lock */
    const ferry_status locked = take_lasting_lock(self);
    segments_unlock();
    TRY(locked);
    /* All threads of a process close their descriptors of the file before any takes a POSIX lock.
     */
    TRY(self->core->allgather(view, NULL, NULL, 0));
    const struct flock lock = lock_on(2 * (off_t)view->rank, 1);
    if (fcntl(self->segment->descriptor, F_SETLK, &lock) != 0)
        return system_error(self->instance, "lock its part of the shared memory");
    TRY(self->core->allgather(view, NULL, NULL, 0));

    cpu_set_t cores = self->own->cores;
    self->one_process = true;
    self->next_check = coarse_now() + LIVENESS_PERIOD;
    for (int peer = 0; peer < view->size; peer++) {
        peer_record *const record = &self->peers[peer];
        record->same_process = mailbox_of(self, peer)->process == self->segment->process;
        if (!record->same_process) {
            record->pid = find_lock(self, peer, 1).l_pid;
            self->one_process = false;
        }
        CPU_OR(&cores, &cores, &mailbox_of(self, peer)->cores);
    }
    self->cores_shared = CPU_COUNT(&cores) < view->size;
    return FERRY_OK;
}

static bool heed_failure(inmem *self)
{
    if (!(atomic_load_explicit(&self->shared->events, memory_order_acquire) & EVENT_FAILED))
        return false;
    self->halted = true;
    self->core->fail(self->instance, &self->shared->failure);
    return true;
}

void liveness_read_events(inmem *self)
{
    const uint32_t events = atomic_load_explicit(&self->shared->events, memory_order_acquire);
    if (heed_failure(self))
        return;
    bool settled = true;
    for (int peer = 0; peer < self->instance->peer_count; peer++) {
        peer_record *const record = &self->peers[peer];
        if (record->state == PRESENT && atomic_load(&mailbox_of(self, peer)->left)) {
            record->state = LEAVING;
            record->last_mark = inbox_mark(self->inbox);
        }
        if (record->state == LEAVING && inbox_has_passed(self->inbox, record->last_mark)) {
            record->state = LEFT;
            self->core->left(self->instance, peer);
        }
        settled &= record->state != LEAVING;
    }
    if (settled)
        self->events_seen = events & ~(uint32_t)EVENT_FAILED;
}

void liveness_lose(inmem *self, int peer)
{
    /* A peer may well end after the world has failed, and is then not the cause. */
    if (heed_failure(self))
        return;
    self->halted = true;
    self->core->lost(self->instance, peer, "its process ended without ferry_finalize()");
}

void liveness_check(inmem *self)
{
    if (self->one_process || coarse_now() < self->next_check)
        return;
    self->next_check = coarse_now() + LIVENESS_PERIOD;

    /* One rank's check serves them all, since it would announce what it found. */
    const uint32_t calls = atomic_load_explicit(&self->shared->checks, memory_order_relaxed);
    if (calls != self->checks_seen) {
        self->checks_seen = calls;
        return;
    }
    for (int peer = 0; peer < self->instance->peer_count; peer++) {
        if (!liveness_is_alive(self, peer) && !atomic_load(&mailbox_of(self, peer)->left)) {
            liveness_lose(self, peer);
            return;
        }
    }
    self->checks_seen = atomic_fetch_add(&self->shared->checks, 1) + 1;
}

void inmem_fail(inmem *self, ferry_status status, int peer, const char *format, ...)
{
    ferry_failure failure = {.status = status, .rank = self->instance->world_ranks[peer]};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(failure.text, sizeof failure.text, format, arguments);
    va_end(arguments);
    self->halted = true;
    self->core->fail(self->instance, &failure);
}

/* All peers take the failure that was announced first. */
static void announce_failure(const inmem *self, ferry_failure *failure)
{
    control_block *const shared = self->shared;
    if (!(atomic_fetch_or(&shared->events, EVENT_FAILING) & EVENT_FAILING)) {
        shared->failure = *failure;
        atomic_fetch_or(&shared->events, EVENT_FAILED);
        return;
    }
    /* Its writer may have died half-way. */
    const int64_t deadline = coarse_now() + LIVENESS_PERIOD;
    while (!(atomic_load(&shared->events) & EVENT_FAILED))
        if (coarse_now() > deadline || sched_yield() != 0)
            return;
    *failure = shared->failure;
}

void inmem_announce(ferry_instance *instance, ferry_failure *failure)
{
    const inmem *const self = instance->state;
    if (failure) {
        announce_failure(self, failure);
        wake_all(self);
        return;
    }
    /* Nobody is woken for this: it matters only to a rank that would wait for ever, and sleepers
     * look up once in each LIVENESS_PERIOD. */
    atomic_store(&self->own->left, true);
    atomic_fetch_add(&self->shared->events, EVENT_DEPARTURE);
}
