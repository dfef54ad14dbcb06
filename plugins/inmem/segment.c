/* Shares memory: rank 0 makes a memfd and hands it to the others. Nobody can ask for it, and it
 * goes only to ranks of the same user. */
#include "inmem.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

enum { BUCKETS = 1024 };

/* The mappings of this process. Ranks that are threads share one, so that they see each other at
 * the same addresses. */
static pthread_mutex_t mappings_mutex = PTHREAD_MUTEX_INITIALIZER;
static segment *mappings[BUCKETS]; /* by their ids */

void segments_lock(void)
{
    (void)pthread_mutex_lock(&mappings_mutex);
}

void segments_unlock(void)
{
    (void)pthread_mutex_unlock(&mappings_mutex);
}

__attribute__((constructor)) static void guard_forks(void)
{
    (void)pthread_atfork(segments_lock, segments_unlock, segments_unlock);
}

static bool draw(uint64_t *random)
{
    return getrandom(random, sizeof *random, 0) == (ssize_t)sizeof *random;
}

static segment *map_anew(int descriptor, size_t bytes, uint64_t id)
{
    segment *const self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (segment){.bytes = bytes, .id = id, .descriptor = -1, .next = mappings[id % BUCKETS]};
    if (draw(&self->process)) {
        self->base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (self->base != MAP_FAILED)
            return mappings[id % BUCKETS] = self;
    }
    free(self);
    return NULL;
}

static segment *map(int descriptor, size_t bytes, uint64_t id)
{
    segments_lock();
    segment *self = mappings[id % BUCKETS];
    while (self && self->id != id)
        self = self->next;
    if (!self)
        self = map_anew(descriptor, bytes, id);
    if (self)
        self->users++;
    segments_unlock();
    return self;
}

void segment_keep(segment *shared, int descriptor)
{
    segments_lock();
    if (shared->descriptor < 0)
        shared->descriptor = descriptor;
    else
        (void)close(descriptor);
    segments_unlock();
}

void segment_release(segment *shared)
{
    if (!shared)
        return;
    segments_lock();
    const bool last = --shared->users == 0;
    segment **const bucket = &mappings[shared->id % BUCKETS];
    for (segment **link = bucket; last && *link; link = &(*link)->next) {
        if (*link == shared) {
            *link = shared->next;
            break;
        }
    }
    segments_unlock();
    if (!last)
        return;
    (void)munmap(shared->base, shared->bytes);
    if (shared->descriptor >= 0)
        (void)close(shared->descriptor);
    free(shared);
}

size_t segment_limit(unsigned resource)
{
    struct rlimit limit = {0};
    (void)getrlimit(resource, &limit);
    return limit.rlim_cur;
}

/* The file holds the memory, and then its id. */
static ferry_status create(const ferry_instance *instance, size_t bytes, int *descriptor)
{
    uint64_t id = 0;
    /* Past this limit the kernel would not refuse, but kill the process. */
    const size_t limit = segment_limit(RLIMIT_FSIZE);
    if (bytes + sizeof id > limit)
        return instance->core->error(FERRY_ERR_RESOURCE,
                                     "inmem needs %zu bytes of shared memory, which count as a "
                                     "file, but files may have %zu: raise `ulimit -f`",
                                     bytes + sizeof id, limit);
    *descriptor = memfd_create("ferry", MFD_CLOEXEC);
    if (*descriptor < 0 || !draw(&id) ||
        pwrite(*descriptor, &id, sizeof id, (off_t)bytes) != (ssize_t)sizeof id)
        return system_error(instance, "make shared memory");
    return FERRY_OK;
}

static ferry_status obtain(ferry_view *view, size_t bytes, segment **shared, int *descriptor)
{
    const ferry_instance *const instance = view->instance;
    if (view->rank == 0)
        TRY(create(instance, bytes, descriptor));
    TRY(instance->core->share_descriptor(view, 0, descriptor));
    uint64_t rest[2];
    if (pread(*descriptor, rest, sizeof rest, (off_t)bytes) != (ssize_t)sizeof *rest)
        return instance->core->error(FERRY_ERR_MISMATCH,
                                     "ranks 0 and %d ask for different amounts of shared memory",
                                     view->rank);
    *shared = map(*descriptor, bytes, rest[0]);
    return *shared ? FERRY_OK : system_error(instance, SEGMENT_MAPPING);
}

ferry_status segment_share(ferry_view *view, size_t bytes, segment **shared, int *descriptor)
{
    int own = -1;
    const ferry_status status = obtain(view, bytes, shared, &own);
    if (status == FERRY_OK && descriptor)
        *descriptor = own;
    else if (own >= 0)
        (void)close(own);
    return status;
}
