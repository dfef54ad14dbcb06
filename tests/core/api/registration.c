/* A plugin beside the transport is told of registered buffers, windows and plans, and of their
 * ends. It runs on 2 ranks or more. */
#include "harness.h"
#include "recorder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { BYTES = 1 << 20 };

static ledger book;
static char buffers[2][BYTES];

static bool is_held(const void *memory, size_t bytes)
{
    for (int i = 0; i < book.range_count; i++) {
        const uintptr_t offset = (uintptr_t)memory - (uintptr_t)book.ranges[i].base;
        if (offset < book.ranges[i].bytes && bytes <= book.ranges[i].bytes - offset)
            return true;
    }
    return false;
}

static void test_buffers(ferry_comm *world)
{
    const int rank = ferry_rank(world), size = ferry_size(world);
    CHECK_OK(ferry_register(world, buffers, sizeof buffers));
    CHECK(book.range_count == 1 && is_held(buffers, sizeof buffers));
    for (int round = 1; round <= 2; round++) {
        ferry_request *send;
        memset(buffers[0], round + rank, BYTES);
        CHECK_OK(ferry_isend(world, buffers[0], BYTES, FERRY_BYTE, (rank + 1) % size, 0, &send));
        CHECK_OK(
            ferry_recv(world, buffers[1], BYTES, FERRY_BYTE, (rank + size - 1) % size, 0, NULL));
        CHECK_OK(ferry_wait(&send, NULL));
        memset(buffers[0], round + ((rank + size - 1) % size), BYTES);
        CHECK(memcmp(buffers[0], buffers[1], BYTES) == 0);
    }
    CHECK_OK(ferry_deregister(world, buffers));
    CHECK(book.range_count == 0);
    CHECK(ferry_deregister(world, buffers) == FERRY_ERR_ARGUMENT);

    book.refuses_ranges = true;
    CHECK(ferry_register(world, buffers, BYTES) == FERRY_ERR_RESOURCE);
    CHECK_CONTAINS(ferry_last_error(), "the ledger is full");
    CHECK(ferry_deregister(world, buffers) == FERRY_ERR_ARGUMENT);
    book.refuses_ranges = false;
}

static void test_window(ferry_comm *world)
{
    const int rank = ferry_rank(world), size = ferry_size(world);
    ferry_window *window;
    book.makes_windows = rank == 1; /* so it is the transport's, or the core's */
    CHECK_OK(ferry_window_create(world, 5000, &window));
    book.makes_windows = false;
    CHECK(book.windows == 0);
    int *const base = ferry_window_base(window);
    CHECK(book.range_count == 1 && is_held(base, 5000));
    CHECK(ferry_deregister(world, base) == FERRY_ERR_ARGUMENT);
    CHECK_OK(ferry_put(window, &rank, sizeof rank, (rank + 1) % size, 0));
    CHECK_OK(ferry_fence(window));
    CHECK(*base == (rank + size - 1) % size);
    CHECK_OK(ferry_window_free(window));
    CHECK(book.range_count == 0);
}

static void test_plan(ferry_comm *world)
{
    ferry_plan *plan;
    CHECK_OK(ferry_plan_allgather(world, 1000, FERRY_INT64, &plan));
    CHECK(is_held(ferry_plan_input(plan), 8000));
    CHECK(is_held(ferry_plan_result(plan), 8000 * ferry_size(world)));
    CHECK_OK(ferry_plan_free(plan));
    CHECK(book.range_count == 0);
}

int main(void)
{
    char settings[4096];
    CHECK(getenv("FERRY_BACKEND"));
    snprintf(settings, sizeof settings, "backend = %s,%s\n[recorder]\nledger = %" PRIuPTR, RECORDER,
             getenv("FERRY_BACKEND"), (uintptr_t)&book);
    ferry_comm *world;
    CHECK_OK(
        ferry_init(&(ferry_options){.size = sizeof(ferry_options), .settings = settings}, &world));
    CHECK(ferry_size(world) > 1);
    test_buffers(world);
    test_window(world);
    test_plan(world);

    ferry_window *window;
    ferry_plan *plan;
    CHECK_OK(ferry_register(world, buffers, BYTES));
    CHECK_OK(ferry_window_create(world, 1, &window));
    CHECK_OK(ferry_plan_allgather(world, 1, FERRY_BYTE, &plan));
    CHECK(book.range_count == 3);
    CHECK_OK(ferry_finalize(world));
    CHECK(book.range_count == 0 && book.strays == 0);
    return 0;
}
