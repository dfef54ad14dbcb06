/* A rank that dies, stops or leaves is an error in the others' accesses, and never a hang. */
#include "harness.h"

#include <signal.h>
#include <sys/mman.h>

enum { VICTIM = 1, COUNT = 64, DONE = 0 };

static int64_t own_memory[COUNT];

static ferry_window *allocate(ferry_comm *world)
{
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_allocate(world, sizeof own_memory, &window));
    return window;
}

static ferry_window *expose(ferry_comm *world)
{
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_expose(world, own_memory, sizeof own_memory, &window));
    return window;
}

/* As a rank does that waits for a lock. */
static ferry_status poll_until_an_error(ferry_window *window, int rank)
{
    ferry_status status = FERRY_OK;
    for (int64_t seen; status == FERRY_OK;) {
        status = ferry_fetch_op(window, NULL, &seen, 1, FERRY_INT64, FERRY_NO_OP, rank, 0);
        if (status == FERRY_OK)
            status = ferry_flush(window, rank);
    }
    return status;
}

/* Rank 0 polls its own part, and rank 2 the victim's. */
static void die_while_others_poll(ferry_comm *world, ferry_window *window)
{
    const int rank = ferry_rank(world);
    CHECK_OK(ferry_fence(window));
    job_meet();
    if (rank == VICTIM)
        (void)raise(SIGKILL);
    CHECK_ERROR(poll_until_an_error(window, rank == 0 ? 0 : VICTIM), FERRY_ERR_PEER_LOST, "rank 1");
    CHECK_EQUAL(ferry_window_free(window), FERRY_ERR_PEER_LOST);
}

static void a_death_ends_polls_of_allocated_memory(ferry_comm *world)
{
    die_while_others_poll(world, allocate(world));
}

static void a_death_ends_polls_of_exposed_memory(ferry_comm *world)
{
    die_while_others_poll(world, expose(world));
}

static void a_target_that_has_finalized_is_lost(ferry_comm *world)
{
    ferry_window *const window = expose(world);
    if (ferry_rank(world) != VICTIM)
        CHECK_ERROR(poll_until_an_error(window, VICTIM), FERRY_ERR_PEER_LOST, "rank 1");
}

static void a_target_that_computes_times_out(ferry_comm *world)
{
    ferry_window *const window = expose(world);
    job_meet();
    if (ferry_rank(world) == VICTIM) {
        job_await(DONE, 1);
        CHECK_ERROR(ferry_barrier(world), FERRY_ERR_TIMEOUT, "rank 1");
        return;
    }
    CHECK_OK(ferry_comm_set_timeout(world, 0.05));
    CHECK_ERROR(poll_until_an_error(window, VICTIM), FERRY_ERR_TIMEOUT, "flush");
    CHECK_CONTAINS(ferry_last_error(), "rank 1");
    job_signal(DONE);
}

static void finalizing_with_an_access_running_is_an_error(int rank)
{
    ferry_comm *const world = job_join(NULL);
    ferry_window *const window = expose(world);
    job_meet();
    if (rank == 0) {
        CHECK_OK(ferry_get(window, own_memory, sizeof own_memory, 1, 0));
        CHECK_ERROR(ferry_finalize(world), FERRY_ERR_ARGUMENT, "still running");
        job_signal(DONE);
        return;
    }
    job_await(DONE, 1);
    CHECK_EQUAL(ferry_fence(window), FERRY_ERR_ABORTED);
    CHECK_OK(ferry_finalize(world));
}

/* ---- In the middle of an atomic access to shared memory ------------------------------------- */

static void stop(int signal)
{
    (void)signal;
    (void)raise(SIGSTOP);
}

/* The victim's operands cannot be read, so it gets no further than to take the part. One integer
 * goes by the processor's atomics and many under the lock, and each waits for the other. */
static void meet_a_stuck_access(ferry_comm *world, size_t its_count, size_t own_count, bool kills)
{
    ferry_window *const window = allocate(world);
    job_meet();
    if (ferry_rank(world) == VICTIM) {
        const void *const unreadable =
            mmap(NULL, sizeof own_memory, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(signal(SIGSEGV, stop) != SIG_ERR);
        (void)ferry_accumulate(window, unreadable, its_count, FERRY_INT64, FERRY_SUM, 0, 0);
        FAIL_TEST("the victim went on");
    }
    job_await_stop(VICTIM);
    if (kills)
        job_kill(VICTIM);
    else
        CHECK_OK(ferry_comm_set_timeout(world, 0.05));
    CHECK_ERROR(ferry_accumulate(window, own_memory, own_count, FERRY_INT64, FERRY_SUM, 0, 0),
                kills ? FERRY_ERR_PEER_LOST : FERRY_ERR_TIMEOUT, kills ? "rank 1" : "atomic");
    if (!kills)
        job_kill(VICTIM);
}

static void the_holder_of_a_lock_dies(ferry_comm *world)
{
    meet_a_stuck_access(world, COUNT, 1, true);
}

static void a_rank_dies_in_a_single_update(ferry_comm *world)
{
    meet_a_stuck_access(world, 1, COUNT, true);
}

static void the_holder_of_a_lock_stops(ferry_comm *world)
{
    meet_a_stuck_access(world, COUNT, COUNT, false);
}

#define ON_INMEM .ranks = 2, .killed = 1 << VICTIM, .settings = "backend = inmem"

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(a_death_ends_polls_of_allocated_memory, .ranks = 3, .killed = 1 << VICTIM),
        TEST_JOB(a_death_ends_polls_of_exposed_memory, .ranks = 3, .killed = 1 << VICTIM),
        TEST_JOB(a_target_that_has_finalized_is_lost, .ranks = 3),
        TEST_JOB(a_target_that_computes_times_out, .ranks = 2),
        TEST_PROGRAM(finalizing_with_an_access_running_is_an_error, .ranks = 2),
        TEST_JOB(the_holder_of_a_lock_dies, ON_INMEM),
        TEST_JOB(a_rank_dies_in_a_single_update, ON_INMEM),
        TEST_JOB(the_holder_of_a_lock_stops, ON_INMEM)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
