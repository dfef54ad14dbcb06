/* Which polls and waits a rank that has finalized leaves without hope. Rank 1 finalizes at once. */
#include "job.h"

#include <string.h>

/* With this haste, each poll is 20 ms after the last, and all of them far outlast the grace. */
enum { HASTE = 20, POLLS = 100 };

static int poll_in_vain(ferry_comm *world, ferry_request *request)
{
    ferry_status status;
    int lost;
    while ((status = ferry_test(&request, NULL)) == FERRY_AGAIN)
        nap(1);
    CHECK(status == FERRY_ERR_PEER_LOST && strstr(ferry_last_error(), "which has finalized"));
    CHECK(ferry_comm_status(world, &lost) == FERRY_ERR_PEER_LOST && lost == 1);
    return 0;
}

static int poll_a_receive(ferry_comm *world)
{
    ferry_request *request;
    if (ferry_rank(world) == 1)
        return 0;
    CHECK(!ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &request));
    return poll_in_vain(world, request);
}

static int poll_a_collective(ferry_comm *world)
{
    ferry_request *request;
    if (ferry_rank(world) == 1)
        return 0;
    CHECK(!ferry_ibarrier(world, &request));
    return poll_in_vain(world, request);
}

static void polling_for_that_rank_fails(void **state)
{
    (void)state;
    job_run((job){2, poll_a_receive, .haste = HASTE});
    job_run((job){2, poll_a_collective, .haste = HASTE});
}

static int look_out(ferry_comm *world)
{
    ferry_request *from_any, *untested;
    if (ferry_rank(world) == 1)
        return 0;
    CHECK(!ferry_irecv(world, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, 0, &from_any));
    CHECK(!ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &untested));
    for (int i = 0; i < POLLS; i++) {
        CHECK(ferry_test(&from_any, NULL) == FERRY_AGAIN);
        CHECK(ferry_iprobe(world, 1, 0, NULL) == FERRY_AGAIN);
        nap(1);
    }
    CHECK(!ferry_cancel(&untested));
    CHECK(ferry_wait(&from_any, NULL) == FERRY_ERR_PEER_LOST);
    return 0;
}

static void looking_out_for_a_message_fails_only_once_it_waits(void **state)
{
    (void)state;
    job_run((job){2, look_out, .haste = HASTE});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(polling_for_that_rank_fails),
        cmocka_unit_test(looking_out_for_a_message_fails_only_once_it_waits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
