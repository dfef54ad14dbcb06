/* What the tests of recovery share. */
#ifndef TESTS_SURVIVORS_H
#define TESTS_SURVIVORS_H

#include "harness.h"

/* `old_ranks` has a digit for each rank of the world, or '+' for a newcomer. */
static inline void check_members(ferry_comm *world, const char *old_ranks)
{
    CHECK_EQUAL(ferry_size(world), strlen(old_ranks));
    for (int rank = 0; old_ranks[rank]; rank++)
        CHECK_EQUAL(ferry_old_rank(world, rank),
                    old_ranks[rank] == '+' ? -1 : old_ranks[rank] - '0');
    CHECK_EQUAL(ferry_old_rank(world, ferry_size(world)), -1);
    exercise(world);
}

/* Finalizes the old world, and returns the next. */
static inline ferry_comm *shrink_to(ferry_comm *world, const char *old_ranks)
{
    ferry_comm *next = NULL;
    CHECK_OK(ferry_shrink(world, &next));
    CHECK_EQUAL(ferry_generation(next), ferry_generation(world) + 1);
    CHECK_EQUAL(ferry_old_rank(next, ferry_rank(next)), ferry_rank(world));
    CHECK_OK(ferry_finalize(world));
    check_members(next, old_ranks);
    return next;
}

#endif
