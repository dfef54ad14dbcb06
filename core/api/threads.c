/* ferry_run_threads(): a world whose ranks are threads. */
#include "api/check.h"
#include "base/first_error.h"
#include "comm/options.h"
#include "fault/thread_exit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct worker worker;

typedef struct {
    ferry_options options;
    int (*body)(ferry_comm *world, void *arg);
    void *arg;
    worker *workers;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    int arrived;     /* in the current round */
    uint64_t rounds; /* that all have been in */
    bool deserted;   /* a rank has failed to start, and will be in no more rounds */
    first_error outcome;
} job;

struct worker {
    job *shared;
    int rank;
    pthread_t thread;
    ferry_comm *comm;
    const void *share; /* in the current exchange */
    size_t bytes;
};

/* Returns whether all ranks came. */
static bool meet(job *shared)
{
    (void)pthread_mutex_lock(&shared->mutex);
    const uint64_t round = shared->rounds;
    if (++shared->arrived == shared->options.ranks && !shared->deserted) {
        shared->arrived = 0;
        shared->rounds++;
        (void)pthread_cond_broadcast(&shared->changed);
    }
    while (shared->rounds == round && !shared->deserted)
        (void)pthread_cond_wait(&shared->changed, &shared->mutex);
    const bool met = shared->rounds != round;
    (void)pthread_mutex_unlock(&shared->mutex);
    return met;
}

/* Unlike a thread group, this knows of a rank that fails before it has found the others. */
static int exchange(const void *mine, void *all, size_t bytes, void *context)
{
    worker *const self = context;
    job *const shared = self->shared;
    self->share = mine;
    self->bytes = bytes;
    if (!meet(shared))
        return 1;
    bool alike = true;
    for (int rank = 0; alike && rank < shared->options.ranks; rank++) {
        alike = shared->workers[rank].bytes == bytes;
        if (alike)
            memcpy((char *)all + (size_t)rank * bytes, shared->workers[rank].share, bytes);
    }
    return meet(shared) && alike ? 0 : 1;
}

static void note(job *shared, ferry_status status)
{
    (void)pthread_mutex_lock(&shared->mutex);
    first_error_add(&shared->outcome, status);
    (void)pthread_mutex_unlock(&shared->mutex);
}

static void desert(job *shared, ferry_status status)
{
    (void)pthread_mutex_lock(&shared->mutex);
    first_error_add(&shared->outcome, status);
    shared->deserted = true;
    (void)pthread_cond_broadcast(&shared->changed);
    (void)pthread_mutex_unlock(&shared->mutex);
}

/* The body has ended its thread. Whatever the thread level, no other could finalize this world. */
static void lose_rank(void *argument)
{
    worker *const self = argument;
    note(self->shared, world_lose_thread(self->comm->world, "its body must return instead"));
    (void)ferry_finalize(self->comm);
}

static int run_body(worker *self)
{
    int result = 0;
    pthread_cleanup_push(lose_rank, self);
    result = self->shared->body(self->comm, self->shared->arg);
    pthread_cleanup_pop(false);
    return result;
}

static void *run_rank(void *argument)
{
    worker *const self = argument;
    job *const shared = self->shared;
    ferry_options options = shared->options;
    options.rank = self->rank;
    options.exchange_context = self;
    ferry_comm *comm = NULL;
    const ferry_status started = ferry_init(&options, &comm);
    if (started != FERRY_OK) {
        desert(shared, started);
        return NULL;
    }
    self->comm = comm;
    const int result = run_body(self);
    if (result != 0 && ferry_comm_status(comm, NULL) == FERRY_OK) {
        char message[64];
        (void)snprintf(message, sizeof message, "its body returned %d", result);
        (void)ferry_abort(comm, message);
    }
    note(shared, ferry_comm_status(comm, NULL));
    note(shared, ferry_finalize(comm));
    return NULL;
}

static void run_all(job *shared)
{
    const int ranks = shared->options.ranks;
    int started = 0;
    for (; started < ranks; started++) {
        worker *const next = &shared->workers[started];
        *next = (worker){.shared = shared, .rank = started};
        errno = pthread_create(&next->thread, NULL, run_rank, next);
        if (errno != 0) {
            desert(shared, error_system(FERRY_ERR_RESOURCE, "cannot start thread %d of %d",
                                        started + 1, ranks));
            break;
        }
    }
    for (int rank = 0; rank < started; rank++)
        (void)pthread_join(shared->workers[rank].thread, NULL);
}

ferry_status ferry_run_threads(int ranks, const ferry_options *options,
                               int (*body)(ferry_comm *world, void *arg), void *arg)
{
    job shared = {.body = body,
                  .arg = arg,
                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                  .changed = PTHREAD_COND_INITIALIZER};
    if (!body)
        return REFUSE("run_threads", "%s is NULL", "the body");
    if (ranks < 1 || ranks > 1 << FERRY_RANK_BITS)
        return REFUSE("run_threads", "a world has 1 to %d ranks, not %d", 1 << FERRY_RANK_BITS,
                      ranks);
    TRY(options_read(options, &shared.options));
    if (shared.options.group || shared.options.exchange || shared.options.adopt)
        return REFUSE("run_threads", "%s",
                      "its ranks are its own threads, so the options must "
                      "give no group, exchange or adopt");

    shared.workers = calloc((size_t)ranks, sizeof *shared.workers);
    if (!shared.workers)
        return error_memory("the threads");
    shared.options.ranks = ranks;
    shared.options.exchange = exchange;
    run_all(&shared);
    free(shared.workers);
    return first_error_return(&shared.outcome);
}
