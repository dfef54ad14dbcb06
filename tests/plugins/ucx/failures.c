/* How worlds over ucx fail: ranks that are killed, stopped or aborted in the middle of something.
 */
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONG = 16 << 20, VICTIM = 3 };
enum { PROBED, READY, STRUCK, FINISHED };

static void expect_failure(ferry_comm *world, ferry_status got, ferry_status wanted, int rank)
{
    int concerned = -1;
    CHECK(got == wanted);
    CHECK(ferry_comm_status(world, &concerned) == wanted && concerned == rank);
}

/* ---- Killed --------------------------------------------------------------------------------- */

static int fatal_round;

static void die_in_traffic(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    const int size = ferry_size(world);
    unsigned char *out = filled(LONG / 16, rank);
    unsigned char *in = filled(LONG / 16, 0);
    /* The subject is a death in mid-transfer, so all connections are made first. */
    for (int step = 1; step < size; step++) {
        ferry_request *request = NULL;
        CHECK_OK(ferry_issend(world, NULL, 0, FERRY_BYTE, (rank + step) % size, 0, &request));
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, (rank + size - step) % size, 0, NULL));
        CHECK_OK(ferry_wait(&request, NULL));
    }
    ferry_window *window = NULL;
    ferry_status status = ferry_window_create(world, LONG / 16, &window);
    for (int round = 0; status == FERRY_OK; round++) {
        const size_t bytes = (size_t)LONG / 16 >> (round % 4 * 3);
        const int from = (rank + size - 1) % size;
        ferry_request *requests[2] = {NULL, NULL};
        (void)ferry_irecv(world, in, bytes, FERRY_BYTE, from, 0, &requests[0]);
        (void)ferry_isend(world, out, bytes, FERRY_BYTE, (rank + 1) % size, 0, &requests[1]);
        (void)ferry_put(window, out, bytes, from, 0);
        if (rank == VICTIM && round == fatal_round && ferry_comm_status(world, NULL) == FERRY_OK)
            kill(getpid(), SIGKILL);
        (void)ferry_waitall(2, requests, NULL);
        status = ferry_fence(window);
        CHECK(status != FERRY_OK || holds_only(in, bytes, from));
    }
    expect_failure(world, status, FERRY_ERR_PEER_LOST, VICTIM);
    free(out);
    free(in);
}

static void a_rank_killed_in_mid_transfer_is_named(void)
{
    for (fatal_round = 0; fatal_round < 5; fatal_round++)
        job_run((job){.ranks = 4, .body = die_in_traffic, .killed = 1U << VICTIM});
}

/* ---- Stopped -------------------------------------------------------------------------------- */

/* Rank 1 has announced a long message, which rank 0's receive matches. It resumes after rank 0 has
 * timed out, and must reach neither that buffer, nor the one that rank 0 was sending, nor the
 * window. */
static void a_peer_that_resumes_touches_no_buffer(ferry_comm *world)
{
    unsigned char *out = filled(LONG, 1);
    unsigned char *in = filled(LONG, 1);
    ferry_request *requests[2] = {NULL, NULL};
    ferry_window *window = NULL;
    const int other = 1 - ferry_rank(world);
    CHECK_OK(ferry_register(world, in, LONG));
    CHECK_OK(ferry_register(world, out, LONG));
    CHECK_OK(ferry_window_create(world, 64, &window));
    CHECK_OK(ferry_put(window, out, 64, other, 0));
    CHECK_OK(ferry_fence(window));

    if (ferry_rank(world) == 1) {
        CHECK_OK(ferry_isend(world, out, LONG, FERRY_BYTE, 0, 0, &requests[0]));
        job_signal(READY);
        job_await(STRUCK, 1);
        (void)ferry_put(window, out, 64, 0, 0);
        (void)ferry_irecv(world, in, LONG, FERRY_BYTE, 0, 0, &requests[1]);
        CHECK(ferry_waitall(2, requests, NULL) == FERRY_ERR_TIMEOUT);
        CHECK(holds_only(in, LONG, 1));
        job_signal(FINISHED);
    } else {
        job_await(READY, 1);
        job_stop(1);
        CHECK_OK(ferry_isend(world, out, LONG, FERRY_BYTE, 1, 0, &requests[0]));
        CHECK_OK(ferry_irecv(world, in, LONG, FERRY_BYTE, 1, 0, &requests[1]));
        CHECK(ferry_waitall(2, requests, NULL) == FERRY_ERR_TIMEOUT);
        memset(in, 9, LONG);
        memset(out, 9, LONG);
        memset(ferry_window_base(window), 9, 64);
        job_signal(STRUCK);
        job_resume(1);
        job_await(FINISHED, 1);
        CHECK(holds_only(in, LONG, 9) && holds_only(ferry_window_base(window), 64, 9));
    }
    CHECK_OK(ferry_finalize(world));
    _exit(0);
}

static void time_rank_0_alone(void)
{
    if (job_rank() == 0)
        setenv("FERRY_TIMEOUT", "1500ms", 1);
}

/* With no timeout, rank 1 has begun to take a long message when its sender aborts and reuses the
 * buffer. The sender does not wait for it. */
static void a_receiver_never_sees_a_buffer_that_was_taken_back(ferry_comm *world)
{
    unsigned char *const buffer = filled(LONG, ferry_rank(world) == 0);
    ferry_request *request = NULL;
    exercise(world);
    if (ferry_rank(world) == 0) {
        CHECK_OK(ferry_isend(world, buffer, LONG, FERRY_BYTE, 1, 0, &request));
        while (!job_has_happened(PROBED))
            CHECK_EQUAL(ferry_test(&request, NULL), FERRY_AGAIN);
        job_meet();
        job_await(READY, 1);
        job_stop(1);
        CHECK_OK(ferry_abort(world, NULL));
        CHECK_EQUAL(ferry_wait(&request, NULL), FERRY_ERR_ABORTED);
        memset(buffer, 9, LONG);
        job_signal(STRUCK);
        job_resume(1);
        job_await(FINISHED, 1);
    } else {
        CHECK_OK(ferry_probe(world, 0, 0, NULL));
        job_signal(PROBED);
        job_meet();
        CHECK_OK(ferry_irecv(world, buffer, LONG, FERRY_BYTE, 0, 0, &request));
        job_signal(READY);
        job_await(STRUCK, 1);
        CHECK_EQUAL(ferry_wait(&request, NULL), FERRY_ERR_ABORTED);
        CHECK(!memchr(buffer, 9, LONG));
        job_signal(FINISHED);
    }
    free(buffer);
}

/* ---- Aborted in a set-up call --------------------------------------------------------------- */

static void *set_up_until_it_fails(void *comm)
{
    ferry_window *window = NULL;
    ferry_comm *part = NULL;
    ferry_status status = FERRY_OK;
    while (status == FERRY_OK) {
        if ((status = ferry_window_create(comm, 4096, &window)) == FERRY_OK &&
            (status = ferry_window_free(window)) == FERRY_OK &&
            (status = ferry_comm_split(comm, 0, 0, &part)) == FERRY_OK)
            status = ferry_comm_free(part);
    }
    CHECK_EQUAL(status, FERRY_ERR_ABORTED);
    return NULL;
}

static bool in_threads;

/* Rank 0 aborts while a second thread of every rank sets things up, or while the other ranks do. */
static void abort_during_set_up(int rank)
{
    for (int round = 0; round < 12; round++) {
        ferry_comm *const world = job_join(NULL);
        ferry_comm *busy = NULL;
        pthread_t thread = 0;
        CHECK_OK(ferry_comm_split(world, !in_threads && rank > 0, 0, &busy));
        job_meet();
        CHECK(!in_threads || pthread_create(&thread, NULL, set_up_until_it_fails, busy) == 0);
        if (rank == 0) {
            pause_for(0.0004 * round * round);
            CHECK_OK(ferry_abort(world, NULL));
        } else if (in_threads) {
            CHECK_EQUAL(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL), FERRY_ERR_ABORTED);
        } else {
            set_up_until_it_fails(busy);
        }
        CHECK(!in_threads || pthread_join(thread, NULL) == 0);
        CHECK_OK(ferry_finalize(world));
    }
}

static void an_abort_ends_set_up_calls_at_any_thread_level(void)
{
    for (int way = 0; way < 2; way++) {
        in_threads = way;
        job_run((job){.hosts = "abc",
                      .settings = "log = error",
                      .thread_level = in_threads ? FERRY_THREAD_MULTIPLE : FERRY_THREAD_SINGLE,
                      .program = abort_during_set_up});
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_rank_killed_in_mid_transfer_is_named),
        TEST_JOB(a_peer_that_resumes_touches_no_buffer, .ranks = 2,
                 .before_init = time_rank_0_alone),
        TEST_JOB(a_receiver_never_sees_a_buffer_that_was_taken_back, .ranks = 2),
        TEST(an_abort_ends_set_up_calls_at_any_thread_level),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
