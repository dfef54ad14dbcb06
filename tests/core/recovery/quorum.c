/* Two sides of a cut never both have a quorum, and one has if both know who is dead. */
#include "harness.h"
#include "recovery/census.h"

enum { RANKS = 6 };

/* A rank is on a side, or is dead and known to be so by neither, either or both. */
enum { LEFT, RIGHT, DEAD, DEAD_TO_LEFT, DEAD_TO_RIGHT, DEAD_TO_BOTH, STATES };

static bool goes_on(const int *states, int side)
{
    unsigned char fates[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        const bool is_gone = states[rank] == DEAD_TO_LEFT + side || states[rank] == DEAD_TO_BOTH;
        fates[rank] = states[rank] == side ? FATE_PRESENT : is_gone ? FATE_GONE : rank % 2;
    }
    return census_has_quorum(fates, NULL, RANKS);
}

static void every_cut(void)
{
    for (int code = 0; code < STATES * STATES * STATES * STATES * STATES * STATES; code++) {
        int states[RANKS], count[STATES] = {0};
        for (int rank = 0, rest = code; rank < RANKS; rank++, rest /= STATES)
            count[states[rank] = rest % STATES]++;
        const int sides = goes_on(states, LEFT) + goes_on(states, RIGHT);
        const int living = count[LEFT] + count[RIGHT];
        CHECK(sides <= 1);
        if (living > 0 && living + count[DEAD_TO_BOTH] == RANKS)
            CHECK(sides == 1 &&
                  (count[LEFT] == count[RIGHT] || goes_on(states, count[RIGHT] > count[LEFT])));
    }
}

static void the_lowest_voter_breaks_a_tie(void)
{
    const unsigned char fates[] = {FATE_GONE, FATE_PRESENT, FATE_UNKNOWN, FATE_PRESENT,
                                   FATE_SUSPECTED};
    CHECK(census_has_quorum(fates, NULL, 5));
    CHECK(!census_has_quorum(fates, (const int[]){2, 3, -1}, 3));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(every_cut), TEST(the_lowest_voter_breaks_a_tie)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
