/* Shares memory: rank 0 makes a memfd and hands it to the others. Nobody can ask for it, and it
 * goes only to ranks of the same user. */
#include "inmem.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

/* The kernel limits the descriptors that are on their way. */
enum { HANDED_AT_ONCE = 64 };

enum { BUCKETS = 1024 };

typedef struct {
    uint64_t secret; /* rank 0's counts */
    uint64_t bytes;
    doorbell_name name;
    uint64_t user;
} applicant;

/* The mappings of this process. Ranks that are threads share one, so that they see each other at
 * the same addresses. */
static pthread_mutex_t mappings_mutex = PTHREAD_MUTEX_INITIALIZER;
static segment *mappings[BUCKETS]; /* by their secrets */

static void lock_mappings(void)
{
    (void)pthread_mutex_lock(&mappings_mutex);
}

static void unlock_mappings(void)
{
    (void)pthread_mutex_unlock(&mappings_mutex);
}

__attribute__((constructor)) static void guard_forks(void)
{
    (void)pthread_atfork(lock_mappings, unlock_mappings, unlock_mappings);
}

static bool draw(uint64_t *random)
{
    return getrandom(random, sizeof *random, 0) == (ssize_t)sizeof *random;
}

static segment *map_anew(int descriptor, const applicant *first, bool keep_descriptor)
{
    segment *const self = calloc(1, sizeof *self);
    if (!self || !draw(&self->process)) {
        free(self);
        return NULL;
    }
    self->bytes = first->bytes;
    self->secret = first->secret;
    self->descriptor = keep_descriptor ? fcntl(descriptor, F_DUPFD_CLOEXEC, 3) : -1;
    if (!keep_descriptor || self->descriptor >= 0) {
        self->base = mmap(NULL, self->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (self->base != MAP_FAILED)
            return self;
    }
    if (self->descriptor >= 0)
        (void)close(self->descriptor);
    free(self);
    return NULL;
}

static segment *map(int descriptor, const applicant *first, bool keep_descriptor)
{
    lock_mappings();
    segment **const bucket = &mappings[first->secret % BUCKETS];
    segment *self = *bucket;
    while (self && self->secret != first->secret)
        self = self->next;
    if (!self) {
        self = map_anew(descriptor, first, keep_descriptor);
        if (self) {
            self->next = *bucket;
            *bucket = self;
        }
    }
    if (self)
        self->users++;
    unlock_mappings();
    return self;
}

void segment_release(segment *shared)
{
    if (!shared)
        return;
    lock_mappings();
    const bool last = --shared->users == 0;
    segment **const bucket = &mappings[shared->secret % BUCKETS];
    for (segment **link = bucket; last && *link; link = &(*link)->next) {
        if (*link == shared) {
            *link = shared->next;
            break;
        }
    }
    unlock_mappings();
    if (!last)
        return;
    (void)munmap(shared->base, shared->bytes);
    if (shared->descriptor >= 0)
        (void)close(shared->descriptor);
    free(shared);
}

/* Past this limit the kernel would not refuse, but kill the process. */
static ferry_status check_file_limit(const ferry_instance *instance, size_t bytes)
{
    struct rlimit file;
    if (getrlimit(RLIMIT_FSIZE, &file) == 0 && bytes > file.rlim_cur)
        return instance->core->error(FERRY_ERR_RESOURCE,
                                     "inmem needs %zu bytes of shared memory, which count as a "
                                     "file, but files may have %ju: raise `ulimit -f`",
                                     bytes, (uintmax_t)file.rlim_cur);
    return FERRY_OK;
}

static ferry_status create(const ferry_instance *instance, size_t bytes, int *descriptor)
{
    TRY(check_file_limit(instance, bytes));
    *descriptor = memfd_create("ferry", MFD_CLOEXEC);
    if (*descriptor < 0 || ftruncate(*descriptor, (off_t)bytes) != 0)
        return system_error(instance, "make shared memory");
    return FERRY_OK;
}

static ferry_status check_applicants(const ferry_view *view, const applicant *all)
{
    const ferry_services *const core = view->instance->core;
    for (int rank = 1; rank < view->size; rank++) {
        if (all[rank].user != all[0].user)
            return core->error(FERRY_DECLINED, "ranks 0 and %d belong to different users", rank);
        if (all[rank].bytes != all[0].bytes)
            return core->error(FERRY_ERR_MISMATCH,
                               "ranks 0 and %d ask for different amounts of shared memory", rank);
    }
    return FERRY_OK;
}

static ferry_status hand_round(ferry_view *view, int own, const applicant *all, int *descriptor)
{
    const ferry_instance *const instance = view->instance;
    for (int first = 1; first < view->size; first += HANDED_AT_ONCE) {
        const int end = first + HANDED_AT_ONCE < view->size ? first + HANDED_AT_ONCE : view->size;
        for (int rank = first; view->rank == 0 && rank < end; rank++)
            if (!doorbell_give(own, &all[rank].name, all[0].secret, *descriptor))
                return system_error(instance, "hand its shared memory to another rank");
        TRY(instance->core->allgather(view, NULL, NULL, 0));
        if (view->rank >= first && view->rank < end) {
            *descriptor = doorbell_take(own, all[0].secret);
            if (*descriptor < 0)
                return system_error(instance, "take the shared memory from rank 0");
        }
    }
    return FERRY_OK;
}

static ferry_status obtain(ferry_view *view, applicant *mine, applicant *all, int *descriptor)
{
    const ferry_instance *const instance = view->instance;
    if (view->rank == 0)
        TRY(create(instance, mine->bytes, descriptor));
    if (!draw(&mine->secret))
        return system_error(instance, "draw a random number");
    const int own = doorbell_open(&mine->name);
    if (own < 0)
        return system_error(instance, "open a local socket");

    ferry_status status = instance->core->allgather(view, mine, all, sizeof *mine);
    if (status == FERRY_OK)
        status = check_applicants(view, all);
    if (status == FERRY_OK)
        status = hand_round(view, own, all, descriptor);
    (void)close(own);
    return status;
}

ferry_status segment_share_open(ferry_view *view, size_t bytes, bool keep_descriptor,
                                segment **shared, int *descriptor)
{
    *descriptor = -1;
    applicant mine = {.bytes = bytes, .user = geteuid()};
    applicant *const all = calloc((size_t)view->size, sizeof *all);
    if (!all)
        return system_error(view->instance, "list the ranks");

    ferry_status status = obtain(view, &mine, all, descriptor);
    if (status == FERRY_OK) {
        *shared = map(*descriptor, &all[0], keep_descriptor);
        if (!*shared)
            status = system_error(view->instance, SEGMENT_MAPPING);
    }
    free(all);
    return status;
}

ferry_status segment_share(ferry_view *view, size_t bytes, bool keep_descriptor, segment **shared)
{
    int descriptor = -1;
    const ferry_status status =
        segment_share_open(view, bytes, keep_descriptor, shared, &descriptor);
    if (descriptor >= 0)
        (void)close(descriptor);
    return status;
}
