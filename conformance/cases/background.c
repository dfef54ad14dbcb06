/* Under `progress = thread`, work advances on a rank that makes no call. */
#include "suite.h"

#include <stdatomic.h>

static void add_and_count(const void *left, void *right, size_t count, ferry_type type, void *calls)
{
    (void)type;
    for (size_t i = 0; i < count; i++)
        ((int32_t *)right)[i] += ((const int32_t *)left)[i];
    atomic_fetch_add((atomic_int *)calls, 1);
}

/* Rank 0 starts a reduction to itself before rank 1 may, and then stays out of Ferry until its
 * operation has run. Only another thread can run it, so without one this case never ends. */
CASE(reduces_while_the_program_is_away, .promise = 0, .min_ranks = 2, .host_only = true,
     .settings = "progress = thread")
{
    enum { COUNT = 50000 };
    ferry_comm *pair;
    EXPECT_OK(ferry_comm_subset(t->comm, 2, &pair));
    if (!pair)
        return;
    int32_t *values = trial_allocate(t, COUNT, sizeof *values);
    for (int i = 0; i < COUNT; i++)
        values[i] = i + t->rank;
    atomic_int calls = 0;
    ferry_op op;
    ferry_request *requests[2] = {NULL};
    EXPECT_OK(ferry_op_create("add and count", add_and_count, &calls, &op));
    if (t->rank == 1)
        EXPECT_OK(ferry_recv(pair, NULL, 0, FERRY_BYTE, 0, 0, NULL));
    EXPECT_OK(ferry_iallreduce(pair, values, values, COUNT, FERRY_INT32, op, &requests[0]));
    if (t->rank == 0) {
        EXPECT_OK(ferry_isend(pair, NULL, 0, FERRY_BYTE, 1, 0, &requests[1]));
        while (atomic_load(&calls) == 0)
            sleep_milliseconds(1);
    }
    EXPECT_OK(ferry_waitall(2, requests, NULL));
    for (int i = 0; i < COUNT; i++)
        EXPECT_EQUAL(values[i], (2 * i) + 1);
    EXPECT_OK(ferry_op_free(op));
}
