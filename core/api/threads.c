/* ferry_run_threads(): a world whose ranks are threads. */
#include "api/check.h"
#include "comm/options.h"
#include "settings/verdict.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    ferry_options options;
    int (*body)(ferry_comm *world, void *arg);
    void *arg;
    pthread_mutex_t mutex; /* held until all threads exist, and then guards the rest */
    verdict outcome;
} job;

typedef struct {
    job *shared;
    int rank;
    pthread_t thread;
} worker;

static void note(job *shared, ferry_status status)
{
    (void)pthread_mutex_lock(&shared->mutex);
    verdict_add(&shared->outcome, status);
    (void)pthread_mutex_unlock(&shared->mutex);
}

static void *run_rank(void *argument)
{
    const worker *const self = argument;
    job *const shared = self->shared;
    (void)pthread_mutex_lock(&shared->mutex);
    const bool all_exist = shared->options.ranks > 0;
    ferry_options options = shared->options;
    (void)pthread_mutex_unlock(&shared->mutex);
    if (!all_exist)
        return NULL;

    options.rank = self->rank;
    ferry_comm *comm = NULL;
    const ferry_status started = ferry_init(&options, &comm);
    if (started != FERRY_OK) {
        note(shared, started);
        return NULL;
    }
    const int result = shared->body(comm, shared->arg);
    if (result != 0 && ferry_comm_status(comm, NULL) == FERRY_OK) {
        char message[64];
        (void)snprintf(message, sizeof message, "its body returned %d", result);
        (void)ferry_abort(comm, message);
    }
    note(shared, ferry_comm_status(comm, NULL));
    note(shared, ferry_finalize(comm));
    return NULL;
}

static void run_all(job *shared, worker *workers, int ranks)
{
    int started = 0;
    (void)pthread_mutex_lock(&shared->mutex);
    for (; started < ranks; started++) {
        workers[started] = (worker){.shared = shared, .rank = started};
        errno = pthread_create(&workers[started].thread, NULL, run_rank, &workers[started]);
        if (errno != 0) {
            verdict_add(&shared->outcome,
                        error_system(FERRY_ERR_RESOURCE, "cannot start thread %d of %d",
                                     started + 1, ranks));
            break;
        }
    }
    shared->options.ranks = started == ranks ? ranks : 0;
    (void)pthread_mutex_unlock(&shared->mutex);
    for (int rank = 0; rank < started; rank++)
        (void)pthread_join(workers[rank].thread, NULL);
}

ferry_status ferry_run_threads(int ranks, const ferry_options *options,
                               int (*body)(ferry_comm *world, void *arg), void *arg)
{
    job shared = {.body = body, .arg = arg, .mutex = PTHREAD_MUTEX_INITIALIZER};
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

    worker *const workers = calloc((size_t)ranks, sizeof *workers);
    if (!workers)
        return error_memory("the threads");
    char group[64];
    (void)snprintf(group, sizeof group, "ferry_run_threads at %p", (void *)&shared);
    shared.options.group = group;
    run_all(&shared, workers, ranks);
    free(workers);
    return verdict_give(&shared.outcome);
}
