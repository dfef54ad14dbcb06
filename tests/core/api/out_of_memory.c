/* Fails each of one rank's allocations in turn, in calls that all ranks make together. Then either
 * all ranks get the right result, or the world fails on all of them; nobody hangs. */
#include "allocations.h"
#include "harness.h"
#include "try.h"

#include <stdio.h>
#include <stdlib.h>

enum { RANKS = 3, VICTIM = 1, BYTES = 600 };

static ferry_status use_window(ferry_comm *world)
{
    static const char data[BYTES] = "ferry";
    ferry_window *window;
    TRY(ferry_window_create(world, BYTES, &window));
    TRY(ferry_put(window, data, BYTES, (ferry_rank(world) + 1) % RANKS, 0));
    TRY(ferry_fence(window));
    CHECK(strcmp(ferry_window_base(window), data) == 0);
    return ferry_window_free(window);
}

static ferry_status use_plan(ferry_comm *world)
{
    ferry_plan *plan;
    TRY(ferry_plan_allgatherv(world, (size_t[RANKS]){1, 1, 1}, FERRY_BYTE, &plan));
    *(char *)ferry_plan_input(plan) = "abc"[ferry_rank(world)];
    TRY(ferry_plan_start(plan));
    TRY(ferry_plan_wait(plan));
    CHECK(memcmp(ferry_plan_result(plan), "abc", RANKS) == 0);
    return ferry_plan_free(plan);
}

static ferry_status use_unknown_lengths(ferry_comm *world)
{
    const char *const mine = &"abc"[ferry_rank(world)];
    for (int call = 0; call < 3; call++) {
        size_t counts[RANKS];
        void *out = counts;
        const ferry_status status =
            call == 0   ? ferry_bcast_alloc(world, "abc", RANKS, &out, counts, FERRY_BYTE, 0)
            : call == 1 ? ferry_allgather_alloc(world, mine, 1, &out, counts, FERRY_BYTE)
                        : ferry_gather_alloc(world, mine, 1, &out, counts, FERRY_BYTE, VICTIM);
        const bool gets = status == FERRY_OK && (call < 2 || ferry_rank(world) == VICTIM);
        CHECK(gets ? memcmp(out, "abc", RANKS) == 0 : !out);
        free(out);
        TRY(status);
    }
    return FERRY_OK;
}

static ferry_status use_links(ferry_comm *world)
{
    double latency[RANKS * RANKS], bandwidth[RANKS * RANKS];
    return ferry_measure_links(world, 1, latency, bandwidth);
}

/* These are local, so a lack of memory loses nothing, and the call can be made again. */
static ferry_status use_micro_messages(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    for (int sent = 0, read = 0, number = -1; sent < 3 || read < 3;) {
        if (sent < 3)
            sent += ferry_micro_send(world, &sent, sizeof sent, (rank + 1) % RANKS) == FERRY_OK;
        if (ferry_micro_recv(world, &number, sizeof number, NULL) == FERRY_OK)
            CHECK(number == read++);
        CHECK_OK(ferry_comm_status(world, NULL));
    }
    return FERRY_OK;
}

/* More come ahead of their receives than a transport sets memory aside for. */
static ferry_status use_early_messages(ferry_comm *world)
{
    enum { EARLY = 40 };
    const int rank = ferry_rank(world);
    for (int i = 0; rank == 0 && i < EARLY; i++)
        TRY(ferry_send(world, &i, 1, FERRY_INT32, VICTIM, i));
    for (int i = EARLY, number = -1; rank == VICTIM && i-- > 0;) {
        TRY(ferry_recv(world, &number, 1, FERRY_INT32, 0, i, NULL));
        CHECK(number == i);
    }
    return FERRY_OK;
}

typedef struct {
    ferry_status (*use)(ferry_comm *world);
    long failing; /* counted from the start of that */
    bool failed;
} attempt;

static int run_rank(ferry_comm *world, void *argument)
{
    attempt *const self = argument;
    const bool is_victim = ferry_rank(world) == VICTIM;
    if (is_victim)
        allocations.failing = allocations.by_core + self->failing;
    ferry_status status = self->use(world);
    if (is_victim)
        self->failed = allocations.by_core >= allocations.failing;
    allocations.failing = 0;
    if (status == FERRY_OK)
        status = ferry_barrier(world);
    CHECK(status == FERRY_OK || status == FERRY_ERR_RESOURCE);
    CHECK(status == FERRY_OK || ferry_comm_status(world, NULL) == FERRY_ERR_RESOURCE);
    return 0;
}

int main(void)
{
    allocations_find_core();
    const ferry_options options = {.size = sizeof options, .settings = "timeout = 60s"};
    ferry_status (*const uses[])(ferry_comm *) = {use_window,          use_plan,
                                                  use_unknown_lengths, use_links,
                                                  use_micro_messages,  use_early_messages};
    for (size_t i = 0; i < LENGTH(uses); i++) {
        attempt next = {.use = uses[i]};
        do {
            next.failing++;
            const ferry_status status = ferry_run_threads(RANKS, &options, run_rank, &next);
            CHECK(status == FERRY_OK || (status == FERRY_ERR_RESOURCE && next.failed));
        } while (next.failed);
        printf("use %zu: %ld allocations\n", i, next.failing - 1);
        CHECK(next.failing > 1);
    }
    return 0;
}
