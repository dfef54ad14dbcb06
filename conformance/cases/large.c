/* Counts past 2^31. Each of two ranks needs a little over 2 GiB, and the algorithm may need more.
 */
#include "suite.h"

#include <string.h>
#include <sys/mman.h>

/* The data repeats after a prime number of bytes, so that any block in the wrong place shows. */
enum { PERIOD = 65521, SPARE = 64, HUGE_PAGE = 2 << 20 };
static const size_t count = ((size_t)1 << 31) + 12345;

static void make_period(uint8_t period[PERIOD], int times)
{
    fill_pattern(period, PERIOD, 0);
    for (size_t i = 0; i < PERIOD; i++)
        period[i] = (uint8_t)(period[i] * times);
}

static uint8_t *allocate_filled(trial *t, int times)
{
    uint8_t *data = trial_allocate(t, count + SPARE, 1), period[PERIOD];
    /* Where the system has huge pages, they save most of the time. */
    madvise(data + (-(uintptr_t)data % HUGE_PAGE), count - HUGE_PAGE, MADV_HUGEPAGE);
    make_period(period, times);
    for (size_t at = 0; at < count && times; at += PERIOD)
        memcpy(data + at, period, count - at < PERIOD ? count - at : PERIOD);
    return data;
}

static void expect_filled(trial *t, const uint8_t *data, int times)
{
    static const uint8_t zeros[SPARE];
    uint8_t period[PERIOD];
    make_period(period, times);
    for (size_t at = 0; at < count; at += PERIOD)
        if (memcmp(data + at, period, count - at < PERIOD ? count - at : PERIOD) != 0)
            FAIL("the %d bytes from %zu on are wrong", PERIOD, at);
    EXPECT(memcmp(data + count, zeros, SPARE) == 0);
}

/* One case does both, because getting so much memory from the system is most of the cost. */
CASE(message_and_allreduce, .promise = 2, .min_ranks = 2, .host_only = true, .on_request = true)
{
    ferry_comm *pair;
    EXPECT_OK(ferry_comm_subset(t->comm, 2, &pair));
    if (!pair)
        return;
    uint8_t *data = allocate_filled(t, t->rank == 0);
    ferry_request *receive = NULL;
    ferry_message got;
    trial_note(t, "the message");
    if (t->rank == 1) /* first, or a transport may keep a copy of it all */
        EXPECT_OK(ferry_irecv(pair, data, count + SPARE, FERRY_BYTE, 0, 0, &receive));
    EXPECT_OK(ferry_barrier(pair));
    if (t->rank == 0) {
        EXPECT_OK(ferry_send(pair, data, count, FERRY_BYTE, 1, 0));
    } else {
        EXPECT_OK(ferry_wait(&receive, &got));
        EXPECT_EQUAL(got.bytes, count);
        expect_filled(t, data, 1);
    }
    trial_note(t, "the allreduce");
    EXPECT_OK(ferry_allreduce(pair, data, data, count, FERRY_UINT8, FERRY_SUM));
    expect_filled(t, data, 2);
    EXPECT_OK(ferry_comm_free(pair));
}
