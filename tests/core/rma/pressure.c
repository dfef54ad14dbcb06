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

/* The target is away for the first 1,000 accesses, and for a while longer. Dynamic windows go as
 * messages on every backend. */
static void access_much(ferry_comm *world, int accesses, bool puts, bool one_by_one)
{
    enum { ORIGIN_HAS_BEGUN, TARGET_IS_BACK };
    int64_t *const own = counting();
    uint64_t address = (uintptr_t)own;
    ferry_window *window;
    CHECK_OK(ferry_window_create_dynamic(world, &window));
    CHECK_OK(ferry_window_attach(window, own, COUNT * sizeof *own));
    CHECK_OK(ferry_bcast(world, &address, 1, FERRY_UINT64, 1));
    job_meet();
    const bool is_target = ferry_rank(world) == 1;
    if (is_target) {
        job_await(ORIGIN_HAS_BEGUN, 1);
        pause_for(0.5);
        job_signal(TARGET_IS_BACK);
    }
    for (size_t i = 0; !is_target && i < (size_t)accesses; i++) {
        CHECK_OK(puts
                     ? ferry_put(window, own + i + 1, sizeof *own, 1, address + i * sizeof *own)
                     : ferry_get(window, own + i, sizeof *own, 1, address + (i + 1) * sizeof *own));
        if (one_by_one)
            CHECK_OK(ferry_comm_status(world, NULL));
        if (i == 1000)
            job_signal(ORIGIN_HAS_BEGUN);
    }
    CHECK(job_has_happened(TARGET_IS_BACK));
    CHECK_OK(ferry_window_free(window));
    for (int i = 0; i < accesses; i++)
        CHECK_EQUAL(own[i], i + (is_target == puts));
    free(own);
}

static void many_puts_are_held_back(ferry_comm *world)
{
    access_much(world, 150000, true, false);
}

static void many_gets_are_held_back(ferry_comm *world)
{
    access_much(world, 150000, false, false);
}

static void puts_that_leave_one_by_one_are_held_back(ferry_comm *world)
{
    access_much(world, 5000, true, true);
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
        TEST_JOB(many_puts_are_held_back, .ranks = 2),
        TEST_JOB(many_gets_are_held_back, .ranks = 2),
        TEST_JOB(puts_that_leave_one_by_one_are_held_back, .ranks = 2),
        TEST_JOB(a_target_that_seldom_flushes_serves, .ranks = 2),
        TEST_JOB(many_windows_keep_apart, .ranks = 2)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
