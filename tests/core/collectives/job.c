/* Starts a thread for each rank, each with settings of its own. */
#include "job.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { MOST_RANKS = 16 };

typedef struct {
    pthread_t thread;
    ferry_options options;
    char settings[512];
    void (*body)(ferry_comm *comm);
} rank_thread;

static atomic_int failures;
static pthread_barrier_t started;

void note_failure(ferry_comm *comm, const char *condition, int line)
{
    if (failures++ < MOST_RANKS)
        (void)fprintf(stderr, "rank %d, line %d: expected %s; the last error is: %s\n",
                      ferry_rank(comm), line, condition, ferry_last_error());
}

static void *run_rank(void *arg)
{
    const rank_thread *self = arg;
    ferry_comm *comm = NULL;
    EXPECT_OK(ferry_init(&self->options, &comm));
    /* Else a failure that a body causes could reach a slow rank while it is still starting. */
    (void)pthread_barrier_wait(&started);
    if (comm) {
        self->body(comm);
        (void)ferry_finalize(comm);
    }
    return NULL;
}

void run_job(const char *hosts, const char *lines, void (*body)(ferry_comm *comm))
{
    rank_thread threads[MOST_RANKS];
    const int size = (int)strlen(hosts);
    assert_in_range(size, 1, MOST_RANKS);
    failures = 0;
    assert_int_equal(pthread_barrier_init(&started, NULL, (unsigned)size), 0);
    for (int rank = 0; rank < size; rank++) {
        rank_thread *each = &threads[rank];
        (void)snprintf(each->settings, sizeof each->settings, "host = %c\ntimeout = 60s\n%s%s",
                       hosts[rank], strstr(lines, "backend") ? "" : "backend = socket\n", lines);
        each->options = (ferry_options){.size = sizeof(ferry_options),
                                        .settings = each->settings,
                                        .group = "job",
                                        .rank = rank,
                                        .ranks = size};
        each->body = body;
        assert_int_equal(pthread_create(&each->thread, NULL, run_rank, each), 0);
    }
    for (int rank = 0; rank < size; rank++)
        assert_int_equal(pthread_join(threads[rank].thread, NULL), 0);
    (void)pthread_barrier_destroy(&started);
    assert_int_equal(failures, 0);
}
