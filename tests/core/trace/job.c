/* Runs a job's threads. The core's calls of clock_gettime() are linked to the one here. */
#include "job.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int __real_clock_gettime(clockid_t clock, struct timespec *time);

typedef struct {
    const job *wanted;
    int rank, failed_line;
    pthread_t thread;
} member;

static _Thread_local const member *own;
static _Thread_local int64_t hurried_since; /* start-up keeps the true time */

static int64_t real_time(void)
{
    struct timespec now;
    __real_clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    const int result = __real_clock_gettime(clock, time);
    if (own && own->wanted->own_hosts)
        time->tv_sec += own->rank * (clock == CLOCK_MONOTONIC ? 3600 : -7200);
    if (own && hurried_since && own->wanted->haste && clock == CLOCK_MONOTONIC) {
        const int64_t now = hurried_since + own->wanted->haste * (real_time() - hurried_since);
        *time = (struct timespec){now / 1000000000, now % 1000000000};
    }
    return result;
}

static void *run_rank(void *argument)
{
    member *const self = argument;
    const job *const wanted = self->wanted;
    char settings[1024];
    snprintf(settings, sizeof settings, "boot.timeout = off\nhost = h%d\n%s",
             wanted->own_hosts ? self->rank : 0, wanted->settings ? wanted->settings : "");
    const ferry_options options = {.size = sizeof options,
                                   .settings = settings,
                                   .thread_level = wanted->thread_level,
                                   .group = "job",
                                   .rank = self->rank,
                                   .ranks = wanted->ranks};
    ferry_comm *world;
    own = self;
    const ferry_status started = ferry_init(&options, &world);
    hurried_since = real_time();
    self->failed_line = started == FERRY_OK ? wanted->body(world) : -1;
    if (self->failed_line) {
        printf("rank %d, line %d: %s\n", self->rank, self->failed_line, ferry_last_error());
        ferry_abort(world, "a check failed");
    }
    ferry_finalize(world);
    return NULL;
}

const char *job_run(job wanted)
{
    static char log[16384];
    member members[8];
    const int saved = dup(STDERR_FILENO);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);
    for (int rank = 0; rank < wanted.ranks; rank++) {
        members[rank] = (member){.wanted = &wanted, .rank = rank};
        pthread_create(&members[rank].thread, NULL, run_rank, &members[rank]);
    }
    for (int rank = 0; rank < wanted.ranks; rank++)
        pthread_join(members[rank].thread, NULL);
    dup2(saved, STDERR_FILENO);
    close(saved);
    const ssize_t length = read(ends[0], log, sizeof log - 1);
    close(ends[0]);
    log[length > 0 ? length : 0] = '\0';
    for (int rank = 0; rank < wanted.ranks; rank++)
        assert_int_equal(members[rank].failed_line, 0);
    return log;
}

void nap(int milliseconds)
{
    usleep(milliseconds * 1000);
}

int count_of(const char *part, const char *whole)
{
    int count = 0;
    for (const char *at = strstr(whole, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

void assert_contains(const char *whole, const char *part)
{
    if (!strstr(whole, part))
        fail_msg("'%s' is not in:\n%s", part, whole);
}
