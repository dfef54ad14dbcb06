/* Followers in a broadcast of unknown length, and a rank that a subset leaves idle, use little of
 * the processor while they wait. Load on the machine can only lower that. */
#include "harness.h"

#include <stdlib.h>
#include <time.h>

static double processor_seconds(void)
{
    struct timespec used;
    CHECK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0);
    return (double)used.tv_sec + ((double)used.tv_nsec * 1e-9);
}

int main(void)
{
    ferry_comm *world, *workers;
    CHECK_OK(ferry_init(NULL, &world));
    CHECK(ferry_size(world) == 3);
    CHECK_OK(ferry_comm_subset(world, 2, &workers));
    CHECK(!workers == (ferry_rank(world) == 2));

    const double before = processor_seconds();
    if (ferry_rank(world) == 0)
        pause_for(0.5);
    void *batch = NULL;
    size_t count;
    if (workers)
        CHECK_OK(ferry_bcast_alloc(workers, "a", 1, &batch, &count, FERRY_BYTE, 0));
    CHECK_OK(ferry_barrier(world));
    CHECK(processor_seconds() - before < 0.1);
    free(batch);
    CHECK_OK(ferry_finalize(world));
    return 0;
}
