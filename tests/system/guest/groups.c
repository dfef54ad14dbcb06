/* Ranks that are threads: the program's own in named groups, and those of ferry_run_threads(). */
#include "harness.h"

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

static void groups_form_side_by_side(void)
{
    member members[] = {
        {.group = "red", .rank = 2, .ranks = 3},  {.group = "blue", .rank = 1, .ranks = 2},
        {.group = "red", .rank = 0, .ranks = 3},  {.group = "green", .rank = 0, .ranks = 1},
        {.group = "blue", .rank = 0, .ranks = 2}, {.group = "red", .rank = 1, .ranks = 3}};
    const size_t count = LENGTH(members);
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(pthread_create(&members[i].thread, NULL, join_twice, &members[i]), 0);
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(pthread_join(members[i].thread, NULL), 0);
}

static void a_group_that_never_fills_times_out(void)
{
    ferry_options options = {
        .size = sizeof options, .settings = "boot.timeout = 50ms", .group = "few", .ranks = 2};
    ferry_comm *world;
    CHECK_EQUAL(ferry_init(&options, &world), FERRY_ERR_TIMEOUT);
    options.rank = 2;
    CHECK_EQUAL(ferry_init(&options, &world), FERRY_ERR_ARGUMENT);
    options.rank = 0;
    options.ranks = 1; /* the name is free again */
    CHECK_OK(ferry_init(&options, &world));
    CHECK_OK(ferry_finalize(world));
}

static int give_up_on_rank_1(ferry_comm *world, void *released)
{
    if (ferry_rank(world) == 1)
        return 7;
    *(atomic_int *)released += ferry_barrier(world) == FERRY_ERR_ABORTED;
    return 0;
}

static void a_body_that_fails_aborts_all(void)
{
    atomic_int released = 0;
    CHECK_EQUAL(ferry_run_threads(4, NULL, give_up_on_rank_1, &released), FERRY_ERR_ABORTED);
    CHECK(error_says("rank 1"));
    CHECK_EQUAL(released, 3);
}

static int check_level(ferry_comm *world, void *wanted)
{
    exercise(world);
    return ferry_thread_level_provided(world) != *(ferry_thread_level *)wanted;
}

/* The conformance suite lets a transport give less. These two have no reason to. */
static void every_thread_level_is_provided(void)
{
    for (ferry_thread_level level = FERRY_THREAD_DEFAULT; level <= FERRY_THREAD_MULTIPLE; level++) {
        const ferry_options options = {.size = sizeof options, .thread_level = level};
        ferry_thread_level wanted = level ? level : FERRY_THREAD_SERIALIZED;
        CHECK_OK(ferry_run_threads(2, &options, check_level, &wanted));
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(groups_form_side_by_side),
        TEST(a_group_that_never_fills_times_out),
        TEST(a_body_that_fails_aborts_all),
        TEST(every_thread_level_is_provided),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
