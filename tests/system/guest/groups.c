/* Ranks that are threads: the program's own in named groups, and those of ferry_run_threads(). */
#include "ranks.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    const char *group;
    int rank, ranks;
    pthread_t thread;
} member;

static void *join_twice(void *arg)
{
    const member *m = arg;
    const ferry_options options = {
        .size = sizeof options, .group = m->group, .rank = m->rank, .ranks = m->ranks};
    for (int round = 0; round < 2; round++) {
        ferry_comm *world;
        char letter = *m->group;
        CHECK_OK(ferry_init(&options, &world));
        CHECK(ferry_rank(world) == m->rank && ferry_size(world) == m->ranks);
        CHECK_OK(ferry_bcast(world, &letter, 1, FERRY_BYTE, 0));
        CHECK(letter == *m->group);
        exercise(world);
        CHECK_OK(ferry_finalize(world));
    }
    return NULL;
}

static void groups_form_side_by_side(void **state)
{
    (void)state;
    member members[] = {
        {.group = "red", .rank = 2, .ranks = 3},  {.group = "blue", .rank = 1, .ranks = 2},
        {.group = "red", .rank = 0, .ranks = 3},  {.group = "green", .rank = 0, .ranks = 1},
        {.group = "blue", .rank = 0, .ranks = 2}, {.group = "red", .rank = 1, .ranks = 3}};
    const size_t count = sizeof members / sizeof *members;
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&members[i].thread, NULL, join_twice, &members[i]), 0);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_join(members[i].thread, NULL), 0);
}

static void a_group_that_never_fills_times_out(void **state)
{
    (void)state;
    ferry_options options = {
        .size = sizeof options, .settings = "boot.timeout = 50ms", .group = "few", .ranks = 2};
    ferry_comm *world;
    assert_int_equal(ferry_init(&options, &world), FERRY_ERR_TIMEOUT);
    options.rank = 2;
    assert_int_equal(ferry_init(&options, &world), FERRY_ERR_ARGUMENT);
    options.rank = 0;
    options.ranks = 1; /* the name is free again */
    assert_int_equal(ferry_init(&options, &world), FERRY_OK);
    assert_int_equal(ferry_finalize(world), FERRY_OK);
}

static int give_up_on_rank_1(ferry_comm *world, void *released)
{
    if (ferry_rank(world) == 1)
        return 7;
    *(atomic_int *)released += ferry_barrier(world) == FERRY_ERR_ABORTED;
    return 0;
}

static void a_body_that_fails_aborts_all(void **state)
{
    (void)state;
    atomic_int released = 0;
    assert_int_equal(ferry_run_threads(4, NULL, give_up_on_rank_1, &released), FERRY_ERR_ABORTED);
    assert_true(error_says("rank 1"));
    assert_int_equal(released, 3);
}

static int check_level(ferry_comm *world, void *wanted)
{
    exercise(world);
    return ferry_thread_level_provided(world) != *(ferry_thread_level *)wanted;
}

/* The conformance suite lets a transport give less. These two have no reason to. */
static void every_thread_level_is_provided(void **state)
{
    (void)state;
    for (ferry_thread_level level = FERRY_THREAD_DEFAULT; level <= FERRY_THREAD_MULTIPLE; level++) {
        const ferry_options options = {.size = sizeof options, .thread_level = level};
        ferry_thread_level wanted = level ? level : FERRY_THREAD_SERIALIZED;
        assert_int_equal(ferry_run_threads(2, &options, check_level, &wanted), FERRY_OK);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_form_side_by_side),
        cmocka_unit_test(a_group_that_never_fills_times_out),
        cmocka_unit_test(a_body_that_fails_aborts_all),
        cmocka_unit_test(every_thread_level_is_provided),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
