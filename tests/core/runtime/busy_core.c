/* Beside a busy process, each yield gives a time slice away, so a wait soon stops yielding. */
#include "harness.h"

#include <sched.h>

static int yields;

/* Stands in for the busy process. */
FERRY_API int sched_yield(void)
{
    yields++;
    pause_for(0.002);
    return 0;
}

/* The rank tries another yield every 0.1 s, so load only loosens the bound. */
static void waits_stop_yielding(ferry_comm *world)
{
    enum { WAITS = 200 };
    const double start = seconds_now();
    const int before = yields;
    for (int i = 0; i < WAITS; i++) {
        if (ferry_rank(world) == 1)
            pause_for(0.001);
        CHECK_OK(ferry_barrier(world));
    }
    CHECK(ferry_rank(world) == 1 || yields > 0);
    CHECK(4 * (yields - before) < WAITS + 40 * (seconds_now() - start));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST_JOB(waits_stop_yielding, .ranks = 2)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
