/* Ranks that finalize early, late or in different orders (promises 9 and 10). */
#include "job.h"

#include <dirent.h>
#include <signal.h>
#include <string.h>

static int awaited;

/* Rank 0 first speaks to the others when they are already in ferry_finalize(). */
static void wait_for_the_departed(ferry_comm *world)
{
    if (ferry_rank(world) != 0) {
        if (ferry_rank(world) == 1)
            MUST(ferry_send(world, "last", 5, FERRY_BYTE, 0, 0));
        return;
    }
    char text[5] = "";
    MUST(ferry_probe(world, 1, 0, NULL));
    pause_for(0.2);
    MUST(ferry_recv(world, text, sizeof text, FERRY_BYTE, 1, 0, NULL));
    REQUIRE(strcmp(text, "last") == 0);
    REQUIRE(ferry_recv(world, NULL, 0, FERRY_BYTE, awaited, 0, NULL) == FERRY_ERR_PEER_LOST);
    REQUIRE(strstr(ferry_last_error(), "has finalized"));
}

static void waiting_for_a_rank_that_has_finalized_fails(void **state)
{
    (void)state;
    awaited = 3;
    job_run(&(job){.ranks = 6, .body = wait_for_the_departed});
    awaited = FERRY_ANY_SOURCE;
    job_run(&(job){.ranks = 6, .body = wait_for_the_departed});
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
    MUST(ferry_send(world, "late", 5, FERRY_BYTE, 1, 0));
}

static void a_short_first_send_to_a_rank_that_has_finalized_ends(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 2, .body = send_to_the_departed});
}

/* Rank 0 has not called Ferry yet when rank 1 begins to finalize. */
static void leave_micro_messages(ferry_comm *world)
{
    static const size_t lengths[] = {8, FERRY_MICRO_BYTES_MAX, 8};
    unsigned char text[FERRY_MICRO_BYTES_MAX];
    if (ferry_rank(world) == 1) {
        for (int i = 0; i < 3; i++)
            MUST(ferry_micro_send(world, memset(text, i + 1, lengths[i]), lengths[i], 0));
        job_signal(0);
        return;
    }
    job_await(0, 1);
    pause_for(0.05);
    for (int i = 0; i < 3; i++) {
        ferry_message got;
        while (ferry_micro_recv(world, text, sizeof text, &got) == FERRY_AGAIN)
            REQUIRE(job_await(0, 1) < 10);
        REQUIRE(got.bytes == lengths[i] && holds_only(text, lengths[i], i + 1));
    }
}

static void a_first_micro_message_outlasts_its_senders_finalize(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 2, .body = leave_micro_messages});
    job_run(
        &(job){.ranks = 2, .settings = "ucx.transports = sm,self", .body = leave_micro_messages});
}

static void work_on_without_rank_0(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    int go_on = rank != 0;
    for (const double start = seconds_now(); go_on; pause_for(0.02)) {
        go_on = seconds_now() - start < 1.5;
        MUST(rank == 1 ? ferry_ssend(world, &go_on, 1, FERRY_INT32, 2, 0)
                       : ferry_recv(world, &go_on, 1, FERRY_INT32, 1, 0, NULL));
    }
}

static void an_idle_rank_may_finalize_longer_than_the_timeout_before_the_rest(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 3, .settings = "timeout = 1s", .body = work_on_without_rank_0});
}

static bool stops;

/* Rank 2 goes on only once all the others have returned from ferry_finalize(). */
static void hold_up_the_rest(ferry_comm *world)
{
    MUST(ferry_barrier(world));
    if (ferry_rank(world) != 2)
        return;
    if (stops)
        (void)raise(SIGSTOP);
    job_await(0, ferry_size(world) - 1);
    REQUIRE(ferry_barrier(world) == FERRY_ERR_TIMEOUT);
}

static void release_rank_2(void)
{
    job_signal(0);
    if (job_rank() == 0 && stops) {
        job_await(0, 4);
        job_resume(2);
    }
}

static void a_timeout_ends_the_wait_for_a_rank_that_is_stuck(void **state)
{
    (void)state;
    for (int way = 0; way < 2; way++) {
        stops = way;
        assert_non_null(strstr(job_run(&(job){.ranks = 5,
                                              .settings = "timeout = 1s",
                                              .body = hold_up_the_rest,
                                              .after_finalize = release_rank_2}),
                               "finalize: rank 2 (host "));
    }
}

static ferry_comm *second;

/* Rank 0 first speaks to the others in the second world when they have left it. */
static void open_a_second_world(ferry_comm *world)
{
    MUST(job_init(&second));
    if (ferry_rank(world) == 0)
        return;
    if (ferry_rank(world) == 1)
        MUST(ferry_send(second, "last", 5, FERRY_BYTE, 0, 0));
    MUST(ferry_finalize(second));
}

static int thread_count(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    REQUIRE(folder && closedir(folder) == 0);
    return count;
}

static void end_the_second_world(void)
{
    if (job_rank() == 0) {
        char text[5] = "";
        MUST(ferry_recv(second, text, sizeof text, FERRY_BYTE, 1, 0, NULL));
        REQUIRE(strcmp(text, "last") == 0);
        if (awaited) {
            REQUIRE(ferry_recv(second, NULL, 0, FERRY_BYTE, awaited, 0, NULL) ==
                    FERRY_ERR_PEER_LOST);
            REQUIRE(strstr(ferry_last_error(), "has finalized"));
        }
        MUST(ferry_finalize(second));
    }
    while (thread_count() > 1)
        pause_for(0.001);
}

static void two_worlds_may_be_finalized_in_opposite_orders(void **state)
{
    (void)state;
    const job crossed = {
        .ranks = 3, .body = open_a_second_world, .after_finalize = end_the_second_world};
    awaited = 0;
    assert_string_equal(job_run(&crossed), "");
    awaited = 2;
    job_run(&crossed);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiting_for_a_rank_that_has_finalized_fails),
        cmocka_unit_test(a_short_first_send_to_a_rank_that_has_finalized_ends),
        cmocka_unit_test(a_first_micro_message_outlasts_its_senders_finalize),
        cmocka_unit_test(an_idle_rank_may_finalize_longer_than_the_timeout_before_the_rest),
        cmocka_unit_test(a_timeout_ends_the_wait_for_a_rank_that_is_stuck),
        cmocka_unit_test(two_worlds_may_be_finalized_in_opposite_orders),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
