/* Promise 10: what a process looks like before, while and after it uses Ferry, on the backend that
 * the environment names. */
#include "ranks.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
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
    ferry_comm *world = ranks_join(settings);
    exercise(world);
    CHECK(ferry_send(world, NULL, 0, FERRY_BYTE, -5, 0) == FERRY_ERR_ARGUMENT);
    ranks_meet();
    if (rank == 0)
        CHECK_OK(ferry_abort(world, "on purpose"));
    CHECK(ferry_barrier(world) == FERRY_ERR_ABORTED);
    CHECK_OK(ferry_finalize(world));
}

static void live(void)
{
    ferry_comm *world = ranks_join(NULL);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

static int entries_in(const char *path)
{
    DIR *folder = opendir(path);
    CHECK(folder != NULL);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count - 2;
}

static void prints_nothing_on_stdout(int rank)
{
    FILE *captured = tmpfile();
    CHECK(captured && dup2(fileno(captured), STDOUT_FILENO) >= 0);
    live_and_fail(rank, rank == 0 ? "log = debug" : NULL);
    fflush(stdout);
    CHECK(lseek(STDOUT_FILENO, 0, SEEK_END) == 0);
    fclose(captured);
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
    ferry_comm *world = ranks_join(NULL);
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
    ferry_comm *world = ranks_join(NULL);
    exercise(world);
    ranks_meet();
    if (rank != 0)
        _exit(0);
    ferry_status status;
    while ((status = ferry_send(world, data, sizeof data, FERRY_BYTE, 1, 0)) == FERRY_OK)
        usleep(1000);
    CHECK(status == FERRY_ERR_PEER_LOST);
    CHECK_OK(ferry_finalize(world));
}

/* ---- Threads -------------------------------------------------------------------------------- */

static int own_policy, exchanges;
static ferry_exchange plain_exchange;

static int exchange_under_own_policy(const void *mine, void *all, size_t bytes, void *context)
{
    CHECK(prctl(PR_MCE_KILL_GET, 0, 0, 0, 0) == own_policy);
    exchanges++;
    return plain_exchange(mine, all, bytes, context);
}

/* Ferry marks helpers with such a policy. A thread or child would inherit it from this one. */
static void no_code_of_the_programs_has_another_policy_for_memory_errors(int rank)
{
    static const int policies[] = {PR_MCE_KILL_DEFAULT, PR_MCE_KILL_EARLY, PR_MCE_KILL_LATE};
    own_policy = policies[rank];
    CHECK(prctl(PR_MCE_KILL, PR_MCE_KILL_SET, own_policy, 0, 0) == 0);
    ferry_options options = ranks_options(NULL);
    plain_exchange = options.exchange;
    options.exchange = exchange_under_own_policy;
    ferry_comm *world = NULL;
    CHECK_OK(ferry_init(&options, &world));
    CHECK(exchanges > 0 && prctl(PR_MCE_KILL_GET, 0, 0, 0, 0) == own_policy);
    CHECK_OK(ferry_finalize(world));
}

static void *join_and_be_cancelled_too_late(void *world)
{
    *(ferry_comm **)world = ranks_join(NULL);
    pthread_cancel(pthread_self());
    return NULL;
}

/* Ferry looks at /proc when the maker exits, and open() acts on a pending cancellation. */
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
    ferry_comm *world = ranks_join(NULL);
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
    ferry_comm *world = ranks_join(NULL);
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
    const int descriptors = entries_in("/proc/self/fd"), threads = entries_in("/proc/self/task");
    const int mappings = shared_mappings(false);
    for (int round = 0; round < 10; round++) {
        live();
        live_and_fail(rank, NULL);
    }
    CHECK(entries_in("/proc/self/fd") == descriptors);
    CHECK(entries_in("/proc/self/task") == threads);
    CHECK(shared_mappings(false) == mappings);
}

static void worlds_are_independent(int rank)
{
    ferry_comm *first = ranks_join(NULL), *second = ranks_join(NULL);
    ferry_request *request;
    CHECK_OK(ferry_irecv(first, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &request));
    exercise(second);
    CHECK(ferry_test(&request, NULL) == FERRY_AGAIN);
    ranks_meet();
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
    exercise(ranks_join(NULL));
    CHECK(named_descriptors() == named_before && shared_mappings(true) == 0);
    ranks_meet();
    raise(SIGKILL);
}

static void leaves_no_file_when_killed(void **state)
{
    (void)state;
    assert_non_null(mkdtemp(scratch));
    const bool killed = ranks_end_by(SIGKILL, 3, die_in_use);
    assert_int_equal(rmdir(scratch), 0); /* only an empty folder can go */
    assert_true(killed);
}

/* ---- Waiting -------------------------------------------------------------------------------- */

static void a_long_wait_sleeps(int rank)
{
    ferry_comm *world = ranks_join(NULL);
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
    ferry_comm *const worlds[2] = {ranks_join(NULL), ranks_join(NULL)};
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_RANKS(3, prints_nothing_on_stdout),
        IN_RANKS(3, leaves_signals_alone),
        IN_RANKS(3, bears_a_stream_of_signals),
        IN_RANKS(2, gets_no_sigpipe_from_a_dead_peer),
        IN_RANKS(3, survives_fork_and_system),
        IN_RANKS(3, passes_no_descriptor_to_exec),
        IN_RANKS(3, starts_again_and_keeps_nothing),
        IN_RANKS(3, worlds_are_independent),
        IN_RANKS(2, requests_of_two_worlds_are_not_taken_together),
        cmocka_unit_test(leaves_no_file_when_killed),
        IN_RANKS(3, a_long_wait_sleeps),
        IN_RANKS(3, no_code_of_the_programs_has_another_policy_for_memory_errors),
        IN_RANKS(2, outlives_a_maker_that_is_cancelled_as_it_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
