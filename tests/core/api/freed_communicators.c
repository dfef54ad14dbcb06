/* Once every rank has freed a communicator, nothing of it stays allocated, whatever was left
 * unread. */
#include "harness.h"

#include <limits.h>
#include <malloc.h>

/* A leak shows in every period, and a library's pool grows in few. The slack is below the least
 * that malloc() gives, once a cycle. */
enum { PERIODS = 4, CYCLES = 200, SLACK_BYTES = 4096, MICRO_MESSAGES = 64 };

static void cycle(ferry_comm *world)
{
    const int size = ferry_size(world), next = (ferry_rank(world) + 1) % size;
    char data[200] = {0};
    ferry_comm *copy;
    CHECK_OK(ferry_comm_dup(world, &copy));
    for (int i = 0; i < MICRO_MESSAGES; i++)
        CHECK_OK(ferry_micro_send(copy, data, sizeof data, next));
    CHECK_OK(ferry_send(copy, data, sizeof data, FERRY_BYTE, next, 0));
    CHECK_OK(ferry_barrier(copy));
    for (int unread = MICRO_MESSAGES; unread > 3;) {
        const ferry_status status = ferry_micro_recv(copy, data, sizeof data, NULL);
        CHECK(status == FERRY_OK || status == FERRY_AGAIN);
        unread -= status == FERRY_OK;
    }
    CHECK_OK(ferry_bcast(copy, data, 1, FERRY_BYTE, 0)); /* so that it ends with a closing */
    CHECK_OK(ferry_comm_free(copy));
}

int main(void)
{
    ferry_comm *world;
    CHECK_OK(ferry_init(NULL, &world));
    long least = LONG_MAX;
    for (int period = 0; period < PERIODS; period++) {
        const size_t before = mallinfo2().uordblks;
        for (int i = 0; i < CYCLES; i++)
            cycle(world);
        const long growth = (long)(mallinfo2().uordblks - before);
        least = growth < least ? growth : least;
    }
    if (least > SLACK_BYTES)
        FAIL_TEST("the heap has grown by %ld bytes or more in each period", least);
    CHECK_OK(ferry_finalize(world));
}
