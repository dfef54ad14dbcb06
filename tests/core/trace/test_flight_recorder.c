/* What ranks say, unasked, of a failure or a stall. */
#include "clock.h"

/* Moves the clock on by `step` seconds at a time. */
static ferry_status await_failure(ferry_comm *world, double step)
{
    while (ferry_comm_status(world, NULL) == FERRY_OK)
        clock_skip(step);
    return ferry_comm_status(world, NULL);
}

/* Lets time pass until a rank has warned, and then minutes more, in which it must not warn again.
 */
static void outlast_the_warning(void)
{
    while (!job_has_logged("the wait goes on"))
        clock_skip(1);
    for (int second = 0; second < 180; second++)
        clock_skip(1);
}

static void stay_away(ferry_comm *world)
{
    int32_t value = 0;
    ferry_request *receive;
    for (int i = 0; i < 10; i++)
        CHECK_OK(ferry_allreduce(world, &value, &value, 1, FERRY_INT32, FERRY_SUM));
    CHECK_OK(ferry_bcast(world, &value, 1, FERRY_INT32, 0)); /* which shows nothing of rank 1 */
    if (ferry_rank(world) == 1) {
        CHECK_OK(ferry_irecv(world, &value, 1, FERRY_INT32, FERRY_ANY_SOURCE, 4, &receive));
        CHECK_OK(ferry_cancel(&receive));
        CHECK_OK(ferry_irecv(world, &value, 1, FERRY_INT32, 0, 7, &receive));
        job_meet();
        CHECK_EQUAL(await_failure(world, 0.1), FERRY_ERR_TIMEOUT);
    } else {
        job_meet();
        CHECK(ferry_barrier(world) == FERRY_ERR_TIMEOUT);
    }
    CHECK_CONTAINS(ferry_last_error(), "barrier #12 on world: rank 0 has waited 50 s for rank 1 (");
    CHECK_CONTAINS(ferry_last_error(), "; rank 1 is known to have reached allreduce #10 on world;");
}

static void after_a_timeout_each_rank_lists_its_last_calls(void)
{
    const char *const log =
        clock_job((job){.ranks = 2, .body = stay_away, .settings = "timeout = 50s"});
    CHECK_EQUAL(count_of("ferry[1] warning: call ", log), 8);
    CHECK_CONTAINS(log, "call 6 of 13: allreduce #6 of 1 int32 with sum on world\n");
    CHECK_CONTAINS(log, "call 11 of 13: bcast #11 of 1 int32 at root 0 on world\n");
    CHECK_CONTAINS(log, "12 of 13: recv from any rank with tag 4 of up to 4 bytes on world: canc");
    CHECK_CONTAINS(log, "13 of 13: recv from rank 0 with tag 7 of up to 4 bytes on world: running");
    CHECK_CONTAINS(log, "ferry[0] warning: call 12 of 12: barrier #12 on world: running\n");
}

static void disagree(ferry_comm *world)
{
    int32_t value = 0;
    ferry_comm *copy;
    CHECK(!ferry_comm_dup(world, &copy) && !ferry_barrier(copy) && !ferry_comm_free(copy));
    job_meet(); /* or a slow rank would fail in those calls */
    CHECK(ferry_allreduce(world, &value, &value, 1, FERRY_INT32,
                          ferry_rank(world) == 2 ? FERRY_MAX : FERRY_SUM) == FERRY_ERR_MISMATCH);
}

static void after_a_mismatch_all_ranks_speak(void)
{
    const char *const log = clock_job((job){.ranks = 5, .body = disagree});
    CHECK_EQUAL(count_of("the world has failed: the ranks of world disagree", log), 5);
    CHECK_CONTAINS(log, "call 2 of 3: barrier #1 on a communicator since freed\n");
    CHECK_CONTAINS(log, "ferry[2] warning: call 3 of 3: allreduce #2 of 1 int32 with max on world");
    CHECK_CONTAINS(log, "call 3 of 3: allreduce #2 of 1 int32 with sum on world");
}

static void give_up(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    if (rank == 0)
        CHECK(!ferry_recv(world, NULL, 0, FERRY_BYTE, 1, 3, NULL) && !ferry_abort(world, "no"));
    else
        CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 0, 3));
    CHECK_EQUAL(await_failure(world, 0), FERRY_ERR_ABORTED);
}

static void so_they_do_after_an_abort_unless_silenced(void)
{
    CHECK(strcmp(clock_job((job){.ranks = 2, .body = give_up, .settings = "log = error"}), "") ==
          0);
    CHECK_CONTAINS(
        clock_job((job){.ranks = 2, .body = give_up}),
        "ferry[1] warning: call 1 of 1: send to rank 0 with tag 3 of 0 bytes on world\n");
}

static void come_late(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    CHECK_OK(ferry_barrier(world));
    job_meet();
    if (rank == 1)
        outlast_the_warning();
    if (rank == 2)
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, 1, 0, NULL));
    if (rank == 1)
        CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 2, 0));
    CHECK_OK(ferry_barrier(world));
}

static void a_stalled_collective_says_so_once_and_goes_on(void)
{
    const char *const log = clock_job((job){.ranks = 3, .body = come_late});
    CHECK_EQUAL(count_of("ferry[0] warning: barrier #2 on world: rank 0 has waited 60 s for "
                         "rank 1 (",
                         log),
                1);
    CHECK_CONTAINS(log, "rank 1 is known to have reached barrier #1 on world; the wait goes on");
    CHECK_EQUAL(count_of("recv", log), 0);
}

static void await_an_unwanted_send(ferry_comm *world)
{
    if (ferry_rank(world) == 1) {
        outlast_the_warning();
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL));
        return;
    }
    ferry_request *send;
    CHECK(!ferry_issend(world, NULL, 0, FERRY_BYTE, 1, 0, &send) && !ferry_withdraw(send));
    CHECK_OK(ferry_wait(&send, NULL));
}

static void so_does_a_send_that_was_to_be_withdrawn(void)
{
    const char *const log = clock_job((job){.ranks = 2, .body = await_an_unwanted_send});
    CHECK_EQUAL(count_of("; a send cannot be taken back; the wait goes on", log), 1);
}

/* It polls for 150 s. */
static void poll_for_the_late(ferry_comm *world)
{
    ferry_request *requests[2];
    if (ferry_rank(world) == 1) {
        job_await(0, 600);
        CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 0, 0));
    }
    CHECK_OK(ferry_ibarrier(world, &requests[0]));
    if (ferry_rank(world) == 1) {
        CHECK_OK(ferry_wait(&requests[0], NULL));
        return;
    }
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &requests[1]));
    for (; requests[0] || requests[1]; job_signal(0)) {
        CHECK(ferry_test(&requests[0], NULL) <= FERRY_AGAIN);
        CHECK(ferry_test(&requests[1], NULL) <= FERRY_AGAIN);
        clock_skip(0.25);
    }
}

static void so_does_one_that_is_polled(void)
{
    const char *const log = clock_job((job){.ranks = 2, .body = poll_for_the_late});
    CHECK_EQUAL(count_of("barrier #1 on world: rank 0 has waited 60 s for rank 1 (", log), 1);
    CHECK_EQUAL(count_of("recv", log), 0);
}

/* Each skip is a quarter of the timeout. Rank 1 makes no call. */
static void poll_until_timeout(ferry_comm *world)
{
    ferry_request *barrier, *watched;
    if (ferry_rank(world) == 1) {
        CHECK_EQUAL(await_failure(world, 0), FERRY_ERR_TIMEOUT);
        return;
    }
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &watched));
    for (int i = 0; i < 15; i++, clock_skip(25))
        CHECK(!ferry_has_ended(watched, NULL) && ferry_iprobe(world, 1, 0, NULL) == FERRY_AGAIN);
    CHECK_OK(ferry_ibarrier(world, &barrier));
    int tests = 0;
    for (; tests < 100 && ferry_test(&barrier, NULL) == FERRY_AGAIN; tests++)
        clock_skip(25);
    CHECK(tests >= 10 && ferry_comm_status(world, NULL) == FERRY_ERR_TIMEOUT);
    CHECK_CONTAINS(ferry_last_error(), "barrier #1 on world: rank 0 has waited 100 s for rank 1 (");
}

static void reap_until_timeout(ferry_comm *world)
{
    ferry_request *both[2];
    if (ferry_rank(world) == 1) {
        CHECK_EQUAL(await_failure(world, 0), FERRY_ERR_TIMEOUT);
        return;
    }
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &both[0]));
    CHECK_OK(ferry_issend(world, NULL, 0, FERRY_BYTE, 1, 7, &both[1]));
    for (int i = 0; i < 15; i++, clock_skip(25))
        CHECK(!ferry_peek(both[1]));
    for (int i = 0; i < 15; i++, clock_skip(25)) {
        ferry_request *some[2] = {both[1]};
        CHECK_OK(ferry_isend(world, NULL, 0, FERRY_BYTE, FERRY_NO_RANK, 0, &some[1]));
        CHECK(!ferry_waitsome(2, some, &(size_t){2}, NULL, NULL) && some[0] && !some[1]);
    }
    ferry_status status = FERRY_AGAIN;
    for (int i = 0; i < 100 && status == FERRY_AGAIN; i++, clock_skip(25))
        status = ferry_reap(2, both, &(size_t){2}, NULL, NULL);
    CHECK(status == FERRY_ERR_TIMEOUT && error_says("send to rank 1 with tag 7"));
}

static void a_send_times_out_anywhere_in_an_array_but_only_if_awaited(void)
{
    clock_job((job){.ranks = 2, .body = reap_until_timeout, .settings = "timeout = 100s"});
}

static void a_loop_of_tests_times_out_but_a_few_or_a_look_out_do_not(void)
{
    clock_job((job){.ranks = 2, .body = poll_until_timeout, .settings = "timeout = 100s"});
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(after_a_timeout_each_rank_lists_its_last_calls),
                               TEST(after_a_mismatch_all_ranks_speak),
                               TEST(so_they_do_after_an_abort_unless_silenced),
                               TEST(a_stalled_collective_says_so_once_and_goes_on),
                               TEST(so_does_a_send_that_was_to_be_withdrawn),
                               TEST(so_does_one_that_is_polled),
                               TEST(a_send_times_out_anywhere_in_an_array_but_only_if_awaited),
                               TEST(a_loop_of_tests_times_out_but_a_few_or_a_look_out_do_not)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
