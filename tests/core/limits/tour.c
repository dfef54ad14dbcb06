/* A program that uses a little of everything. */
#include "tour.h"

#include "harness.h"
#include "try.h"

#include <stdlib.h>

/* More requests than the pool's first block holds, and more data than is sent eagerly. */
enum { MESSAGES = 40, LONG = 20000, SUM = TOUR_RANKS * (TOUR_RANKS - 1) / 2 };

/* Requests that an error leaves running own these until the world ends. */
static _Thread_local int32_t in[LONG], out[LONG];

static void fill(int rank)
{
    for (int i = 0; i < LONG; i++)
        in[i] = rank + i;
    memset(out, 0, sizeof out);
}

static ferry_status messages(ferry_comm *world, int next, int previous)
{
    ferry_request *sends[MESSAGES + 1];
    for (int tag = 0; tag <= MESSAGES; tag++)
        TRY(ferry_isend(world, in, tag < MESSAGES ? 1 : LONG, FERRY_INT32, next, tag, &sends[tag]));
    for (int tag = MESSAGES; tag >= 0; tag--) /* so that most come early */
        TRY(ferry_recv(world, out, LONG, FERRY_INT32, previous, tag, NULL));
    CHECK(out[0] == previous && out[LONG - 1] == previous + LONG - 1);
    TRY(ferry_waitall(MESSAGES + 1, sends, NULL));

    ferry_status taken = FERRY_AGAIN;
    TRY(ferry_micro_send(world, in, sizeof *in, next));
    out[0] = -1;
    while (taken == FERRY_AGAIN)
        taken = ferry_micro_recv(world, out, sizeof *out, NULL);
    CHECK(taken != FERRY_OK || out[0] == previous);
    return taken;
}

static ferry_status collectives(ferry_comm *world)
{
    static const size_t counts[TOUR_RANKS] = {1, 1, 1};
    ferry_request *request;
    TRY(ferry_iallreduce(world, in, out, LONG, FERRY_INT32, FERRY_SUM, &request));
    TRY(ferry_wait(&request, NULL));
    CHECK(out[0] == SUM && out[LONG - 1] == SUM + TOUR_RANKS * (LONG - 1));
    TRY(ferry_alltoallv(world, in, counts, NULL, out, counts, NULL, FERRY_INT32));
    CHECK(out[2] == 2 + ferry_rank(world));

    void *all;
    size_t lengths[TOUR_RANKS];
    TRY(ferry_allgather_alloc(world, in, 1, &all, lengths, FERRY_INT32));
    CHECK(((int32_t *)all)[2] == 2);
    free(all);
    return FERRY_OK;
}

static ferry_status split(ferry_comm *world)
{
    const int color = ferry_rank(world) % 2;
    ferry_comm *part;
    TRY(ferry_comm_split(world, color, 0, &part));
    TRY(ferry_allreduce(part, in, out, 1, FERRY_INT32, FERRY_SUM));
    CHECK(out[0] == (color ? 1 : 2));
    return ferry_comm_free(part);
}

static ferry_status window(ferry_comm *world, int next, int previous)
{
    ferry_window *made;
    TRY(ferry_register(world, in, sizeof in));
    TRY(ferry_window_create(world, sizeof in, &made));
    TRY(ferry_put(made, in, sizeof in, next, 0));
    TRY(ferry_fence(made));
    CHECK(((int32_t *)ferry_window_base(made))[LONG - 1] == previous + LONG - 1);
    return ferry_window_free(made);
}

static ferry_status one_sided(ferry_comm *world, int next)
{
    ferry_window *made;
    int32_t old = 0;
    TRY(ferry_window_expose(world, in, sizeof in, &made));
    TRY(ferry_get(made, out, sizeof in, next, 0));
    TRY(ferry_fetch_op(made, NULL, &old, 1, FERRY_INT32, FERRY_NO_OP, next, sizeof *in));
    TRY(ferry_flush(made, next));
    CHECK(out[LONG - 1] == next + LONG - 1 && old == next + 1);
    return ferry_window_free(made);
}

static ferry_status plan(ferry_comm *world)
{
    ferry_plan *made;
    TRY(ferry_plan_allreduce(world, 100, FERRY_INT32, FERRY_SUM, &made));
    memcpy(ferry_plan_input(made), in, 100 * sizeof *in);
    TRY(ferry_plan_start(made));
    TRY(ferry_plan_wait(made));
    CHECK(*(const int32_t *)ferry_plan_result(made) == SUM);
    return ferry_plan_free(made);
}

ferry_status tour(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    const int next = (rank + 1) % TOUR_RANKS, previous = (rank + TOUR_RANKS - 1) % TOUR_RANKS;
    fill(rank);
    TRY(messages(world, next, previous));
    TRY(collectives(world));
    TRY(split(world));
    TRY(window(world, next, previous));
    TRY(one_sided(world, next));
    TRY(plan(world));
    return ferry_barrier(world);
}
