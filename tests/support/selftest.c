/* Jobs for selftest.sh: the first three must pass, and the harness must fail each of the others. */
#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void stop_and_kill(ferry_comm *world)
{
    exercise(world);
    job_meet();
    if (job_rank() == 1)
        job_await(1, 1);
    job_stop(1);
    job_resume(1);
    job_kill(1);
    job_meet();
    CHECK_ERROR(ferry_barrier(world), FERRY_ERR_PEER_LOST, "rank 1");
}

static void say_the_host(ferry_comm *world)
{
    job_signal(0);
    job_await(0, 3);
    fprintf(stderr, "on %s\n", ferry_host_name(world, job_rank()));
}

static void capture_hosts(void)
{
    for (int threads = 0; threads < 2; threads++) {
        const char *const log = job_run((job){.hosts = "aab",
                                              .body = say_the_host,
                                              .settings = "backend = socket",
                                              .threads = threads,
                                              .captured = true});
        CHECK(count_of("on a\n", log) == 2 && count_of("on b\n", log) == 1);
    }
}

static void die_before_the_start(int rank)
{
    const ferry_options options = job_options(NULL);
    ferry_comm *world;
    if (rank == 1)
        raise(SIGKILL);
    CHECK(ferry_init(&options, &world) != FERRY_OK);
}

static void fail_a_check(int rank)
{
    fprintf(stderr, "before the check\n");
    CHECK_EQUAL(rank, 0);
    job_await(0, 1);
}

static void fail_in_a_thread(int rank)
{
    fail_a_check(rank);
}

static void give_other_words(ferry_comm *world)
{
    CHECK_ERROR(ferry_send(world, NULL, 0, FERRY_BYTE, 5, 0), FERRY_ERR_ARGUMENT, "unheard of");
}

static void survive(int rank)
{
    (void)rank;
}

static void hang(int rank)
{
    job_await(0, rank);
}

static void print(int rank)
{
    printf("%d\n", rank);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(stop_and_kill, .ranks = 2, .killed = 1 << 1),
        TEST(capture_hosts),
        TEST_PROGRAM(die_before_the_start, .ranks = 2, .killed = 1 << 1),
        TEST_PROGRAM(fail_a_check, .ranks = 2, .captured = true),
        TEST_PROGRAM(fail_in_a_thread, .ranks = 2, .threads = true, .captured = true),
        TEST_JOB(give_other_words, .ranks = 1),
        TEST_PROGRAM(survive, .ranks = 1, .killed = 1),
        TEST_PROGRAM(hang, .ranks = 2, .seconds = 1),
        TEST_PROGRAM(print, .ranks = 1, .captured = true),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
