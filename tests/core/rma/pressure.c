/* Two ranks make more accesses to each other than any batch, queue or limit holds. */
#include "harness.h"

#include <stdlib.h>

enum { COUNT = 1 << 20, SHORT_ACCESSES = 50000, WINDOWS = 100 };

static int64_t *counting(void)
{
    int64_t *const numbers = malloc(COUNT * sizeof *numbers);
    CHECK(numbers);
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i;
    return numbers;
}

static void long_updates_cross(ferry_comm *world)
{
    const int other = 1 - ferry_rank(world);
    int64_t *const own = counting(), *const operands = counting();
    ferry_window *window;
    CHECK_OK(ferry_window_expose(world, own, COUNT * sizeof *own, &window));
    CHECK_OK(ferry_accumulate(window, operands, COUNT, FERRY_INT64, FERRY_SUM, other, 0));
    CHECK_OK(ferry_flush_local(window, other));
    CHECK_OK(ferry_fetch_op(window, operands, operands, COUNT, FERRY_INT64, FERRY_SUM, other, 0));
    CHECK_OK(ferry_window_free(window));
    for (int64_t i = 0; i < COUNT; i++)
        CHECK(operands[i] == 2 * i && own[i] == 3 * i);
    free(operands);
    free(own);
}

/* Every hundredth is long enough for a message of its own. */
static void many_puts_and_gets_cross(ferry_comm *world)
{
    const int other = 1 - ferry_rank(world);
    int64_t *const own = counting(), *const copy = calloc(COUNT, sizeof *copy);
    CHECK(copy);
    ferry_window *window;
    CHECK_OK(ferry_window_expose(world, own, COUNT * sizeof *own, &window));
    size_t end = 0;
    for (int puts = 0; puts < 2; puts++) {
        end = 0;
        for (int i = 0; i < SHORT_ACCESSES; i++) {
            const size_t count = i % 100 == 0 ? 600 : 1, bytes = count * sizeof *own;
            CHECK_OK(puts ? ferry_put(window, copy + end, bytes, other, (end + 1) * sizeof *own)
                          : ferry_get(window, copy + end, bytes, other, end * sizeof *own));
            end += count;
        }
        CHECK_OK(ferry_fence(window));
    }
    CHECK_OK(ferry_window_free(window));
    for (size_t i = 1; i < COUNT; i++)
        CHECK_EQUAL(own[i], i <= end ? i - 1 : i);
    free(copy);
    free(own);
}

/* The target is away until it has signalled. Dynamic windows go as messages on every backend. */
static void put_much(ferry_comm *world, size_t count)
{
    int64_t *const own = counting();
    uint64_t address = (uintptr_t)own;
    ferry_window *window;
    CHECK_OK(ferry_window_create_dynamic(world, &window));
    CHECK_OK(ferry_window_attach(window, own, COUNT * sizeof *own));
    CHECK_OK(ferry_bcast(world, &address, 1, FERRY_UINT64, 1));
    job_meet();
    if (ferry_rank(world) == 1) {
        pause_for(0.3);
        job_signal(0);
    } else {
        for (size_t at = 0; at + count <= COUNT / 4; at += count)
            CHECK_OK(ferry_put(window, own + at + 1, count * sizeof *own, 1,
                               address + at * sizeof *own));
        CHECK(job_has_happened(0));
    }
    CHECK_OK(ferry_window_free(window));
    CHECK_EQUAL(own[COUNT / 8], COUNT / 8 + ferry_rank(world));
    free(own);
}

static void short_puts_are_held_back(ferry_comm *world)
{
    put_much(world, 1);
}

static void long_puts_are_held_back(ferry_comm *world)
{
    put_much(world, 600);
}

static void a_target_that_seldom_flushes_serves(ferry_comm *world)
{
    int32_t own = 0;
    ferry_window *window;
    CHECK_OK(ferry_window_expose(world, &own, sizeof own, &window));
    job_meet();
    if (ferry_rank(world) == 1) {
        ferry_request *sent = NULL;
        CHECK_OK(ferry_accumulate(window, &(int32_t){1}, 1, FERRY_INT32, FERRY_SUM, 0, 0));
        CHECK_OK(ferry_iflush_local(window, 0, &sent));
        job_signal(0);
        CHECK_OK(ferry_wait(&sent, NULL));
    } else {
        job_await(0, 1);
        for (int flushes = 0; own == 0 && flushes < 50; flushes++) {
            CHECK_OK(ferry_flush(window, 0));
            pause_for(0.02);
        }
        CHECK_EQUAL(own, 1);
    }
    CHECK_OK(ferry_window_free(window));
}

static void many_windows_keep_apart(ferry_comm *world)
{
    int32_t own[WINDOWS] = {0}, numbers[WINDOWS];
    ferry_window *windows[WINDOWS];
    for (int i = 0; i < WINDOWS; i++) {
        numbers[i] = i + 1;
        CHECK_OK(ferry_window_expose(world, &own[i], sizeof *own, &windows[i]));
        CHECK_OK(ferry_put(windows[i], &numbers[i], sizeof *own, 1 - ferry_rank(world), 0));
    }
    for (int i = WINDOWS - 1; i >= 0; i--)
        CHECK_OK(ferry_window_free(windows[i]));
    CHECK(memcmp(own, numbers, sizeof own) == 0);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(long_updates_cross, .ranks = 2),
        TEST_JOB(long_updates_cross, .ranks = 2, .settings = "early_limit = 64K"),
        TEST_JOB(many_puts_and_gets_cross, .ranks = 2),
        TEST_JOB(many_puts_and_gets_cross, .ranks = 2, .settings = "early_limit = 64K"),
        TEST_JOB(short_puts_are_held_back, .ranks = 2),
        TEST_JOB(long_puts_are_held_back, .ranks = 2),
        TEST_JOB(a_target_that_seldom_flushes_serves, .ranks = 2),
        TEST_JOB(many_windows_keep_apart, .ranks = 2)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
