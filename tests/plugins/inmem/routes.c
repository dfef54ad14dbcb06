/* Ranks that differ in where their buffers lie, and in inmem.cached_limit, still take one route. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* inmem's first calls try each of up to three routes twice. */
enum { RANKS = 3, CALLS = 6, SHARE = 140001, ALL = RANKS * SHARE };

static bool kernel_allowed;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
FERRY_API ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                                   const struct iovec *remote, unsigned long remote_count,
                                   unsigned long flags)
{
    CHECK(kernel_allowed);
    return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}

/* No call leaves behind what the next should bring. */
static uint32_t calls_made;

static uint32_t value_of(int rank, size_t at)
{
    return (uint32_t)(at + 1) * (2U * (uint32_t)rank + 3) + calls_made;
}

static void fill(uint32_t *data, int rank)
{
    calls_made++;
    for (size_t i = 0; i < ALL; i++)
        data[i] = value_of(rank, i);
}

static void move_in_place(ferry_comm *world, uint32_t *data)
{
    const int rank = ferry_rank(world);
    const size_t own = (size_t)rank * SHARE;
    fill(data, rank);
    CHECK_OK(ferry_allgather(world, data + own, data, SHARE, FERRY_UINT32));
    for (size_t i = 0; i < ALL; i++)
        CHECK(data[i] == value_of((int)(i / SHARE), i));

    fill(data, rank);
    CHECK_OK(ferry_alltoall(world, data, data, SHARE, FERRY_UINT32));
    for (size_t i = 0; i < ALL; i++)
        CHECK(data[i] == value_of((int)(i / SHARE), own + i % SHARE));

    /* Rank 0 times the call, and knows only of a share that is too short for that. */
    const size_t counts[RANKS] = {1, ALL - 1, 0};
    const size_t offsets[RANKS] = {0, 1, ALL};
    fill(data, rank);
    CHECK_OK(ferry_scatterv(world, data, counts, offsets, data + offsets[rank], counts[rank],
                            FERRY_UINT32, RANKS - 1));
    for (size_t i = offsets[rank]; i < offsets[rank] + counts[rank]; i++)
        CHECK(data[i] == value_of(RANKS - 1, i));
}

static void scan_in_place(ferry_comm *world, uint32_t *data)
{
    const int rank = ferry_rank(world);
    fill(data, rank);
    CHECK_OK(ferry_scan(world, data, data, ALL, FERRY_UINT32, FERRY_SUM));
    for (size_t i = 0; i < ALL; i++) {
        uint32_t sum = 0;
        for (int each = 0; each <= rank; each++)
            sum += value_of(each, i);
        CHECK(data[i] == sum);
    }
}

static void run_with(int rank, const char *single_copy, bool in_window)
{
    char settings[128];
    (void)snprintf(settings, sizeof settings, "inmem.single_copy = %s\ninmem.cached_limit = %s",
                   single_copy, rank == 1 ? "0" : "4M");
    kernel_allowed = strcmp(single_copy, "off") != 0;
    ferry_comm *const world = job_join(settings);
    static uint32_t outside[ALL];
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, sizeof outside, &window));
    uint32_t *const data = in_window ? ferry_window_base(window) : outside;
    for (int i = 0; i < CALLS; i++) {
        move_in_place(world, data);
        scan_in_place(world, data);
    }
    CHECK_OK(ferry_window_free(window));
    CHECK_OK(ferry_finalize(world));
}

static void all_buffers_in_a_window(int rank)
{
    run_with(rank, "auto", true);
    run_with(rank, "off", true);
}

static void one_buffer_outside_the_window(int rank)
{
    run_with(rank, "auto", rank != 2);
    run_with(rank, "off", rank != 2);
}

int main(int argc, char **argv)
{
    if (setenv("PRETENDED_CORES", "64", 1) != 0)
        return EXIT_FAILURE;
    const test_case tests[] = {
        TEST_PROGRAM(all_buffers_in_a_window, .ranks = RANKS),
        TEST_PROGRAM(one_buffer_outside_the_window, .ranks = RANKS),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
