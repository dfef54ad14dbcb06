/* Who goes on after a failure, and who is refused. */
#include "survivors.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { WENT_ON, ENDED };

static ferry_comm *join_all(const char *settings)
{
    ferry_comm *const world = job_join(settings);
    job_meet();
    return world;
}

static void several_die_and_rank_0_among_them(int rank)
{
    ferry_comm *world = join_all("switch = west");
    CHECK_EQUAL(ferry_generation(world), 0);
    CHECK_EQUAL(ferry_old_rank(world, 0), -1);
    if (rank == 0 || rank == 3)
        raise(SIGKILL);
    CHECK_EQUAL(ferry_barrier(world), FERRY_ERR_PEER_LOST);
    world = shrink_to(world, "1245");
    CHECK_CONTAINS(ferry_switch_name(world, 0), "west");
    job_meet();
    if (rank != 4)
        raise(SIGKILL);
    CHECK_OK(ferry_finalize(shrink_to(world, "2")));
}

static void a_forked_child_does_not_stand_for_its_parent(int rank)
{
    ferry_comm *const world = join_all("boot.timeout = off");
    if (rank == 0 && fork() == 0) {
        job_await(WENT_ON, 1);
        _exit(0);
    }
    if (rank == 0)
        raise(SIGKILL);
    CHECK_OK(ferry_finalize(shrink_to(world, "1")));
    job_signal(WENT_ON);
}

/* It comes back only when the others have ended, and so look as dead ranks do. */
static void a_stopped_rank_is_given_up(int rank)
{
    ferry_comm *world = join_all(NULL), *next = NULL;
    if (rank == 0) {
        raise(SIGSTOP);
        CHECK_ERROR(ferry_shrink(world, &next), FERRY_ERR_PEER_LOST, "rank 0 was given up");
        CHECK(!next);
        CHECK_ERROR(ferry_shrink(world, &next), FERRY_ERR_ARGUMENT, "finalize it");
        CHECK_OK(ferry_finalize(world));
        return;
    }
    job_await_stop(0);
    CHECK_OK(ferry_comm_set_timeout(world, 0.3));
    CHECK_EQUAL(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL), FERRY_ERR_TIMEOUT);
    CHECK_OK(ferry_finalize(shrink_to(world, "12")));
    job_signal(ENDED);
    job_await(ENDED, 2);
    if (rank == 1)
        job_resume(0);
}

/* Nothing speaks against a rank that computes, so it is awaited for longer than a suspect. */
static void a_late_rank_is_awaited(int rank)
{
    ferry_comm *const world = join_all(NULL);
    if (rank == 3)
        raise(SIGKILL);
    if (rank == 0)
        pause_for(1.3);
    CHECK_OK(ferry_finalize(shrink_to(world, "012")));
}

static void a_minority_does_not_go_on(int rank)
{
    ferry_comm *world = join_all("boot.timeout = 2s"), *next = NULL;
    if (rank == 1) {
        CHECK_ERROR(ferry_shrink(world, &next), FERRY_ERR_PEER_LOST, "are no majority");
        job_signal(ENDED);
    } else { /* it may have been alive for all that rank 1 knew, and rank 1 is now gone */
        job_await(ENDED, 1);
        world = shrink_to(world, "0");
    }
    CHECK_OK(ferry_finalize(world));
}

static void *abort_until_ended(void *world)
{
    for (; !job_has_happened(ENDED); pause_for(0.01))
        CHECK_OK(ferry_abort(world, NULL));
    return NULL;
}

static void an_abort_ends_the_wait(int rank)
{
    ferry_comm *world = join_all("boot.timeout = off"), *next = NULL;
    if (rank == 0) {
        pthread_t aborter;
        CHECK(pthread_create(&aborter, NULL, abort_until_ended, world) == 0);
        CHECK_ERROR(ferry_shrink(world, &next), FERRY_ERR_ABORTED, "aborted");
        job_signal(ENDED);
        CHECK(pthread_join(aborter, NULL) == 0);
    }
    job_await(ENDED, 1);
    CHECK_OK(ferry_finalize(world));
}

static void all_go_on_after_an_abort_and_leak_nothing(int rank)
{
    ferry_comm *world = join_all(NULL);
    const int descriptors = count_descriptors();
    for (int round = 0; round < 3; round++) {
        job_meet();
        if (rank == round)
            CHECK_OK(ferry_abort(world, "once more"));
        world = shrink_to(world, "012");
    }
    CHECK_EQUAL(count_descriptors(), descriptors);
    CHECK_OK(ferry_finalize(world));
}

static void *make_world_and_exit(void *options)
{
    ferry_comm *world = NULL;
    CHECK_OK(ferry_init(options, &world));
    job_await(WENT_ON, 2);
    return world;
}

static void a_thread_exits(int rank)
{
    if (rank != 0) {
        ferry_comm *const world = job_join("boot.timeout = off");
        job_signal(WENT_ON);
        CHECK_EQUAL(ferry_barrier(world), FERRY_ERR_PEER_LOST);
        CHECK_OK(ferry_finalize(shrink_to(world, "12")));
        job_signal(ENDED);
        return;
    }
    ferry_options options = job_options(NULL);
    pthread_t maker;
    void *world = NULL;
    ferry_comm *next = NULL;
    CHECK(pthread_create(&maker, NULL, make_world_and_exit, &options) == 0);
    CHECK(pthread_join(maker, &world) == 0);
    job_await(ENDED, 2);
    CHECK_ERROR(ferry_shrink(world, &next), FERRY_ERR_ARGUMENT, "was lost");
    CHECK_OK(ferry_finalize(world));
}

static void wrong_calls_are_refused(ferry_comm *world)
{
    ferry_comm *copy = NULL, *next = world;
    CHECK_OK(ferry_comm_dup(world, &copy));
    CHECK_ERROR(ferry_shrink(copy, &next), FERRY_ERR_ARGUMENT, "is not a world");
    CHECK(!next);
    CHECK_ERROR(ferry_shrink(NULL, &next), FERRY_ERR_ARGUMENT, "NULL");
    CHECK_ERROR(ferry_shrink(world, NULL), FERRY_ERR_ARGUMENT, "NULL");
    CHECK_ERROR(ferry_grow(world, NULL, 0, 1, &next), FERRY_ERR_ARGUMENT, "not 0");
    CHECK_ERROR(ferry_grow(world, NULL, 3, -1, &next), FERRY_ERR_ARGUMENT, "above 0 seconds");
    ferry_options options = {.size = sizeof options, .address = "@somewhere"};
    CHECK_ERROR(ferry_grow(world, &options, 3, 1, &next), FERRY_ERR_ARGUMENT, "secret");
    CHECK_ERROR(ferry_init(&options, &next), FERRY_ERR_ARGUMENT, "secret");
    options = (ferry_options){.size = sizeof options, .address = "no port", .secret = "s"};
    CHECK_ERROR(ferry_grow(world, &options, 3, 1, &next), FERRY_ERR_ARGUMENT, "host:port");
    exercise(world);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(several_die_and_rank_0_among_them, .ranks = 6, .killed = 0x2f),
        TEST_PROGRAM(a_forked_child_does_not_stand_for_its_parent, .ranks = 2, .killed = 1),
        TEST_PROGRAM(a_stopped_rank_is_given_up, .ranks = 3),
        TEST_PROGRAM(a_late_rank_is_awaited, .ranks = 4, .killed = 1 << 3),
        TEST_PROGRAM(a_minority_does_not_go_on, .ranks = 2),
        TEST_PROGRAM(an_abort_ends_the_wait, .ranks = 2, .thread_level = FERRY_THREAD_MULTIPLE),
        TEST_PROGRAM(all_go_on_after_an_abort_and_leak_nothing, .ranks = 3),
        TEST_PROGRAM(a_thread_exits, .ranks = 3, .threads = true),
        TEST_JOB(wrong_calls_are_refused, .ranks = 2)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
