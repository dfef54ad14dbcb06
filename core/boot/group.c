/* Start-up among the threads of one process that pass the same name. */
#include "base/error.h"
#include "base/list.h"
#include "boot/deadline.h"
#include "boot/source.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    bool waiting; /* in the current round */
    const void *mine;
    void *all;
    size_t bytes;
} seat;

/* Joining is round 0, and each allgather is one more. */
typedef struct {
    list link; /* in `forming` during round 0, so that the name is free afterwards */
    char *name;
    int size, members, waiting;
    uint64_t round;
    pthread_cond_t changed;
    ferry_status failure;
    char reason[ERROR_TEXT_BYTES];
    seat seats[];
} group;

/* One lock guards every group and the list. */
static pthread_mutex_t groups_lock = PTHREAD_MUTEX_INITIALIZER;
static list forming = {&forming, &forming};

/* A forked child has none of the threads that hold the lock or wait in a group. */
static void forget_groups(void)
{
    (void)pthread_mutex_init(&groups_lock, NULL);
    list_init(&forming);
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, forget_groups);
}

static group *find_or_create(const char *name, int size)
{
    LIST_EACH (group, existing, &forming, link)
        if (strcmp(existing->name, name) == 0)
            return existing;
    group *created = calloc(1, sizeof *created + (size_t)size * sizeof(seat));
    char *copy = strdup(name);
    if (!created || !copy) {
        free(created);
        free(copy);
        return NULL;
    }
    created->name = copy;
    created->size = size;
    pthread_condattr_t attributes;
    (void)pthread_condattr_init(&attributes);
    (void)pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    (void)pthread_cond_init(&created->changed, &attributes);
    (void)pthread_condattr_destroy(&attributes);
    list_append(&forming, &created->link);
    return created;
}

static void leave(group *threads)
{
    if (--threads->members > 0)
        return;
    (void)pthread_cond_destroy(&threads->changed);
    free(threads->name);
    free(threads);
}

/* The first failure is the one that all members report. */
static void fail(group *threads, ferry_status status, const char *reason)
{
    if (threads->failure != FERRY_OK)
        return;
    threads->failure = status;
    (void)snprintf(threads->reason, sizeof threads->reason, "%s", reason);
    list_remove(&threads->link);
    (void)pthread_cond_broadcast(&threads->changed);
}

/* Fails the group with the error that this thread has just recorded. */
static ferry_status share(group *threads, ferry_status status)
{
    fail(threads, status, ferry_last_error());
    return status;
}

static bool is_missing(const void *context, int rank)
{
    const group *threads = context;
    return !threads->seats[rank].waiting;
}

/* The last to arrive copies for all, while their buffers are sure to be there. */
static ferry_status finish_round(group *threads)
{
    const size_t bytes = threads->seats[0].bytes;
    for (int rank = 1; rank < threads->size; rank++)
        if (threads->seats[rank].bytes != bytes)
            return error_set(FERRY_ERR_MISMATCH, "start-up: rank %d gave %zu bytes and rank 0 %zu",
                             rank, threads->seats[rank].bytes, bytes);
    char *gathered = threads->seats[0].all;
    for (int rank = 0; bytes > 0 && rank < threads->size; rank++)
        memmove(gathered + (size_t)rank * bytes, threads->seats[rank].mine, bytes);
    for (int rank = 1; bytes > 0 && rank < threads->size; rank++)
        memmove(threads->seats[rank].all, gathered, (size_t)threads->size * bytes);
    memset(threads->seats, 0, (size_t)threads->size * sizeof(seat));
    threads->waiting = 0;
    threads->round++;
    list_remove(&threads->link);
    (void)pthread_cond_broadcast(&threads->changed);
    return FERRY_OK;
}

static ferry_status meet(group *threads, const ferry_boot *boot, seat taken)
{
    const uint64_t round = threads->round;
    if (threads->failure == FERRY_OK) {
        threads->seats[boot->rank] = taken;
        if (++threads->waiting == threads->size) {
            const ferry_status finished = finish_round(threads);
            return finished == FERRY_OK ? FERRY_OK : share(threads, finished);
        }
    }
    const int64_t deadline = deadline_after(boot->timeout);
    const struct timespec until = clock_timespec(deadline);
    while (threads->round == round) {
        if (threads->failure != FERRY_OK)
            return error_set(threads->failure, "%s", threads->reason);
        if (clock_now() >= deadline) {
            char place[128];
            (void)snprintf(place, sizeof place, "thread group '%s'", threads->name);
            return share(threads,
                         deadline_missed(boot->timeout, place, threads->size, is_missing, threads));
        }
        (void)pthread_cond_timedwait(&threads->changed, &groups_lock, &until);
    }
    return FERRY_OK;
}

static ferry_status group_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    (void)pthread_mutex_lock(&groups_lock);
    const ferry_status status =
        meet(boot->state, boot, (seat){.waiting = true, .mine = mine, .all = all, .bytes = bytes});
    (void)pthread_mutex_unlock(&groups_lock);
    return status;
}

/* No round can finish without this member. Those that have finished stay finished. */
static void group_close(ferry_boot *boot)
{
    group *threads = boot->state;
    char reason[256];
    (void)pthread_mutex_lock(&groups_lock);
    (void)snprintf(reason, sizeof reason,
                   "start-up: rank %d left thread group '%s' before the world was made", boot->rank,
                   threads->name);
    fail(threads, FERRY_ERR_PEER_LOST, reason);
    leave(threads);
    (void)pthread_mutex_unlock(&groups_lock);
}

static ferry_status join(group *threads, const ferry_boot *boot)
{
    if (threads->size != boot->size)
        return share(threads, error_set(FERRY_ERR_MISMATCH,
                                        "start-up: rank %d joined thread group '%s' with %d ranks "
                                        "and another thread with %d; all must give the same number",
                                        boot->rank, threads->name, boot->size, threads->size));
    if (threads->seats[boot->rank].waiting)
        return share(threads, error_set(FERRY_ERR_MISMATCH,
                                        "start-up: two threads joined thread group '%s' as rank "
                                        "%d; each needs a rank of its own",
                                        threads->name, boot->rank));
    return meet(threads, boot, (seat){.waiting = true});
}

ferry_status group_open(const ferry_options *options, ferry_boot *boot)
{
    boot->rank = options->rank;
    boot->size = options->ranks;
    boot->allgather = group_allgather;
    boot->close = group_close;

    (void)pthread_mutex_lock(&groups_lock);
    group *threads = find_or_create(options->group, options->ranks);
    ferry_status status = FERRY_OK;
    if (threads) {
        boot->state = threads;
        threads->members++;
        status = join(threads, boot);
        if (status != FERRY_OK)
            leave(threads);
    } else {
        status = error_memory("a thread group");
    }
    (void)pthread_mutex_unlock(&groups_lock);
    return status;
}
