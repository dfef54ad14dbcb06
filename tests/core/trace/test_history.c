/* What ranks say, unasked, of a failure or a stall. */
#include "job.h"

#include <stdatomic.h>
#include <string.h>

/* With this haste, a minute takes a quarter of a second. */
enum { HASTE = 250 };

static ferry_status await_failure(ferry_comm *world)
{
    while (ferry_comm_status(world, NULL) == FERRY_OK)
        nap(1);
    return ferry_comm_status(world, NULL);
}

static int stay_away(ferry_comm *world)
{
    int32_t value = 0;
    ferry_request *receive;
    for (int i = 0; i < 10; i++)
        CHECK(!ferry_allreduce(world, &value, &value, 1, FERRY_INT32, FERRY_SUM));
    CHECK(!ferry_bcast(world, &value, 1, FERRY_INT32, 0)); /* which shows nothing of rank 1 */
    if (ferry_rank(world) == 1) {
        CHECK(!ferry_irecv(world, &value, 1, FERRY_INT32, FERRY_ANY_SOURCE, 4, &receive));
        CHECK(!ferry_cancel(&receive));
        CHECK(!ferry_irecv(world, &value, 1, FERRY_INT32, 0, 7, &receive));
        CHECK(await_failure(world) == FERRY_ERR_TIMEOUT);
    } else {
        CHECK(ferry_barrier(world) == FERRY_ERR_TIMEOUT);
    }
    CHECK(strstr(ferry_last_error(), "barrier #12 on world: rank 0 has waited 1 s for rank 1 ("));
    CHECK(strstr(ferry_last_error(), "; rank 1 is known to have reached allreduce #10 on world;"));
    return 0;
}

static void after_a_timeout_each_rank_lists_its_last_calls(void **state)
{
    (void)state;
    const char *const log = job_run((job){2, stay_away, .settings = "timeout = 1s"});
    assert_int_equal(count_of("ferry[1] warning: call ", log), 8);
    assert_contains(log, "call 6 of 13: allreduce #6 of 1 int32 with sum on world\n");
    assert_contains(log, "call 11 of 13: bcast #11 of 1 int32 at root 0 on world\n");
    assert_contains(log, "12 of 13: recv from any rank with tag 4 of up to 4 bytes on world: canc");
    assert_contains(log,
                    "13 of 13: recv from rank 0 with tag 7 of up to 4 bytes on world: running");
    assert_contains(log, "ferry[0] warning: call 12 of 12: barrier #12 on world: running\n");
}

static int disagree(ferry_comm *world)
{
    static atomic_int ready;
    int32_t value = 0;
    ferry_comm *copy;
    CHECK(!ferry_comm_dup(world, &copy) && !ferry_barrier(copy) && !ferry_comm_free(copy));
    for (ready++; ready < ferry_size(world);) /* or a slow rank would fail in those calls */
        nap(1);
    CHECK(ferry_allreduce(world, &value, &value, 1, FERRY_INT32,
                          ferry_rank(world) == 2 ? FERRY_MAX : FERRY_SUM) == FERRY_ERR_MISMATCH);
    return 0;
}

static void after_a_mismatch_all_ranks_speak(void **state)
{
    (void)state;
    const char *const log = job_run((job){5, disagree, .settings = NULL});
    assert_int_equal(count_of("the world has failed: the ranks of world disagree", log), 5);
    assert_contains(log, "call 2 of 3: barrier #1 on a communicator since freed\n");
    assert_contains(log,
                    "ferry[2] warning: call 3 of 3: allreduce #2 of 1 int32 with max on world");
    assert_contains(log, "call 3 of 3: allreduce #2 of 1 int32 with sum on world");
}

static int give_up(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    if (rank == 0)
        CHECK(!ferry_recv(world, NULL, 0, FERRY_BYTE, 1, 3, NULL) && !ferry_abort(world, "no"));
    else
        CHECK(!ferry_send(world, NULL, 0, FERRY_BYTE, 0, 3));
    return await_failure(world) != FERRY_ERR_ABORTED;
}

static void so_they_do_after_an_abort_unless_silenced(void **state)
{
    (void)state;
    assert_string_equal(job_run((job){2, give_up, .settings = "log = error"}), "");
    assert_contains(
        job_run((job){2, give_up, .settings = NULL}),
        "ferry[1] warning: call 1 of 1: send to rank 0 with tag 3 of 0 bytes on world\n");
}

static int come_late(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    CHECK(!ferry_barrier(world));
    if (rank == 1)
        nap(4 * 60000 / HASTE);
    if (rank == 2)
        CHECK(!ferry_recv(world, NULL, 0, FERRY_BYTE, 1, 0, NULL));
    if (rank == 1)
        CHECK(!ferry_send(world, NULL, 0, FERRY_BYTE, 2, 0));
    return ferry_barrier(world);
}

static void a_stalled_collective_says_so_once_and_goes_on(void **state)
{
    (void)state;
    const char *const log = job_run((job){3, come_late, .haste = HASTE});
    assert_int_equal(count_of("ferry[0] warning: barrier #2 on world: rank 0 has waited 60 s for "
                              "rank 1 (",
                              log),
                     1);
    assert_contains(log, "rank 1 is known to have reached barrier #1 on world; the wait goes on");
    assert_int_equal(count_of("recv", log), 0);
}

static int await_an_unwanted_send(ferry_comm *world)
{
    if (ferry_rank(world) == 1) {
        nap(4 * 60000 / HASTE);
        return ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL);
    }
    ferry_request *send;
    CHECK(!ferry_issend(world, NULL, 0, FERRY_BYTE, 1, 0, &send) && !ferry_withdraw(send));
    return ferry_wait(&send, NULL);
}

static void so_does_a_send_that_was_to_be_withdrawn(void **state)
{
    (void)state;
    const char *const log = job_run((job){2, await_an_unwanted_send, .haste = HASTE});
    assert_int_equal(count_of("; a send cannot be taken back; the wait goes on", log), 1);
}

/* Far longer than a minute, and with enough tests however loaded the machine is. */
static int poll_for_the_late(ferry_comm *world)
{
    static atomic_int tests;
    ferry_request *requests[2];
    if (ferry_rank(world) == 1) {
        while (tests < 600)
            nap(1);
        CHECK(!ferry_send(world, NULL, 0, FERRY_BYTE, 0, 0));
    }
    CHECK(!ferry_ibarrier(world, &requests[0]));
    if (ferry_rank(world) == 1)
        return ferry_wait(&requests[0], NULL);
    CHECK(!ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &requests[1]));
    for (; requests[0] || requests[1]; tests++) {
        CHECK(ferry_test(&requests[0], NULL) <= FERRY_AGAIN);
        CHECK(ferry_test(&requests[1], NULL) <= FERRY_AGAIN);
        nap(1);
    }
    return 0;
}

static void so_does_one_that_is_polled(void **state)
{
    (void)state;
    const char *const log = job_run((job){2, poll_for_the_late, .haste = HASTE});
    assert_int_equal(count_of("barrier #1 on world: rank 0 has waited 60 s for rank 1 (", log), 1);
    assert_int_equal(count_of("recv", log), 0);
}

/* With haste, each nap is a quarter of the timeout. Rank 1 makes no call. */
static int poll_until_timeout(ferry_comm *world)
{
    ferry_request *barrier, *watched;
    if (ferry_rank(world) == 1)
        return await_failure(world) != FERRY_ERR_TIMEOUT;
    CHECK(!ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &watched));
    for (int i = 0; i < 15; i++, nap(25))
        CHECK(!ferry_has_ended(watched, NULL) && ferry_iprobe(world, 1, 0, NULL) == FERRY_AGAIN);
    CHECK(!ferry_ibarrier(world, &barrier));
    int tests = 0;
    for (; tests < 100 && ferry_test(&barrier, NULL) == FERRY_AGAIN; tests++)
        nap(25);
    CHECK(tests >= 10 && ferry_comm_status(world, NULL) == FERRY_ERR_TIMEOUT);
    CHECK(strstr(ferry_last_error(), "barrier #1 on world: rank 0 has waited 100 s for rank 1 ("));
    return 0;
}

static int reap_until_timeout(ferry_comm *world)
{
    ferry_request *both[2];
    if (ferry_rank(world) == 1)
        return await_failure(world) != FERRY_ERR_TIMEOUT;
    CHECK(!ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &both[0]));
    CHECK(!ferry_issend(world, NULL, 0, FERRY_BYTE, 1, 7, &both[1]));
    for (int i = 0; i < 15; i++, nap(25))
        CHECK(!ferry_peek(both[1]));
    for (int i = 0; i < 15; i++, nap(25)) {
        ferry_request *some[2] = {both[1]};
        CHECK(!ferry_isend(world, NULL, 0, FERRY_BYTE, FERRY_NO_RANK, 0, &some[1]));
        CHECK(!ferry_waitsome(2, some, &(size_t){2}, NULL, NULL) && some[0] && !some[1]);
    }
    ferry_status status = FERRY_AGAIN;
    for (int i = 0; i < 100 && status == FERRY_AGAIN; i++, nap(25))
        status = ferry_reap(2, both, &(size_t){2}, NULL, NULL);
    CHECK(status == FERRY_ERR_TIMEOUT && strstr(ferry_last_error(), "send to rank 1 with tag 7"));
    return 0;
}

static void a_send_times_out_anywhere_in_an_array_but_only_if_awaited(void **state)
{
    (void)state;
    job_run((job){2, reap_until_timeout, "timeout = 100s", .haste = 1000});
}

static void a_loop_of_tests_times_out_but_a_few_or_a_look_out_do_not(void **state)
{
    (void)state;
    job_run((job){2, poll_until_timeout, "timeout = 100s", .haste = 1000});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(after_a_timeout_each_rank_lists_its_last_calls),
        cmocka_unit_test(after_a_mismatch_all_ranks_speak),
        cmocka_unit_test(so_they_do_after_an_abort_unless_silenced),
        cmocka_unit_test(a_stalled_collective_says_so_once_and_goes_on),
        cmocka_unit_test(so_does_a_send_that_was_to_be_withdrawn),
        cmocka_unit_test(so_does_one_that_is_polled),
        cmocka_unit_test(a_send_times_out_anywhere_in_an_array_but_only_if_awaited),
        cmocka_unit_test(a_loop_of_tests_times_out_but_a_few_or_a_look_out_do_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
