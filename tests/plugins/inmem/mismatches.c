/* Mismatches that no slot of an ordinary round would show, all without `check = on`. */
#include "harness.h"

enum { LARGE = 600000, BATCH = 100 };

static char in[2 * LARGE], out[2 * LARGE];

static void keep_right(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)left, (void)right, (void)count, (void)type, (void)context;
}

static ferry_status reduce_large(ferry_comm *world, size_t count)
{
    ferry_op op;
    CHECK_OK(ferry_op_create("keep right", keep_right, NULL, &op));
    return ferry_allreduce(world, in, out, count, FERRY_OPAQUE(LARGE), op);
}

static void expect_mismatch(ferry_comm *world, ferry_status status, const char *one,
                            const char *other)
{
    CHECK(status == FERRY_ERR_MISMATCH && error_says(one) && error_says(other));
    CHECK_OK(ferry_finalize(world));
}

static void a_large_element_against_floats(int rank)
{
    ferry_comm *const world = job_join(NULL);
    float number = 0;
    expect_mismatch(world,
                    rank == 0
                        ? reduce_large(world, 1)
                        : ferry_allreduce(world, &number, &number, 1, FERRY_FLOAT32, FERRY_SUM),
                    "600000", "float32");
}

static void a_large_element_against_a_barrier(int rank)
{
    ferry_comm *const world = job_join(NULL);
    expect_mismatch(world, rank == 0 ? ferry_barrier(world) : reduce_large(world, 1), "barrier #1",
                    "allreduce #1");
}

static void large_elements_in_other_counts(int rank)
{
    ferry_comm *const world = job_join(NULL);
    expect_mismatch(world, reduce_large(world, rank == 0 ? 0 : 2), "#1 of 0", "#1 of 2");
}

static void a_forced_algorithm_against_a_barrier(int rank)
{
    ferry_comm *const world = job_join("algorithm.allreduce = doubling");
    for (int i = 0; i < BATCH; i++) { /* those that agree are no mismatch */
        CHECK_OK(ferry_allreduce(world, in, out, 1, FERRY_INT8, FERRY_SUM));
        if (i % 2 == 0)
            CHECK_OK(ferry_barrier(world));
    }
    job_meet();
    expect_mismatch(world,
                    rank == 1 ? ferry_barrier(world)
                              : ferry_allreduce(world, in, out, 1, FERRY_INT8, FERRY_SUM),
                    "barrier #151", "allreduce #151");
}

/* The root's bcasts need no answer, so it has made them all. */
static void expect_a_rank_that_has_gone_on(int rank, int bcasts, const char *its_call)
{
    ferry_comm *const world = job_join("algorithm.bcast = binomial");
    for (int i = 0; rank == 0 && i < bcasts; i++)
        CHECK_OK(ferry_bcast(world, in, 1, FERRY_INT8, 0));
    job_meet();
    if (rank == 1)
        expect_mismatch(world, ferry_barrier(world), "barrier #1", its_call);
    job_meet();
    if (rank == 0)
        CHECK_EQUAL(ferry_finalize(world), FERRY_ERR_MISMATCH);
}

static void a_forced_algorithm_that_has_ended(int rank)
{
    expect_a_rank_that_has_gone_on(rank, 3, "bcast #1 ");
    expect_a_rank_that_has_gone_on(rank, BATCH, "bcast #");
}

/* Each is its own root, so neither reads the other's slot, and the barrier comes many laps later.
 */
static void calls_that_nobody_waited_in(int rank)
{
    ferry_comm *const world = job_join(NULL);
    for (int i = 0; i <= 10 * BATCH; i++)
        CHECK_OK(ferry_bcast(world, in, 1, FERRY_INT8, rank));
    job_meet();
    expect_mismatch(world, ferry_barrier(world), "before collective #1002", "different calls");
}

/* The card takes allreduces, and leaves barriers to inmem. */
static void an_offloaded_call_against_a_barrier(int rank)
{
    ferry_comm *const world = job_join("backend = " CARD ",inmem");
    float number = 0;
    expect_mismatch(world,
                    rank == 0
                        ? ferry_barrier(world)
                        : ferry_allreduce(world, &number, &number, 1, FERRY_FLOAT32, FERRY_SUM),
                    "barrier #1", "allreduce #1");
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(a_large_element_against_floats, .ranks = 2),
        TEST_PROGRAM(a_large_element_against_a_barrier, .ranks = 3),
        TEST_PROGRAM(large_elements_in_other_counts, .ranks = 2),
        TEST_PROGRAM(a_forced_algorithm_against_a_barrier, .ranks = 3),
        TEST_PROGRAM(a_forced_algorithm_that_has_ended, .ranks = 2),
        TEST_PROGRAM(calls_that_nobody_waited_in, .ranks = 2),
        TEST_PROGRAM(an_offloaded_call_against_a_barrier, .ranks = 2),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
