/* How a call ends that an offload plugin has begun with the core's iallgather(). */
#include "harness.h"

#define ON_CARD "plugin_path = " PLUGINS "\nbackend = card,socket\n"

static ferry_status sum(ferry_comm *world, size_t count)
{
    int32_t values[2] = {1, 1};
    const ferry_status status =
        ferry_allreduce(world, values, values, count, FERRY_INT32, FERRY_SUM);
    CHECK(status != FERRY_OK || count == 0 || values[count - 1] == ferry_size(world));
    return status;
}

static void the_plugin_completes_it_later(int rank)
{
    (void)rank;
    ferry_comm *world = job_join(ON_CARD);
    for (size_t count = 0; count <= 2; count++)
        CHECK_OK(sum(world, count));
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

static void other_lengths_are_a_mismatch(int rank)
{
    ferry_comm *world = job_join(ON_CARD);
    CHECK(sum(world, rank == 1 ? 2 : 1) == FERRY_ERR_MISMATCH && error_says(" gave 8"));
    CHECK_OK(ferry_finalize(world));
}

static void it_gives_up_on_a_finalized_rank(int rank)
{
    ferry_comm *world = job_join(ON_CARD);
    if (rank != 1)
        CHECK(sum(world, 1) == FERRY_ERR_PEER_LOST && error_says("for rank 1"));
    CHECK_OK(ferry_finalize(world));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(the_plugin_completes_it_later, .ranks = 3),
        TEST_PROGRAM(other_lengths_are_a_mismatch, .ranks = 3),
        TEST_PROGRAM(it_gives_up_on_a_finalized_rank, .ranks = 3),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
