/* Ranks that finalize early, late or in different orders. */
#include "harness.h"

#include <signal.h>
#include <string.h>

static int awaited;

/* Rank 0 first speaks to the others when they are already in ferry_finalize(). */
static void wait_for_the_departed(ferry_comm *world)
{
    if (ferry_rank(world) != 0) {
        if (ferry_rank(world) == 1)
            CHECK_OK(ferry_send(world, "last", 5, FERRY_BYTE, 0, 0));
        return;
    }
    char text[5] = "";
    CHECK_OK(ferry_probe(world, 1, 0, NULL));
    pause_for(0.2);
    CHECK_OK(ferry_recv(world, text, sizeof text, FERRY_BYTE, 1, 0, NULL));
    CHECK(strcmp(text, "last") == 0);
    CHECK(ferry_recv(world, NULL, 0, FERRY_BYTE, awaited, 0, NULL) == FERRY_ERR_PEER_LOST);
    CHECK(error_says("has finalized"));
}

static void waiting_for_a_rank_that_has_finalized_fails(void)
{
    awaited = 3;
    job_run((job){.ranks = 6, .body = wait_for_the_departed});
    awaited = FERRY_ANY_SOURCE;
    job_run((job){.ranks = 6, .body = wait_for_the_departed});
}

/* Over TCP the first send waits for a hello, which a rank in ferry_finalize() must still say. */
static void send_to_the_departed(ferry_comm *world)
{
    if (ferry_rank(world) == 1) {
        job_signal(0);
        return;
    }
    job_await(0, 1);
    pause_for(0.05);
    CHECK_OK(ferry_send(world, "late", 5, FERRY_BYTE, 1, 0));
}

static void a_short_first_send_to_a_rank_that_has_finalized_ends(void)
{
    job_run((job){.ranks = 2, .body = send_to_the_departed});
}

/* Rank 0 has not called Ferry yet when rank 1 begins to finalize. */
static void leave_micro_messages(ferry_comm *world)
{
    static const size_t lengths[] = {8, FERRY_MICRO_BYTES_MAX, 8};
    unsigned char text[FERRY_MICRO_BYTES_MAX];
    if (ferry_rank(world) == 1) {
        for (int i = 0; i < 3; i++)
            CHECK_OK(ferry_micro_send(world, memset(text, i + 1, lengths[i]), lengths[i], 0));
        job_signal(0);
        return;
    }
    job_await(0, 1);
    pause_for(0.05);
    for (int i = 0; i < 3; i++) {
        ferry_message got;
        EVENTUALLY(ferry_micro_recv(world, text, sizeof text, &got) == FERRY_OK);
        CHECK(got.bytes == lengths[i] && holds_only(text, lengths[i], i + 1));
    }
}

static void a_first_micro_message_outlasts_its_senders_finalize(void)
{
    job_run((job){.ranks = 2, .body = leave_micro_messages});
    job_run(
        (job){.ranks = 2, .settings = "ucx.transports = sm,self", .body = leave_micro_messages});
}

static void work_on_without_rank_0(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    int go_on = rank != 0;
    for (const double start = seconds_now(); go_on; pause_for(0.02)) {
        go_on = seconds_now() - start < 3.5;
        CHECK_OK(rank == 1 ? ferry_ssend(world, &go_on, 1, FERRY_INT32, 2, 0)
                           : ferry_recv(world, &go_on, 1, FERRY_INT32, 1, 0, NULL));
    }
}

static void an_idle_rank_may_finalize_longer_than_the_timeout_before_the_rest(void)
{
    job_run((job){.ranks = 3, .settings = "timeout = 2s", .body = work_on_without_rank_0});
}

/* Rank 0's sends to its host's other rank end at once, and reach neither ucx nor a poll. */
static void calls_within_a_host_count_as_activity(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    CHECK_OK(ferry_barrier(world));
    int go_on = rank < 2;
    for (const double start = seconds_now(); go_on; pause_for(rank == 0 ? 0.1 : 0)) {
        go_on = seconds_now() - start < 4;
        CHECK_OK(rank == 0 ? ferry_send(world, &go_on, 1, FERRY_INT32, 1, 0)
                           : ferry_recv(world, &go_on, 1, FERRY_INT32, 0, 0, NULL));
    }
}

static bool stops;

/* Rank 2 goes on only once all the others have returned from ferry_finalize(). */
static void hold_up_the_rest(int rank)
{
    ferry_comm *const world = job_join(NULL);
    job_meet();
    if (rank == 2) {
        if (stops)
            (void)raise(SIGSTOP);
        job_await(0, 4);
        CHECK_EQUAL(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL), FERRY_ERR_TIMEOUT);
    }
    CHECK_OK(ferry_finalize(world));
    job_signal(0);
    if (rank == 0 && stops) {
        job_await(0, 4);
        job_resume(2);
    }
}

static void a_timeout_ends_the_wait_for_a_rank_that_is_stuck(void)
{
    for (int way = 0; way < 2; way++) {
        stops = way;
        const job stuck = {
            .ranks = 5, .settings = "timeout = 2s", .captured = true, .program = hold_up_the_rest};
        CHECK_CONTAINS(job_run(stuck), "finalize: rank 2 (host ");
    }
}

/* Rank 0 first speaks to the others in the second world when they have left it. */
static void finalize_in_opposite_orders(int rank)
{
    ferry_comm *const first = job_join(NULL);
    ferry_comm *const second = job_join(NULL);
    if (rank == 1)
        CHECK_OK(ferry_send(second, "last", 5, FERRY_BYTE, 0, 0));
    CHECK_OK(ferry_finalize(rank == 0 ? first : second));
    if (rank == 0) {
        char text[5] = "";
        CHECK_OK(ferry_recv(second, text, sizeof text, FERRY_BYTE, 1, 0, NULL));
        CHECK(strcmp(text, "last") == 0);
        if (awaited)
            CHECK_ERROR(ferry_recv(second, NULL, 0, FERRY_BYTE, awaited, 0, NULL),
                        FERRY_ERR_PEER_LOST, "has finalized");
    }
    CHECK_OK(ferry_finalize(rank == 0 ? second : first));
    EVENTUALLY(count_threads() == 1);
}

static void two_worlds_may_be_finalized_in_opposite_orders(void)
{
    const job crossed = {.ranks = 3, .captured = true, .program = finalize_in_opposite_orders};
    awaited = 0;
    CHECK(!*job_run(crossed));
    awaited = 2;
    job_run(crossed);
}

/* Rank 0's process ends as soon as it has finalized the failed world. */
static void a_failed_world_waits_for_one_that_lingers(int rank)
{
    ferry_comm *const failing = job_join("log = error");
    ferry_comm *const sound = job_join(NULL);
    if (rank == 0) {
        CHECK_OK(ferry_finalize(sound));
        CHECK_OK(ferry_abort(failing, NULL));
        job_signal(0);
        CHECK_OK(ferry_finalize(failing));
        CHECK(job_has_happened(1));
        return;
    }
    job_await(0, 1);
    for (int i = 0; i < 50; i++, pause_for(0.01))
        CHECK_OK(ferry_comm_status(sound, NULL));
    job_signal(1);
    CHECK_OK(ferry_finalize(sound));
    CHECK_OK(ferry_finalize(failing));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(waiting_for_a_rank_that_has_finalized_fails),
        TEST(a_short_first_send_to_a_rank_that_has_finalized_ends),
        TEST(a_first_micro_message_outlasts_its_senders_finalize),
        TEST(an_idle_rank_may_finalize_longer_than_the_timeout_before_the_rest),
        TEST_JOB(calls_within_a_host_count_as_activity, .hosts = "aabb",
                 .settings = "timeout = 2s\nbackend = inmem,ucx"),
        TEST(a_timeout_ends_the_wait_for_a_rank_that_is_stuck),
        TEST(two_worlds_may_be_finalized_in_opposite_orders),
        TEST_PROGRAM(a_failed_world_waits_for_one_that_lingers, .ranks = 2),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
