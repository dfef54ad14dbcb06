/* Makes worlds of threads or processes, and runs cases in them. */
#include "frame/frame.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const suite *suite;
    const suite_run *run;
    char settings[SETTINGS_BYTES]; /* without the rank's simulated place */
    atomic_int passes;             /* how many ranks have passed */
} job;

/* ---- One rank ------------------------------------------------------------------------------- */

static void attach(trial *t, void *arg)
{
    (void)arg;
    ferry_comm *comm = NULL;
    EXPECT_OK(t->suite->memory->attach(t->host, &comm, &t->memory_context));
    t->comm = comm;
}

static void run_case(trial *t, void *arg)
{
    (void)arg;
    const char *backend = t->suite->backend;
    if (backend && t->size > 1 && strcmp(ferry_backend(t->comm), backend) != 0)
        FAIL("the backend is %s, not %s", ferry_backend(t->comm), backend);
    t->which->run(t);
    if (t->which->ends_world)
        return;
    trial_note(t, "the barrier after the case");
    EXPECT_OK(ferry_barrier(t->host));
    EXPECT_STATUS(ferry_iprobe(t->host, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL), FERRY_AGAIN);
}

static bool rank_passes(const job *j, ferry_comm *world, ferry_status *final_status)
{
    const suite_case *which = j->run->which;
    trial t = {.host = world,
               .rank = ferry_rank(world),
               .size = ferry_size(world),
               .max_bytes = j->suite->max_bytes,
               .settings = j->settings,
               .suite = j->suite,
               .which = which};
    t.random = mix(mix(j->suite->seed, (uint64_t)t.size), (uint64_t)j->run->round);
    for (const char *letter = which->name; *letter; letter++)
        t.random = mix(t.random, (uint8_t)*letter);
    if (!trial_attempt(&t, attach, NULL))
        return false;
    const bool passed = trial_attempt(&t, run_case, NULL);
    j->suite->memory->detach(t.comm, t.memory_context);
    if (final_status)
        *final_status = t.final_status;
    return passed && (which->ends_world || ferry_barrier(world) == FERRY_OK);
}

static bool succeeded(ferry_status status, const char *title, const char *call)
{
    if (status != FERRY_OK)
        fprintf(stderr, "%s: %s gave %s: %s\n", title, call, ferry_status_name(status),
                ferry_last_error());
    return status == FERRY_OK;
}

/* With `group`, the rank is one of this process's threads. */
static ferry_comm *join_world(const job *j, int rank, const char *group)
{
    const suite *s = j->suite;
    char settings[SETTINGS_BYTES];
    memcpy(settings, j->settings, sizeof settings);
    if (s->hosts_count)
        settings_append(settings, "host = simulated-%d", s->hosts[(size_t)rank % s->hosts_count]);
    if (s->nodes_count)
        settings_append(settings, "numa_node = %d", s->nodes[(size_t)rank % s->nodes_count]);
    if (s->caches_count)
        settings_append(settings, "l3_cache = %d", s->caches[(size_t)rank % s->caches_count]);
    const ferry_options options = {.size = sizeof options,
                                   .settings = settings,
                                   .group = group,
                                   .rank = group ? rank : 0,
                                   .ranks = j->run->threads,
                                   .thread_level = j->run->which->thread_level};
    ferry_comm *world = NULL;
    return succeeded(ferry_init(&options, &world), j->run->title, "ferry_init") ? world : NULL;
}

static bool passes_in_new_world(const job *j, int rank, const char *group)
{
    ferry_comm *world = join_world(j, rank, group);
    if (!world)
        return false;
    const suite_case *which = j->run->which;
    ferry_status wanted = FERRY_OK;
    const bool passed = rank_passes(j, world, &wanted);
    const ferry_status status = ferry_finalize(world);
    if (!passed || status == wanted || (which->ends_world && !which->checks_finalize))
        return passed;
    fprintf(stderr, "%s: finalize gave %s, not %s: %s\n", j->run->title, ferry_status_name(status),
            ferry_status_name(wanted), ferry_last_error());
    return false;
}

/* ---- Ranks that are threads ----------------------------------------------------------------- */

static int thread_body(ferry_comm *world, void *arg)
{
    job *j = arg;
    j->passes += rank_passes(j, world, NULL);
    return 0;
}

static bool threads_pass(job *j)
{
    const ferry_options options = {.size = sizeof options,
                                   .settings = j->settings,
                                   .thread_level = j->run->which->thread_level};
    const ferry_status status = ferry_run_threads(j->run->threads, &options, thread_body, j);
    const bool passed = j->passes == j->run->threads;
    if (passed && j->run->which->ends_world)
        return true;
    return succeeded(status, j->run->title, "ferry_run_threads") && passed;
}

typedef struct {
    job *job;
    int rank;
    pthread_t thread;
} member;

static void *member_main(void *arg)
{
    const member *m = arg;
    m->job->passes += passes_in_new_world(m->job, m->rank, "conformance");
    return NULL;
}

/* Simulated places need settings that differ by rank, which ferry_run_threads() cannot give. */
static bool group_passes(job *j)
{
    const int n = j->run->threads;
    member *members = calloc((size_t)n, sizeof *members);
    if (!members)
        return false;
    for (int rank = 0; rank < n; rank++) {
        members[rank] = (member){.job = j, .rank = rank};
        if (pthread_create(&members[rank].thread, NULL, member_main, &members[rank]) != 0) {
            fprintf(stderr, "%s: cannot start thread %d\n", j->run->title, rank);
            _exit(1); /* the others would wait for it for ever */
        }
    }
    for (int rank = 0; rank < n; rank++)
        pthread_join(members[rank].thread, NULL);
    free(members);
    return j->passes == n;
}

/* ---- Ranks that are processes --------------------------------------------------------------- */

static ferry_status drop_kept_world(suite *s)
{
    const ferry_status status = s->kept_world ? ferry_finalize(s->kept_world) : FERRY_OK;
    s->kept_world = NULL;
    return status;
}

/* Making a world can take longer than a case, so one is kept for as long as cases pass in it. */
static bool process_passes(suite *s, const job *j)
{
    const suite_case *which = j->run->which;
    if (which->ends_world || which->settings || which->thread_level)
        return passes_in_new_world(j, s->rank, NULL);
    if (s->kept_round != j->run->round)
        drop_kept_world(s);
    s->kept_round = j->run->round;
    if (!s->kept_world)
        s->kept_world = join_world(j, s->rank, NULL);
    if (s->kept_world && rank_passes(j, s->kept_world, NULL)) {
        /* No rank may fail the next case before all know that this one has passed. */
        ferry_barrier(s->kept_world);
        return true;
    }
    drop_kept_world(s);
    return false;
}

/* ---- Runs ----------------------------------------------------------------------------------- */

static char overdue[320];

static void end_overdue(int signal_number)
{
    (void)signal_number;
    _exit(write(STDERR_FILENO, overdue, strlen(overdue)) > 0 ? 1 : 2);
}

bool suite_passes(suite *s, const suite_run *run)
{
    job j = {.suite = s, .run = run};
    memcpy(j.settings, s->settings, sizeof j.settings);
    if (run->round)
        force_algorithms(run->round, j.settings);
    if (run->which->settings)
        settings_append(j.settings, "%s", run->which->settings);

    /* Not the `timeout` setting, under which a backend may take another path than its usual one. */
    snprintf(overdue, sizeof overdue, "FAIL %s: it hangs; --set timeout=10s will say where\n",
             run->title);
    signal(SIGALRM, end_overdue);
    alarm((unsigned)s->limit);
    bool passed;
    if (!run->threads)
        passed = process_passes(s, &j);
    else
        passed = s->hosts_count || s->nodes_count || s->caches_count || run->which->checks_finalize
                     ? group_passes(&j)
                     : threads_pass(&j);
    alarm(0);
    return passed;
}

bool suite_close(suite *s)
{
    free(s->runs);
    return succeeded(drop_kept_world(s), "after the last case", "finalize");
}
