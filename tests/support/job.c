/* Runs jobs and lists of tests. A job's ranks share one mapping, for meetings and events. */
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SHARE_BYTES = 1 << 18 };

typedef struct {
    atomic_int meetings; /* written by the rank, after its share */
    atomic_bool ended;   /* written by the thread that runs the job */
    _Atomic pid_t pid;
    pthread_t thread;
    /* No rank can be two meetings ahead of another, so two shares are enough. */
    char shares[2][SHARE_BYTES];
} member;

static struct {
    atomic_int signals[JOB_EVENTS];
    member ranks[JOB_RANKS_MAX];
} * shared;

static job current;
static int process_rank = -1;
static _Thread_local int thread_rank = -1;

int job_rank(void)
{
    return thread_rank >= 0 ? thread_rank : process_rank;
}

/* ---- Meetings and events -------------------------------------------------------------------- */

/* Returns whether all ranks came. */
static bool meet(member *self)
{
    const int meeting = ++self->meetings;
    bool complete = true;
    for (const member *other = shared->ranks; other < shared->ranks + current.ranks; other++) {
        while (other->meetings < meeting && !other->ended)
            pause_for(0.0002);
        complete &= other->meetings >= meeting;
    }
    return complete;
}

void job_meet(void)
{
    meet(&shared->ranks[job_rank()]);
}

void job_signal(int event)
{
    shared->signals[event]++;
}

void job_await(int event, int times)
{
    while (shared->signals[event] < times)
        pause_for(0.001);
}

bool job_has_happened(int event)
{
    return shared->signals[event] > 0;
}

void job_await_end(int rank)
{
    while (!shared->ranks[rank].ended)
        pause_for(0.001);
}

/* ---- Signals -------------------------------------------------------------------------------- */

static pid_t pid_of(int rank)
{
    CHECK(!current.threads && rank >= 0 && rank < current.ranks);
    EVENTUALLY(shared->ranks[rank].pid > 0);
    return shared->ranks[rank].pid;
}

void job_kill(int rank)
{
    CHECK(kill(pid_of(rank), SIGKILL) == 0);
    job_await_end(rank);
}

void job_stop(int rank)
{
    CHECK(kill(pid_of(rank), SIGSTOP) == 0);
    job_await_stop(rank);
}

void job_await_stop(int rank)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid_of(rank));
    for (; state != 'T'; pause_for(0.001)) {
        FILE *const file = fopen(path, "re");
        CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && fclose(file) == 0);
    }
}

void job_resume(int rank)
{
    CHECK(kill(pid_of(rank), SIGCONT) == 0);
}

/* ---- Worlds --------------------------------------------------------------------------------- */

static int exchange(const void *mine, void *all, size_t bytes, void *context)
{
    member *const self = context;
    const int turn = self->meetings % 2;
    CHECK(bytes <= SHARE_BYTES);
    memcpy(self->shares[turn], mine, bytes);
    if (current.in_exchange)
        current.in_exchange();
    if (!meet(self))
        return 1;
    for (int rank = 0; rank < current.ranks; rank++)
        memcpy((char *)all + (size_t)rank * bytes, shared->ranks[rank].shares[turn], bytes);
    return 0;
}

ferry_options job_options(const char *more)
{
    static _Thread_local char settings[2048];
    const int rank = job_rank();
    char host[16] = "";
    if (current.hosts)
        snprintf(host, sizeof host, "host = %c", current.hosts[rank]);
    CHECK(snprintf(settings, sizeof settings, "%s\n%s\n%s", host,
                   current.settings ? current.settings : "",
                   more ? more : "") < (int)sizeof settings);
    return (ferry_options){.size = sizeof(ferry_options),
                           .settings = settings,
                           .rank = rank,
                           .ranks = current.ranks,
                           .group = current.threads ? "job" : NULL,
                           .exchange = current.threads ? NULL : exchange,
                           .exchange_context = current.threads ? NULL : &shared->ranks[rank],
                           .thread_level = current.thread_level};
}

ferry_comm *job_join(const char *more)
{
    const ferry_options options = job_options(more);
    ferry_comm *world = NULL;
    CHECK_OK(ferry_init(&options, &world));
    CHECK(ferry_rank(world) == options.rank && ferry_size(world) == options.ranks);
    return world;
}

void exercise(ferry_comm *comm)
{
    enum { LONG_COUNT = 50000 };
    const int rank = ferry_rank(comm), size = ferry_size(comm), previous = (rank + size - 1) % size;
    double *const sent = (double *)filled(sizeof(double) * 2 * LONG_COUNT, 0);
    double *const received = sent + LONG_COUNT;
    for (size_t count = 1; count <= LONG_COUNT; count *= LONG_COUNT) {
        for (size_t i = 0; i < count; i++)
            sent[i] = rank + 1;
        ferry_request *send;
        CHECK_OK(ferry_isend(comm, sent, count, FERRY_FLOAT64, (rank + 1) % size, 0, &send));
        CHECK_OK(ferry_recv(comm, received, count, FERRY_FLOAT64, previous, 0, NULL));
        CHECK_OK(ferry_wait(&send, NULL));
        CHECK(received[count - 1] == previous + 1);
        CHECK_OK(ferry_allreduce(comm, sent, received, count, FERRY_FLOAT64, FERRY_SUM));
        CHECK(2 * received[count - 1] == size * (size + 1));
    }
    free(sent);
}

/* ---- Captured output ------------------------------------------------------------------------ */

typedef struct {
    int descriptor, saved;
    char text[1 << 16];
} capture;

static capture output = {.descriptor = STDOUT_FILENO}, errors = {.descriptor = STDERR_FILENO};
static atomic_bool capturing;

static void begin_capture(capture *stream)
{
    stream->saved = dup(stream->descriptor);
    FILE *const file = tmpfile();
    CHECK(file && dup2(fileno(file), stream->descriptor) >= 0 && fclose(file) == 0);
}

static void read_capture(capture *stream)
{
    const ssize_t length = pread(stream->descriptor, stream->text, sizeof stream->text - 1, 0);
    stream->text[length > 0 ? length : 0] = '\0';
}

bool job_has_logged(const char *words)
{
    capture copy = {.descriptor = STDERR_FILENO};
    read_capture(&copy);
    return strstr(copy.text, words) != NULL;
}

static void end_capture(capture *stream)
{
    read_capture(stream);
    dup2(stream->saved, stream->descriptor);
    close(stream->saved);
}

static bool end_captures(void)
{
    if (!atomic_exchange(&capturing, false))
        return false;
    fflush(NULL);
    end_capture(&output);
    end_capture(&errors);
    return true;
}

static int show_captured(void)
{
    if (process_rank < 0 && end_captures())
        fprintf(stderr, "%s%s", output.text, errors.text);
    return job_rank();
}

/* ---- Running -------------------------------------------------------------------------------- */

static void *be_rank(void *self)
{
    thread_rank = (int)((member *)self - shared->ranks);
    if (current.before_init)
        current.before_init();
    if (current.program) {
        current.program(thread_rank);
        return NULL;
    }
    ferry_comm *const world = job_join(NULL);
    job_meet(); /* or a failure that a body causes could reach a rank that is still starting */
    current.body(world);
    CHECK_OK(ferry_finalize(world));
    return NULL;
}

static void start_rank(int rank)
{
    member *const self = &shared->ranks[rank];
    if (current.threads) {
        CHECK(pthread_create(&self->thread, NULL, be_rank, self) == 0);
        return;
    }
    const pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid > 0) {
        self->pid = pid;
        return;
    }
    process_rank = rank;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (current.captured) {
        close(output.saved);
        close(errors.saved);
    }
    /* cmocka's handlers would go on to the next test. A sanitizer's have SA_SIGINFO, and stay. */
    struct sigaction action;
    for (int number = 1; number <= SIGSYS; number++)
        if (sigaction(number, NULL, &action) == 0 && !(action.sa_flags & SA_SIGINFO))
            signal(number, SIG_DFL);
    be_rank(self);
    exit(EXIT_SUCCESS);
}

static bool has_ended_well(int rank)
{
    const member *const self = &shared->ranks[rank];
    if (current.threads)
        return pthread_tryjoin_np(self->thread, NULL) == 0;
    siginfo_t end = {0};
    CHECK(waitid(P_PID, (id_t)self->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0);
    const bool exited = end.si_code == CLD_EXITED, doomed = current.killed >> rank & 1U;
    if (end.si_pid && (exited == doomed || end.si_status != (doomed ? SIGKILL : 0)))
        FAIL_TEST("rank %d ended with %s %d", rank, exited ? "status" : "signal", end.si_status);
    return end.si_pid != 0;
}

static void await_ranks(void)
{
    const time_t deadline = time(NULL) + (current.seconds ? current.seconds : 60);
    for (unsigned running = 1; running;) {
        pause_for(0.002);
        running = 0;
        for (int rank = 0; rank < current.ranks; rank++) {
            shared->ranks[rank].ended = shared->ranks[rank].ended || has_ended_well(rank);
            running |= (unsigned)!shared->ranks[rank].ended << rank;
        }
        if (running && time(NULL) > deadline)
            FAIL_TEST("the time is up, and the ranks of mask 0x%x still run", running);
    }
    for (int rank = 0; rank < current.ranks && !current.threads; rank++)
        waitpid(shared->ranks[rank].pid, NULL, 0);
}

const char *job_run(job wanted)
{
    current = wanted;
    if (wanted.hosts)
        current.ranks = (int)strlen(wanted.hosts);
    CHECK(current.ranks > 0 && current.ranks <= JOB_RANKS_MAX && !wanted.body != !wanted.program);
    shared = shared_zeros(sizeof *shared);
    harness_before_failing = show_captured;
    fflush(NULL);
    if (wanted.captured) {
        begin_capture(&output);
        begin_capture(&errors);
        capturing = true;
    }
    for (int rank = 0; rank < current.ranks; rank++)
        start_rank(rank);
    await_ranks();
    munmap(shared, sizeof *shared);
    if (!end_captures())
        return "";
    if (output.text[0])
        FAIL_TEST("the ranks wrote to the standard output: %s", output.text);
    return errors.text;
}

static void run_test_case(const test_case *test)
{
    if (test->function)
        test->function();
    else
        job_run(test->job);
}

int test_main(const test_case *tests, size_t count, int argc, char **argv)
{
    for (size_t i = 0; i < count && argc == 1; i++) {
        fprintf(stderr, "-- %s\n", tests[i].name);
        run_test_case(&tests[i]);
    }
    for (int argument = 1; argument < argc; argument++) {
        bool found = false;
        for (size_t i = 0; i < count; i++)
            if (strcmp(tests[i].name, argv[argument]) == 0) {
                found = true;
                run_test_case(&tests[i]);
            }
        if (!found)
            FAIL_TEST("no test is called %s", argv[argument]);
    }
    return EXIT_SUCCESS;
}
