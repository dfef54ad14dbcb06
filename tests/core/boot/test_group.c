/* Start-up among threads that share a name, and through the caller's own exchange. */
#include "attempt.h"

#include "base/clock.h"

#include <pthread.h>

static void *run(void *rank)
{
    attempt_run(rank);
    return NULL;
}

static void run_all(attempt *ranks, size_t count)
{
    pthread_t threads[16];
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run, &ranks[i]), 0);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static attempt member(const char *group, int rank, int size)
{
    return (attempt){.options = {.group = group, .rank = rank, .ranks = size}};
}

static void groups_keep_apart_and_names_come_free(void **state)
{
    (void)state;
    attempt ranks[8];
    for (int i = 0; i < 8; i++) {
        ranks[i] = i < 5 ? member("five", i, 5) : member("three", i - 5, 3);
        ranks[i].worlds = 30;
        ranks[i].longest = 4096;
    }
    run_all(ranks, 8);
    for (int i = 0; i < 8; i++)
        attempt_expect(&ranks[i], FERRY_OK, "");
}

static void a_rank_taken_twice_fails_both(void **state)
{
    (void)state;
    attempt ranks[] = {member("g", 1, 3), member("g", 1, 3)};
    run_all(ranks, 2);
    for (int i = 0; i < 2; i++)
        attempt_expect(&ranks[i], FERRY_ERR_MISMATCH, "thread group 'g' as rank 1");
}

static void differing_sizes_fail_both(void **state)
{
    (void)state;
    attempt ranks[] = {member("g", 0, 2), member("g", 8, 9)};
    run_all(ranks, 2);
    for (int i = 0; i < 2; i++)
        attempt_expect(&ranks[i], FERRY_ERR_MISMATCH, "all must give the same number");
}

static void a_member_that_leaves_is_named(void **state)
{
    (void)state;
    attempt ranks[] = {member("g", 0, 3), member("g", 1, 3), member("g", 2, 3)};
    ranks[1].quits = true;
    run_all(ranks, 3);
    attempt_expect(&ranks[0], FERRY_ERR_PEER_LOST, "rank 1 left");
    attempt_expect(&ranks[2], FERRY_ERR_PEER_LOST, "rank 1 left");
}

static void the_deadline_names_the_missing(void **state)
{
    (void)state;
    attempt alone = member("g", 2, 9);
    alone.options.settings = "boot.timeout = 20ms";
    attempt_run(&alone);
    attempt_expect(&alone, FERRY_ERR_TIMEOUT, "ranks 0, 1, 3-8 of 9 have not arrived");
}

static int refuse(const void *mine, void *all, size_t bytes, void *context)
{
    (void)mine, (void)all, (void)bytes;
    return *(int *)context;
}

static void a_failed_exchange_is_reported(void **state)
{
    (void)state;
    int result = 17;
    attempt rank = {.options = {.exchange = refuse, .exchange_context = &result, .ranks = 2}};
    attempt_run(&rank);
    attempt_expect(&rank, FERRY_ERR_TRANSPORT, "exchange function returned 17");
}

static void a_communicator_that_nobody_adopts_is_no_world_of_one(void **state)
{
    attempt rank = {.options = {.adopt = state, .settings = "boot.plugins = absent:f()"}};
    attempt_run(&rank);
    attempt_expect(&rank, FERRY_ERR_PLUGIN, "libferry-absent.so");
}

static int64_t seconds_allowed(const char *settings)
{
    attempt rank = member("g", 0, 1);
    rank.options.settings = settings;
    attempt_run(&rank);
    attempt_expect(&rank, FERRY_OK, "");
    return rank.timeout / SECOND;
}

static void a_short_timeout_shortens_the_default_deadline(void **state)
{
    (void)state;
    assert_int_equal(seconds_allowed("timeout = off"), 120);
    assert_int_equal(seconds_allowed("timeout = 1h"), 120);
    assert_int_equal(seconds_allowed("timeout = 30s"), 30);
    assert_int_equal(seconds_allowed("timeout = 200ms"), 10);
    assert_int_equal(seconds_allowed("timeout = 30s\nboot.timeout = 120s"), 120);
    assert_int_equal(seconds_allowed("timeout = 30s\nboot.timeout = off"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_keep_apart_and_names_come_free),
        cmocka_unit_test(a_rank_taken_twice_fails_both),
        cmocka_unit_test(differing_sizes_fail_both),
        cmocka_unit_test(a_member_that_leaves_is_named),
        cmocka_unit_test(the_deadline_names_the_missing),
        cmocka_unit_test(a_short_timeout_shortens_the_default_deadline),
        cmocka_unit_test(a_failed_exchange_is_reported),
        cmocka_unit_test(a_communicator_that_nobody_adopts_is_no_world_of_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
