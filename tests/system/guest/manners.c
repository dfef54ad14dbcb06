/* What a process looks like before, while and after it uses Ferry, on the backend that
 * the environment names. */
#include "harness.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DESCRIPTORS_MAX = 1024 };

/* A whole life, with a wrong call and a failure in it. */
static void live_and_fail(int rank, const char *settings)
{
    ferry_comm *world = job_join(settings);
    exercise(world);
    CHECK(ferry_send(world, NULL, 0, FERRY_BYTE, -5, 0) == FERRY_ERR_ARGUMENT);
    job_meet();
    if (rank == 0)
        CHECK_OK(ferry_abort(world, "on purpose"));
    CHECK(ferry_barrier(world) == FERRY_ERR_ABORTED);
    CHECK_OK(ferry_finalize(world));
}

static void live(void)
{
    ferry_comm *world = job_join(NULL);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

static void prints_nothing_on_stdout(int rank)
{
    live_and_fail(rank, rank == 0 ? "log = debug" : NULL);
}

/* ---- Signals -------------------------------------------------------------------------------- */

typedef struct {
    struct sigaction actions[NSIG];
    sigset_t blocked;
} signal_state;

static signal_state signals_now(void)
{
    signal_state state = {0};
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &state.actions[number]);
    sigprocmask(SIG_BLOCK, NULL, &state.blocked);
    return state;
}

static bool signals_are_still(const signal_state *before)
{
    const signal_state now = signals_now();
    for (int number = 1; number < NSIG; number++)
        if (now.actions[number].sa_handler != before->actions[number].sa_handler ||
            sigismember(&now.blocked, number) != sigismember(&before->blocked, number))
            return false;
    return true;
}

static void leaves_signals_alone(int rank)
{
    const signal_state before = signals_now();
    ferry_comm *world = job_join(NULL);
    exercise(world);
    CHECK(signals_are_still(&before));
    CHECK_OK(ferry_finalize(world));
    live_and_fail(rank, NULL);
    CHECK(signals_are_still(&before));
}

static volatile sig_atomic_t interruptions;

static void count_interruption(int number)
{
    (void)number;
    interruptions++;
}

/* As under a sampling profiler, and with no SA_RESTART. */
static void bears_a_stream_of_signals(int rank)
{
    (void)rank;
    const struct sigaction action = {.sa_handler = count_interruption};
    const struct itimerspec often = {{0, 200000}, {0, 200000}};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    timer_t timer;
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 &&
          timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &often, NULL) == 0);
    for (int round = 0; round < 5; round++)
        live();
    CHECK(timer_delete(timer) == 0 && interruptions > 0);
}

static void gets_no_sigpipe_from_a_dead_peer(int rank)
{
    static char data[1 << 16];
    signal(SIGPIPE, SIG_DFL);
    ferry_comm *world = job_join(NULL);
    exercise(world);
    job_meet();
    if (rank != 0)
        _exit(0);
    ferry_status status;
    while ((status = ferry_send(world, data, sizeof data, FERRY_BYTE, 1, 0)) == FERRY_OK)
        usleep(1000);
    CHECK(status == FERRY_ERR_PEER_LOST);
    CHECK_OK(ferry_finalize(world));
}

/* ---- Threads -------------------------------------------------------------------------------- */

static void *join_and_be_cancelled_too_late(void *world)
{
    *(ferry_comm **)world = job_join(NULL);
    pthread_cancel(pthread_self());
    return NULL;
}

/* The cancellation is still pending while Ferry handles the thread's exit. */
static void outlives_a_maker_that_is_cancelled_as_it_returns(int rank)
{
    (void)rank;
    ferry_comm *world = NULL;
    pthread_t maker;
    CHECK(pthread_create(&maker, NULL, join_and_be_cancelled_too_late, (void *)&world) == 0);
    CHECK(pthread_join(maker, NULL) == 0);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

/* ---- Children ------------------------------------------------------------------------------- */

static void survives_fork_and_system(int rank)
{
    ferry_comm *world = job_join(NULL);
    int32_t sum = 1;
    ferry_request *request;
    CHECK_OK(ferry_iallreduce(world, &sum, &sum, 1, FERRY_INT32, FERRY_SUM, &request));
    CHECK(WEXITSTATUS(system("exit 3")) == 3);
    const pid_t child = fork();
    if (child == 0) {
        CHECK(ferry_send(world, NULL, 0, FERRY_BYTE, rank, 0) != FERRY_OK && error_says("fork"));
        exit(0); /* runs the handlers that a library may have left */
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    CHECK_OK(ferry_wait(&request, NULL));
    CHECK(sum == ferry_size(world));
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

static void passes_no_descriptor_to_exec(int rank)
{
    (void)rank;
    int before[DESCRIPTORS_MAX];
    for (int descriptor = 0; descriptor < DESCRIPTORS_MAX; descriptor++)
        before[descriptor] = fcntl(descriptor, F_GETFD);
    ferry_comm *world = job_join(NULL);
    exercise(world);
    for (int descriptor = 0; descriptor < DESCRIPTORS_MAX; descriptor++) {
        const int flags = fcntl(descriptor, F_GETFD);
        CHECK(flags == before[descriptor] || flags == FD_CLOEXEC);
    }
    CHECK_OK(ferry_finalize(world));
}

/* ---- Several worlds ------------------------------------------------------------------------- */

static int shared_mappings(bool only_of_files)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps != NULL);
    int count = 0;
    for (char line[1024]; fgets(line, sizeof line, maps);) {
        const bool outlives =
            strstr(line, "/SYSV") || (strchr(line, '/') && !strstr(line, "(deleted)"));
        count += strstr(line, " rw-s ") && (outlives || !only_of_files);
    }
    fclose(maps);
    return count;
}

static void starts_again_and_keeps_nothing(int rank)
{
    const int descriptors = count_descriptors(), threads = count_threads();
    const int mappings = shared_mappings(false);
    for (int round = 0; round < 10; round++) {
        live();
        live_and_fail(rank, NULL);
    }
    CHECK(count_descriptors() == descriptors);
    EVENTUALLY(count_threads() == threads); /* /proc lists a joined thread a moment more */
    CHECK(shared_mappings(false) == mappings);
}

static void worlds_are_independent(int rank)
{
    ferry_comm *first = job_join(NULL), *second = job_join(NULL);
    ferry_request *request;
    CHECK_OK(ferry_irecv(first, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &request));
    exercise(second);
    CHECK(ferry_test(&request, NULL) == FERRY_AGAIN);
    job_meet();
    if (rank == 0)
        CHECK_OK(ferry_abort(first, NULL));
    CHECK(ferry_wait(&request, NULL) == FERRY_ERR_ABORTED);
    exercise(second);
    CHECK_OK(ferry_finalize(first));
    exercise(second);
    CHECK_OK(ferry_finalize(second));
}

/* ---- Files ---------------------------------------------------------------------------------- */

static char scratch[] = "/tmp/ferry-guest-XXXXXX";

static int named_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS_MAX; descriptor++) {
        struct stat file;
        struct sockaddr_un address = {0};
        socklen_t length = sizeof address;
        if (getsockname(descriptor, (struct sockaddr *)&address, &length) == 0)
            count += address.sun_family == AF_UNIX && address.sun_path[0];
        else if (fstat(descriptor, &file) == 0)
            count += S_ISREG(file.st_mode) && file.st_nlink > 0;
    }
    return count;
}

/* Other programs use /tmp and /dev/shm too, so the rank itself shows that it holds nothing there.
 */
static void die_in_use(int rank)
{
    (void)rank;
    CHECK(chdir(scratch) == 0 && setenv("TMPDIR", scratch, 1) == 0 &&
          setenv("XDG_RUNTIME_DIR", scratch, 1) == 0 && setenv("HOME", scratch, 1) == 0);
    const int named_before = named_descriptors();
    exercise(job_join(NULL));
    CHECK(named_descriptors() == named_before && shared_mappings(true) == 0);
    job_meet();
    raise(SIGKILL);
}

static void leaves_no_file_when_killed(void)
{
    CHECK(mkdtemp(scratch) != NULL);
    job_run((job){.ranks = 3, .program = die_in_use, .killed = 07});
    CHECK(rmdir(scratch) == 0); /* only an empty folder can go */
}

/* ---- Waiting -------------------------------------------------------------------------------- */

static void a_long_wait_sleeps(int rank)
{
    ferry_comm *world = job_join(NULL);
    exercise(world);
    const clock_t before = clock();
    if (rank == 0) {
        sleep(2);
        CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 1, 0));
    } else if (rank == 1) {
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL));
    }
    CHECK_OK(ferry_barrier(world));
    const double share = (double)(clock() - before) / CLOCKS_PER_SEC / 2;
    fprintf(stderr, "rank %d used %.2f%% of a core\n", rank, 100 * share);
    CHECK(share < 0.05);
    CHECK_OK(ferry_finalize(world));
}

static void requests_of_two_worlds_are_not_taken_together(int rank)
{
    ferry_comm *const worlds[2] = {job_join(NULL), job_join(NULL)};
    ferry_request *both[2];
    size_t count = 2;
    for (int i = 0; i < 2; i++)
        CHECK_OK(ferry_isend(worlds[i], &rank, 1, FERRY_INT32, FERRY_NO_RANK, 0, &both[i]));
    CHECK(ferry_waitall(2, both, NULL) == FERRY_ERR_ARGUMENT && both[0] && both[1]);
    CHECK(ferry_reap(2, both, &count, NULL, NULL) == FERRY_ERR_ARGUMENT && count == 1 && !both[0]);
    CHECK(error_says("request 1 belongs to another world"));
    CHECK_OK(ferry_wait(&both[1], NULL));
    CHECK_OK(ferry_finalize(worlds[1]));
    CHECK_OK(ferry_finalize(worlds[0]));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(prints_nothing_on_stdout, .ranks = 3, .captured = true),
        TEST_PROGRAM(leaves_signals_alone, .ranks = 3),
        TEST_PROGRAM(bears_a_stream_of_signals, .ranks = 3),
        TEST_PROGRAM(gets_no_sigpipe_from_a_dead_peer, .ranks = 2),
        TEST_PROGRAM(survives_fork_and_system, .ranks = 3),
        TEST_PROGRAM(passes_no_descriptor_to_exec, .ranks = 3),
        TEST_PROGRAM(starts_again_and_keeps_nothing, .ranks = 3),
        TEST_PROGRAM(worlds_are_independent, .ranks = 3),
        TEST_PROGRAM(requests_of_two_worlds_are_not_taken_together, .ranks = 2),
        TEST(leaves_no_file_when_killed),
        TEST_PROGRAM(a_long_wait_sleeps, .ranks = 3),
        TEST_PROGRAM(outlives_a_maker_that_is_cancelled_as_it_returns, .ranks = 2),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
