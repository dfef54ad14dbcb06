/* The ranks share one mapping, for their start-up exchange and their events. */
#include "job.h"

#include <dirent.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EVENTS = 8, SHARE_BYTES = 1 << 16, SECONDS_MAX = 30 };

static struct {
    atomic_int arrivals;
    atomic_int signals[EVENTS];
    _Atomic double first_signal[EVENTS];
    pid_t pids[RANKS_MAX];
    char shares[2][RANKS_MAX][SHARE_BYTES];
} * shared;

static const job *current;
static int own_rank;

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void pause_for(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

unsigned char *filled(size_t bytes, int value)
{
    unsigned char *buffer = malloc(bytes);
    if (!buffer)
        abort();
    return memset(buffer, value, bytes);
}

bool holds_only(const unsigned char *buffer, size_t bytes, int value)
{
    return bytes == 0 || (buffer[0] == value && memcmp(buffer, buffer + 1, bytes - 1) == 0);
}

void job_require(bool holds, const char *text, const char *file, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "%s:%d: rank %d: not true: %s (last error: %s)\n", file, line, own_rank,
                  text, ferry_last_error());
    _exit(1);
}

int job_rank(void)
{
    return own_rank;
}

void job_signal(int event)
{
    double never = 0;
    atomic_compare_exchange_strong(&shared->first_signal[event], &never, seconds_now());
    shared->signals[event]++;
}

double job_await(int event, int count)
{
    while (shared->signals[event] < count)
        pause_for(0.001);
    return seconds_now() - shared->first_signal[event];
}

bool job_has_happened(int event)
{
    return shared->signals[event] > 0;
}

static char state_of(int rank)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/stat", shared->pids[rank]);
    char state = 0;
    FILE *file = fopen(path, "r");
    REQUIRE(file && fscanf(file, "%*s %*s %c", &state) == 1 && fclose(file) == 0);
    return state;
}

static void await_state(int rank, char wanted)
{
    do
        pause_for(0.001);
    while (state_of(rank) != wanted);
}

void job_stop(int rank)
{
    kill(shared->pids[rank], SIGSTOP);
    job_await_stop(rank);
}

void job_await_stop(int rank)
{
    await_state(rank, 'T');
}

void job_kill(int rank)
{
    kill(shared->pids[rank], SIGKILL);
    await_state(rank, 'Z');
    pause_for(0.02); /* its other threads may hold its memory for a moment more */
}

void job_meet(ferry_comm *world)
{
    MUST(ferry_barrier(world));
}

int job_open_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    REQUIRE(folder && closedir(folder) == 0);
    return count;
}

void job_resume(int rank)
{
    kill(shared->pids[rank], SIGCONT);
}

/* No rank can be two rounds ahead of another, so two sets of shares are enough. */
static int exchange(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    static int round;
    REQUIRE(bytes <= SHARE_BYTES);
    memcpy(shared->shares[++round % 2][own_rank], mine, bytes);
    if (current->in_exchange)
        current->in_exchange();
    shared->arrivals++;
    const int victim = ffs((int)current->killed) - 1;
    while (shared->arrivals < round * current->ranks) {
        if (victim >= 0 && shared->pids[victim] && state_of(victim) == 'Z' &&
            shared->arrivals < round * current->ranks)
            return 1;
        pause_for(0.0002);
    }
    for (int rank = 0; rank < current->ranks; rank++)
        memcpy((char *)all + (size_t)rank * bytes, shared->shares[round % 2][rank], bytes);
    return 0;
}

ferry_status job_init(ferry_comm **world)
{
    char settings[256];
    (void)snprintf(settings, sizeof settings, "backend = ucx\n%s",
                   current->settings ? current->settings : "");
    const ferry_options options = {.size = sizeof options,
                                   .settings = settings,
                                   .rank = own_rank,
                                   .ranks = current->ranks,
                                   .exchange = exchange};
    return ferry_init(&options, world);
}

static void be_rank(int rank, int output, int errors)
{
    own_rank = rank;
    shared->pids[rank] = getpid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(SECONDS_MAX);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    for (int number = 1; number < SIGSYS; number++)
        (void)signal(number, SIG_DFL); /* cmocka's would carry on with the next test */
    if (current->before_init)
        current->before_init();

    ferry_comm *world = NULL;
    REQUIRE(job_init(&world) == current->refusal);
    if (current->refusal != FERRY_OK) {
        REQUIRE(strstr(ferry_last_error(), current->reason));
    } else {
        REQUIRE(strcmp(ferry_backend(world), "ucx") == 0);
        current->body(world);
        MUST(ferry_finalize(world));
    }
    if (current->after_finalize)
        current->after_finalize();
    exit(0);
}

/* Returns the first wait status that is not as it should be, or 0. */
static int reap(const pid_t *children, bool killed)
{
    int wrong = 0;
    for (int rank = 0; rank < current->ranks; rank++) {
        if ((current->killed >> rank & 1U) != killed)
            continue;
        if (wrong)
            kill(children[rank], SIGKILL);
        int status = 0;
        waitpid(children[rank], &status, 0);
        if (!wrong && status != (killed ? SIGKILL : 0))
            wrong = status ? status : -1;
    }
    return wrong;
}

const char *job_run(const job *wanted)
{
    current = wanted;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(shared != MAP_FAILED);
    FILE *output = tmpfile();
    FILE *errors = tmpfile();
    assert_true(output && errors);

    (void)fflush(NULL);
    pid_t children[RANKS_MAX] = {0};
    for (int rank = 0; rank < wanted->ranks; rank++) {
        children[rank] = fork();
        assert_true(children[rank] >= 0);
        if (children[rank] == 0)
            be_rank(rank, fileno(output), fileno(errors));
    }
    const int survivors = reap(children, false);
    const int victims = reap(children, true);
    munmap(shared, sizeof *shared);

    static char said[1 << 16];
    char printed[256] = "";
    memset(said, 0, sizeof said);
    assert_true(pread(fileno(errors), said, sizeof said - 1, 0) >= 0);
    assert_true(pread(fileno(output), printed, sizeof printed - 1, 0) >= 0);
    (void)fclose(output);
    (void)fclose(errors);
    if (survivors || victims)
        (void)fputs(said, stderr);
    assert_int_equal(survivors, 0);
    assert_int_equal(victims, 0);
    assert_string_equal(printed, "");
    return said;
}
