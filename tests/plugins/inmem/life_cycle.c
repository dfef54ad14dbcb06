/* What a rank holds from start to end, whatever the program does and wherever the world fails. */
#include "usage.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { DESCRIPTORS = 256, TRIALS = 40 };

static void dup_and_close_every_descriptor(void)
{
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++) {
        const int copy = dup(descriptor);
        CHECK(copy < 0 || close(copy) == 0);
    }
}

/* Rank 0 looks for dead peers several times while it waits. */
static void a_rank_that_dups_and_closes_is_not_lost(ferry_comm *world)
{
    dup_and_close_every_descriptor();
    job_meet();
    if (ferry_rank(world) == 1)
        pause_for(0.6);
    CHECK_OK(ferry_barrier(world));
    exercise(world);
}

/* Its child has copies of all its descriptors, and outlives it. */
static void but_it_is_once_it_dies(ferry_comm *world)
{
    enum { NOTICED };
    dup_and_close_every_descriptor();
    if (ferry_rank(world) == 1) {
        if (fork() == 0) {
            EVENTUALLY(job_has_happened(NOTICED));
            _exit(0);
        }
        raise(SIGKILL);
    }
    CHECK_ERROR(ferry_barrier(world), FERRY_ERR_PEER_LOST, "rank 1");
    job_signal(NOTICED);
}

static int count_segments(void)
{
    FILE *const maps = fopen("/proc/self/maps", "re");
    CHECK(maps != NULL);
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += count_of("memfd:ferry", line);
    fclose(maps);
    return count;
}

/* Makes each set-up call, uses what it made, and frees it. Returns whether all went well. */
static bool set_up_and_free(ferry_comm *parent)
{
    ferry_comm *part = NULL;
    ferry_window *window = NULL;
    ferry_plan *plan = NULL;
    return !ferry_comm_split(parent, 0, -ferry_rank(parent), &part) &&
           !ferry_window_create(part, 4096, &window) &&
           !ferry_plan_allreduce(part, 20000, FERRY_INT32, FERRY_SUM, &plan) &&
           !ferry_plan_start(plan) && !ferry_plan_wait(plan) && !ferry_plan_free(plan) &&
           !ferry_window_free(window) && !ferry_comm_free(part);
}

static void freed_communicators_leave_nothing(ferry_comm *world)
{
    const int segments = count_segments(), descriptors = count_descriptors();
    size_t heap = 0;
    for (int trial = 0; trial < 10 * TRIALS; trial++) {
        CHECK(set_up_and_free(world));
        heap = trial < TRIALS ? mallinfo2().uordblks : heap;
    }
    CHECK_EQUAL(count_segments(), segments);
    CHECK_EQUAL(count_descriptors(), descriptors);
    CHECK(mallinfo2().uordblks < heap + 4096); /* the allocator's own caches may differ */
}

/* With each rank's slots next to its stages, a copy would take a page table for every four ranks.
 */
static void a_dup_maps_nothing_and_takes_few_page_tables(ferry_comm *world)
{
    enum { COPIES = 16 };
    CHECK_OK(ferry_barrier(world));
    const int segments = count_segments();
    const size_t tables = status_bytes("/proc/self/status", "VmPTE:");
    for (int i = 0; i < COPIES; i++) {
        ferry_comm *copy = NULL;
        CHECK_OK(ferry_comm_dup(world, &copy));
        CHECK_OK(ferry_barrier(copy));
        CHECK_OK(ferry_barrier(copy));
    }
    CHECK_EQUAL(count_segments(), segments);
    CHECK(status_bytes("/proc/self/status", "VmPTE:") < tables + COPIES * 16384);
}

/* Rank 0 is in both halves, so it has no part left when the others still have some. */
static void communicators_outnumber_the_pool(ferry_comm *world)
{
    enum { PARTS = 80 };
    const int rank = ferry_rank(world), segments = count_segments();
    for (int lap = 0; lap < 2; lap++) {
        ferry_comm *parts[PARTS];
        for (int i = 0; i < PARTS; i++) {
            CHECK_OK(ferry_comm_split(world, rank == 1 + i % 2 ? FERRY_NO_COLOR : 0, 0, &parts[i]));
            int sum = i + rank;
            CHECK(!parts[i] || !ferry_allreduce(parts[i], &sum, &sum, 1, FERRY_INT32, FERRY_SUM));
            CHECK(!parts[i] || sum == 2 * i + 2 - i % 2);
        }
        CHECK(count_segments() > segments);
        for (int i = 0; i < PARTS; i++)
            CHECK(!parts[i] || !ferry_comm_free(parts[i]));
        CHECK_EQUAL(count_segments(), segments);
    }
}

static void *set_up_until_failure(void *comm)
{
    while (set_up_and_free(comm))
        continue;
    CHECK_EQUAL(ferry_comm_status(comm, NULL), FERRY_ERR_ABORTED);
    return NULL;
}

/* Rank 0 aborts while the others, or with FERRY_THREAD_MULTIPLE a thread of each rank, set up. */
static void abort_in_set_up(int rank)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        ferry_comm *const world = job_join(trial % 2 ? "progress = thread" : NULL);
        const bool threaded = job_options(NULL).thread_level == FERRY_THREAD_MULTIPLE;
        ferry_comm *part = NULL;
        pthread_t thread;
        CHECK_OK(ferry_comm_split(world, threaded || rank > 0, 0, &part));
        job_meet();
        CHECK(!threaded || pthread_create(&thread, NULL, set_up_until_failure, part) == 0);
        if (rank == 0) {
            pause_for(trial * 0.0001);
            CHECK_OK(ferry_abort(world, NULL));
        } else if (threaded) {
            CHECK_EQUAL(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL), FERRY_ERR_ABORTED);
        } else {
            set_up_until_failure(part);
        }
        CHECK(!threaded || pthread_join(thread, NULL) == 0);
        CHECK_OK(ferry_finalize(world));
        job_meet();
        CHECK_EQUAL(count_segments(), 0);
        job_meet();
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(a_rank_that_dups_and_closes_is_not_lost, .ranks = 2),
        TEST_JOB(but_it_is_once_it_dies, .ranks = 2, .killed = 1 << 1),
        TEST_JOB(freed_communicators_leave_nothing, .ranks = 2),
        TEST_JOB(a_dup_maps_nothing_and_takes_few_page_tables, .ranks = 32),
        TEST_JOB(communicators_outnumber_the_pool, .ranks = 3),
        TEST_PROGRAM(abort_in_set_up, .ranks = 3),
        TEST_PROGRAM(abort_in_set_up, .ranks = 3, .thread_level = FERRY_THREAD_MULTIPLE),
        TEST_PROGRAM(abort_in_set_up, .ranks = 3, .thread_level = FERRY_THREAD_MULTIPLE,
                     .threads = true),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
