/* Failed worlds of two ranks over MPI: buffers come back, nothing hangs, and the job still ends. */
#include "worlds.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

static unsigned char *map_long(int value)
{
    void *buffer =
        mmap(NULL, LONG_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(buffer != MAP_FAILED);
    return memset(buffer, value, LONG_BYTES);
}

/* From here on any use of the buffer crashes the rank, or fails its peer's MPI. */
static void forbid(unsigned char *buffer)
{
    CHECK(mprotect(buffer, LONG_BYTES, PROT_NONE) == 0);
}

/* A new world drives MPI on both ranks, and so whatever is left of the old one. */
static void start_again(ferry_comm *failed)
{
    CHECK_OK(ferry_finalize(failed));
    ferry_comm *world = start(NULL);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

/* Long messages cross, and one rank aborts after `steps` polls: so before they are matched, while
 * they move, and after. */
static void abort_after(const char *settings, size_t bytes, int steps, bool synchronous)
{
    ferry_comm *world = start(settings);
    const int other = 1 - ferry_rank(world);
    unsigned char *out = map_long(1);
    unsigned char *in = map_long(0);
    ferry_request *requests[2] = {NULL, NULL};
    CHECK_OK(ferry_barrier(world));
    ferry_irecv(world, in, bytes, FERRY_BYTE, other, 0, &requests[0]);
    (synchronous ? ferry_issend : ferry_isend)(world, out, bytes, FERRY_BYTE, other, 0,
                                               &requests[1]);
    if (other == 1) {
        for (int step = 0; step < steps; step++) {
            usleep(200);
            CHECK_OK(ferry_comm_status(world, NULL));
        }
        CHECK_OK(ferry_abort(world, "enough"));
    }
    if (requests[0] && ferry_wait(&requests[0], NULL) == FERRY_OK)
        CHECK(holds_only(in, bytes, 1));
    CHECK_ERROR(ferry_barrier(world), FERRY_ERR_ABORTED, "enough");
    forbid(in);
    forbid(out);
    start_again(world);
}

static bool plugin_is_starved;

#ifndef __SANITIZE_ADDRESS__ /* which has a realloc() of its own */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own name */
void *__libc_realloc(void *memory, size_t bytes);

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) void *realloc(void *memory, size_t bytes)
{
    Dl_info caller;
    if (plugin_is_starved && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "/ferry/mpi-"))
        return NULL;
    return __libc_realloc(memory, bytes);
}
#endif

/* Rank 1 runs out of room for requests in the middle of a message. If its RTS had gone, rank 0
 * would wait for its slices, and never read the news behind them. The news needs room too. */
static void starve_between_slices(void)
{
    ferry_comm *world = start(NULL);
    unsigned char *out = map_long(1);
    CHECK_OK(ferry_barrier(world));
    plugin_is_starved = ferry_rank(world) == 1;
    for (ferry_status status = FERRY_OK; plugin_is_starved && status == FERRY_OK;) {
        ferry_request *request = NULL;
        status = ferry_isend(world, out, SLICED_BYTES, FERRY_BYTE, 0, 0, &request);
        if (status == FERRY_OK) /* this one keeps its request, and so fills the table */
            status = ferry_isend(world, out, LONG_BYTES / 16, FERRY_BYTE, 0, 0, &request);
    }
    CHECK_ERROR(ferry_barrier(world), FERRY_ERR_RESOURCE, "out of memory");
    plugin_is_starved = false;
    forbid(out);
    start_again(world);
}

static void abort_in_transfer(void)
{
    for (int steps = 0; steps < 4; steps++) {
        abort_after(NULL, LONG_BYTES, steps, false);
        abort_after(NULL, steps % 2 ? 8 : LONG_BYTES, steps, true);
        abort_after(NULL, steps % 2 ? LONG_BYTES : 8, steps, true);
        abort_after("timeout = 60s", LONG_BYTES, steps, false);
        abort_after(steps < 2 ? NULL : "timeout = 60s", SLICED_BYTES, steps % 2, false);
    }
}

/* Rank 0 has left Ferry, and stays away from MPI, by the time rank 1 sends to it. Rank 1 says that
 * its call has returned with a signal. */
static void send_to_departed(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (int aborted = 0; aborted < 2; aborted++) {
        ferry_comm *world = start(NULL);
        const int other = 1 - ferry_rank(world);
        int pids[2] = {(int)getpid(), (int)getpid()};
        CHECK_OK(ferry_allgather(world, &pids[1 - other], pids, 1, FERRY_INT32));
        if (other == 1) {
            CHECK(sigwaitinfo(&signals, NULL) == SIGUSR1);
            if (aborted)
                CHECK_OK(ferry_abort(world, NULL));
            CHECK_OK(ferry_finalize(world));
        }
        kill(pids[other], SIGUSR1);
        CHECK(sigwaitinfo(&signals, NULL) == SIGUSR1);
        if (other == 0) {
            CHECK(ferry_send(world, map_long(1), LONG_BYTES, FERRY_BYTE, 0, 0) ==
                  (aborted ? FERRY_ERR_ABORTED : FERRY_ERR_PEER_LOST));
            CHECK_OK(ferry_finalize(world));
            kill(pids[0], SIGUSR1);
        }
    }
}

/* MPI_Finalize must find no window left. */
static void abort_with_window(void)
{
    ferry_comm *world = start(on_own_host("mpi.blocking = on"));
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, 100, &window));
    if (ferry_rank(world) == 0) {
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, 1, 0, NULL));
        CHECK_OK(ferry_abort(world, NULL));
    } else {
        CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 0, 0));
    }
    CHECK(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL) == FERRY_ERR_ABORTED);
    start_again(world);
}

static void wait_for_finalized(size_t bytes, bool collective)
{
    ferry_comm *world = start(NULL);
    unsigned char *buffer = map_long(0);
    if (ferry_rank(world) == 0) {
        const ferry_status status = collective
                                        ? ferry_bcast(world, buffer, bytes, FERRY_BYTE, 1)
                                        : ferry_ssend(world, buffer, bytes, FERRY_BYTE, 1, 0);
        CHECK_ERROR(status, FERRY_ERR_PEER_LOST, "finalized");
    }
    forbid(buffer);
    start_again(world);
}

static void finalized_peer(void)
{
    wait_for_finalized(LONG_BYTES, false);
    wait_for_finalized(8, true);
}

static bool is_stopped(pid_t pid)
{
    char path[64];
    char state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
    fclose(file);
    return state == 'T';
}

/* Rank 1 stops in the middle of an exchange, and resumes only after rank 0 has timed out and has
 * its buffers back. */
static void stopped_peer(void)
{
    ferry_comm *world = start("timeout = 2s");
    const int other = 1 - ferry_rank(world);
    unsigned char *out = map_long(1);
    unsigned char *in = map_long(0);
    ferry_request *requests[2];
    int pid = (int)getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    CHECK_OK(ferry_isend(world, out, LONG_BYTES, FERRY_BYTE, other, 0, &requests[0]));
    if (other == 0) {
        raise(SIGSTOP);
        if (ferry_recv(world, in, LONG_BYTES, FERRY_BYTE, 0, 0, NULL) == FERRY_OK)
            CHECK(holds_only(in, LONG_BYTES, 1));
        CHECK(ferry_barrier(world) == FERRY_ERR_TIMEOUT);
    } else {
        while (!is_stopped(pid))
            usleep(1000);
        CHECK_OK(ferry_irecv(world, in, LONG_BYTES, FERRY_BYTE, 1, 0, &requests[1]));
        CHECK(ferry_waitall(2, requests, NULL) == FERRY_ERR_TIMEOUT);
        forbid(in);
        forbid(out);
        kill(pid, SIGCONT);
    }
    start_again(world);
}

/* In these two the job must end, though rank 1 never would. */
static void leave_alone(bool fail_first)
{
    ferry_comm *world = fail_first ? start("mpi.exit_timeout = 200ms") : start_on_separate_hosts();
    CHECK_OK(ferry_barrier(world));
    while (ferry_rank(world) == 1)
        pause();
    if (fail_first) {
        CHECK_OK(ferry_abort(world, NULL));
        CHECK_OK(ferry_finalize(world));
    }
    puts("rank 0 exits");
    fflush(stdout);
}

static void exit_after_failure(void)
{
    leave_alone(true);
}

static void exit_without_finalize(void)
{
    leave_alone(false);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(abort_in_transfer),  TEST(starve_between_slices),
                               TEST(abort_with_window),  TEST(send_to_departed),
                               TEST(finalized_peer),     TEST(stopped_peer),
                               TEST(exit_after_failure), TEST(exit_without_finalize)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
