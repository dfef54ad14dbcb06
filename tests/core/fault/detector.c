/* The failure detector, under the transport that FERRY_BACKEND names. */
#include "harness.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { VICTIM = 3 };
enum { READY, STRUCK, NOTICED };

static void expect_failure(ferry_comm *world, ferry_status got, ferry_status wanted, int rank)
{
    int concerned = -1;
    CHECK(got == wanted);
    CHECK(ferry_comm_status(world, &concerned) == wanted && concerned == rank);
}

static ferry_status wait_for_anyone(ferry_comm *world)
{
    return ferry_recv(world, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, 0, NULL);
}

/* ---- Failures ------------------------------------------------------------------------------- */

/* The child holds the transport's connections open until all have noticed. */
static void a_dead_rank_is_named_although_its_child_lives_on(ferry_comm *world)
{
    const int others = ferry_size(world) - 1;
    if (ferry_rank(world) == VICTIM) {
        job_await(READY, others);
        if (fork() == 0) {
            alarm(90);
            job_await(NOTICED, others);
            _exit(0);
        }
        raise(SIGKILL);
    }
    job_signal(READY);
    expect_failure(world, wait_for_anyone(world), FERRY_ERR_PEER_LOST, VICTIM);
    CHECK(error_says("rank 3 (host "));
    job_signal(NOTICED);
}

/* Of 12 ranks, 0 is no neighbor of 3. The ranks between them stay outside Ferry, or are stopped. */
static void news_passes_busy_and_stopped_ranks(ferry_comm *world)
{
    if (ferry_rank(world) == VICTIM) {
        job_await(STRUCK, 1);
        if (fork() == 0) {
            alarm(90);
            job_await(NOTICED, 1);
            _exit(0);
        }
        raise(SIGKILL);
    }
    if (ferry_rank(world) == 0) {
        job_await(READY, ferry_size(world) - 2);
        job_stop(1);
        job_stop(2);
        job_signal(STRUCK);
    } else {
        job_signal(READY);
        job_await(NOTICED, 1);
    }
    expect_failure(world, wait_for_anyone(world), FERRY_ERR_PEER_LOST, VICTIM);
    for (int stopped = 1; stopped <= 2 && ferry_rank(world) == 0; stopped++)
        job_resume(stopped);
    job_signal(NOTICED);
}

static void an_abort_outruns_the_death_that_follows_it(ferry_comm *world)
{
    if (ferry_rank(world) == VICTIM) {
        job_await(READY, ferry_size(world) - 1);
        CHECK_OK(ferry_abort(world, "the input is missing"));
        kill(getpid(), SIGKILL);
    }
    job_signal(READY);
    expect_failure(world, wait_for_anyone(world), FERRY_ERR_ABORTED, VICTIM);
    CHECK(error_says("the input is missing"));
}

/* ---- Life cycle ----------------------------------------------------------------------------- */

/* Over a transport that waits for nobody in ferry_finalize(). */
static void a_rank_that_has_finalized_is_never_lost(int rank)
{
    ferry_comm *const world = job_join(NULL);
    ferry_comm *pair = NULL;
    CHECK_OK(ferry_comm_split(world, rank < 2, 0, &pair));
    if (rank < 2) {
        for (int other = 2; other < ferry_size(world); other++)
            job_await_end(other);
        pause_for(0.1);
        exercise(pair);
    }
    CHECK_OK(ferry_finalize(world));
}

static void the_detector_outlives_a_failure_and_not_its_world(int rank)
{
    CHECK_OK(ferry_finalize(job_join(NULL))); /* a sanitizer starts a thread of its own */
    job_meet();
    pause_for(0.05);
    const int threads = count_threads();
    const int descriptors = count_descriptors();
    ferry_comm *const world = job_join(NULL);
    job_meet();
    if (rank == 0)
        CHECK_OK(ferry_abort(world, NULL));
    CHECK_EQUAL(wait_for_anyone(world), FERRY_ERR_ABORTED);
    job_meet();
    pause_for(0.05);
    CHECK_EQUAL(count_threads(), threads + 1);
    job_meet();
    CHECK_OK(ferry_finalize(world));
    EVENTUALLY(count_threads() == threads);
    CHECK_EQUAL(count_descriptors(), descriptors);
}

/* The plugin `declining` asks for the detector for the world and for each split. */
static void an_open_that_declines_leaves_nothing_behind(int rank)
{
    ferry_comm *world = job_join(NULL);
    ferry_comm *half = NULL;
    CHECK_OK(ferry_comm_split(world, rank % 2, 0, &half));
    job_meet();
    pause_for(0.05);
    const int threads = count_threads();
    const int descriptors = count_descriptors();
    job_meet();
    CHECK_OK(ferry_finalize(world));

    char backends[64];
    snprintf(backends, sizeof backends, "declining,%s", getenv("FERRY_BACKEND"));
    setenv("FERRY_BACKEND", backends, 1);
    world = job_join(NULL);
    CHECK_OK(ferry_comm_split(world, rank % 2, 0, &half));
    EVENTUALLY(count_threads() == threads);
    CHECK_EQUAL(count_descriptors(), descriptors);
    exercise(half);
    exercise(world);
    job_meet();
    CHECK_OK(ferry_finalize(world));
}

static void an_unknown_interface_is_refused_with_the_cure(int rank)
{
    (void)rank;
    const ferry_options options = job_options("socket.interface = absent0");
    CHECK_ERROR(ferry_init(&options, &(ferry_comm *){NULL}), FERRY_ERR_CONFIG,
                "'absent0' is up and has an address; check socket.interface");
}

/* ---- The detector's port -------------------------------------------------------------------- */

static int strays;

/* The detector's is the first TCP listener of this process. */
static bool find_port(struct sockaddr_in *address)
{
    for (int descriptor = 0; descriptor < 128; descriptor++) {
        int listens = 0;
        socklen_t length = sizeof listens;
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &length);
        length = sizeof *address;
        if (listens && getsockname(descriptor, (struct sockaddr *)address, &length) == 0 &&
            address->sin_family != AF_UNIX)
            return true;
    }
    return false;
}

static void call_by_mistake(void)
{
    struct sockaddr_in address = {0};
    if (!find_port(&address))
        return;
    CHECK(address.sin_family == AF_INET && address.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
    static const char zeros[16];
    for (size_t bytes = 0; bytes <= sizeof zeros; bytes += 8, strays++) {
        const int stray = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(connect(stray, (struct sockaddr *)&address, sizeof address) == 0);
        CHECK(write(stray, zeros, bytes) == (ssize_t)bytes);
        if (bytes > 0)
            close(stray);
    }
}

static void stray_connections_do_no_harm(ferry_comm *world)
{
    struct sockaddr_in address = {0};
    CHECK(strays > 0 && !find_port(&address));
    pause_for(0.1);
    CHECK_OK(ferry_barrier(world));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(a_dead_rank_is_named_although_its_child_lives_on, .ranks = 5,
                 .killed = 1 << VICTIM),
        TEST_JOB(news_passes_busy_and_stopped_ranks, .ranks = 12, .killed = 1 << VICTIM),
        TEST_JOB(an_abort_outruns_the_death_that_follows_it, .ranks = 6, .killed = 1 << VICTIM),
        TEST_PROGRAM(a_rank_that_has_finalized_is_never_lost, .ranks = 5),
        TEST_PROGRAM(the_detector_outlives_a_failure_and_not_its_world, .ranks = 3),
        TEST_PROGRAM(an_open_that_declines_leaves_nothing_behind, .ranks = 4),
        TEST_PROGRAM(an_unknown_interface_is_refused_with_the_cure, .ranks = 2),
        TEST_JOB(stray_connections_do_no_harm, .ranks = 3, .in_exchange = call_by_mistake),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
