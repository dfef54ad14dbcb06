/* Counts what inmem's collectives take from one declared NUMA node to another, flat and in levels:
 * the bytes that the kernel copies in long calls, and the cache lines of short ones. */
#include "harness.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The ranks are dealt to the nodes in turn. There are enough for levels by default. */
enum { RANKS = 32, NODES = 2, RANKS_A_NODE = RANKS / NODES, ROOT = 3 };
enum { LONG_SHARE = 40000, LINE = 64, LINES_KEPT = 1 << 16 };

static int node_of(int rank)
{
    return rank % NODES;
}

/* Set in a rank while it is in the call that is counted. */
static _Thread_local int counted_rank = -1;

static struct {
    pid_t pids[RANKS];
    _Atomic size_t bytes;
    struct {
        _Atomic uintptr_t number;
        _Atomic uint32_t writers, users; /* a bit for each rank */
    } lines[LINES_KEPT];
} * seen;

/* ---- Bytes, between processes --------------------------------------------------------------- */

static ssize_t count_copy(pid_t pid, ssize_t copied)
{
    for (int rank = 0; counted_rank >= 0 && copied > 0 && rank < RANKS; rank++)
        if (seen->pids[rank] == pid && node_of(rank) != node_of(counted_rank))
            seen->bytes += (size_t)copied;
    return copied;
}

#define COUNTING(name)                                                                       \
    FERRY_API ssize_t name(pid_t pid, const struct iovec *local, unsigned long local_count,  \
                           const struct iovec *remote, unsigned long remote_count,           \
                           unsigned long flags)                                              \
    {                                                                                        \
        return count_copy(                                                                   \
            pid, syscall(SYS_##name, pid, local, local_count, remote, remote_count, flags)); \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
COUNTING(process_vm_readv)
COUNTING(process_vm_writev)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static size_t take_bytes(void)
{
    return atomic_exchange(&seen->bytes, 0);
}

/* ---- Cache lines, between threads ----------------------------------------------------------- */

#ifdef OBSERVED
static void note_access(uintptr_t address, bool writes)
{
    if (counted_rank < 0)
        return;
    const uintptr_t number = address / LINE;
    size_t at = number * 2654435761U % LINES_KEPT;
    for (uintptr_t found = 0;
         !atomic_compare_exchange_strong(&seen->lines[at].number, &found, number) &&
         found != number;
         found = 0)
        at = (at + 1) % LINES_KEPT;
    seen->lines[at].users |= 1U << counted_rank;
    seen->lines[at].writers |= (uint32_t)writes << counted_rank;
}

#define HOOK(name, writes)                                     \
    FERRY_API void __asan_##name##_noabort(uintptr_t address); \
    void __asan_##name##_noabort(uintptr_t address)            \
    {                                                          \
        note_access(address, writes);                          \
    }
#define HOOKS(size) HOOK(load##size, false) HOOK(store##size, true)

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names */
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
HOOKS(N)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#endif

/* A line that one node has written crosses once for each rank of another that uses it. */
static size_t take_lines(void)
{
    size_t crossings = 0;
    for (size_t at = 0; at < LINES_KEPT; at++) {
        const uint32_t writers = seen->lines[at].writers;
        for (int rank = 0; writers && rank < RANKS; rank++)
            crossings += (seen->lines[at].users >> rank & 1) &&
                         node_of(rank) != node_of(__builtin_ctz(writers));
    }
    memset(seen->lines, 0, sizeof seen->lines);
    return crossings;
}

/* ---- The calls ------------------------------------------------------------------------------ */

/* A vector has a share for each rank. */
static ferry_status make_call(ferry_comm *comm, ferry_collective which, size_t share, uint8_t *in,
                              uint8_t *out)
{
    switch (which) {
    case FERRY_BCAST:
        return ferry_bcast(comm, out, RANKS * share, FERRY_UINT8, ROOT);
    case FERRY_ALLREDUCE:
        return ferry_allreduce(comm, in, out, RANKS * share, FERRY_UINT8, FERRY_SUM);
    case FERRY_REDUCE:
        return ferry_reduce(comm, in, out, RANKS * share, FERRY_UINT8, FERRY_SUM, ROOT);
    case FERRY_REDUCE_SCATTER:
        return ferry_reduce_scatter(comm, in, out, share, FERRY_UINT8, FERRY_SUM);
    case FERRY_ALLGATHER:
        return ferry_allgather(comm, in, out, share, FERRY_UINT8);
    case FERRY_GATHER:
        return ferry_gather(comm, in, out, share, FERRY_UINT8, ROOT);
    default:
        return ferry_barrier(comm);
    }
}

/* Rank 0 gets the count of each collective up to the gather. Ranks do not sleep, since waking them
 * takes cache lines too, and as many as the timing has it. */
static void count_calls(int rank, const char *levels, size_t share, size_t (*take)(void),
                        size_t *counts)
{
    static const ferry_collective calls[] = {FERRY_BARRIER,       FERRY_BCAST,     FERRY_ALLREDUCE,
                                             FERRY_REDUCE,        FERRY_ALLGATHER, FERRY_GATHER,
                                             FERRY_REDUCE_SCATTER};
    char settings[128];
    (void)snprintf(settings, sizeof settings,
                   "levels = %s\nnuma_node = %d\ninmem.single_copy = on\nyield = 100s", levels,
                   node_of(rank));
    seen->pids[rank] = getpid();
    ferry_comm *const world = job_join(settings);
    uint8_t *const in = filled(RANKS * share, 1), *const out = filled(RANKS * share, 0);
    for (size_t i = 0; i < LENGTH(calls); i++) {
        job_meet();
        counted_rank = rank;
        CHECK_OK(make_call(world, calls[i], share, in, out));
        counted_rank = -1;
        job_meet();
        if (rank == 0)
            counts[calls[i]] = take();
    }
    free(in);
    free(out);
    CHECK_OK(ferry_finalize(world));
}

typedef struct {
    size_t flat[FERRY_GATHER + 1], in_levels[FERRY_GATHER + 1];
} comparison;

static comparison compare(int rank, size_t share, size_t (*take)(void))
{
    comparison counts = {0};
    count_calls(rank, "off", share, take, counts.flat);
    count_calls(rank, "on", share, take, counts.in_levels);
    for (unsigned which = 0; which <= FERRY_GATHER; which++)
        if (counts.flat[which] > 0)
            printf("%-15s %9zu flat, %9zu with levels\n", ferry_collective_name(which),
                   counts.flat[which], counts.in_levels[which]);
    (void)fflush(stdout);
    return counts;
}

/* In levels a vector crosses once, and in an allreduce once each way. */
static void fewer_bytes_cross(int rank)
{
    const comparison bytes = compare(rank, LONG_SHARE, take_bytes);
    const size_t vector = (size_t)RANKS * LONG_SHARE;
    static const ferry_collective better[] = {FERRY_BCAST, FERRY_ALLREDUCE, FERRY_REDUCE,
                                              FERRY_REDUCE_SCATTER, FERRY_ALLGATHER};
    for (size_t i = 0; rank == 0 && i < LENGTH(better); i++) {
        const ferry_collective which = better[i];
        CHECK(bytes.in_levels[which] >= vector);
        CHECK(bytes.in_levels[which] <= 2 * vector);
        CHECK(bytes.flat[which] >= RANKS_A_NODE / 2 * bytes.in_levels[which]);
    }
    CHECK(rank > 0 || bytes.flat[FERRY_GATHER] == vector / NODES);
    CHECK_EQUAL(bytes.in_levels[FERRY_GATHER], bytes.flat[FERRY_GATHER]);
}

/* In a flat call that all ranks need, each reads a line of every other. */
static void fewer_cache_lines_cross(int rank)
{
    const comparison lines = compare(rank, 1, take_lines);
    static const ferry_collective better[] = {FERRY_BARRIER, FERRY_ALLREDUCE, FERRY_REDUCE_SCATTER,
                                              FERRY_ALLGATHER};
    for (size_t i = 0; rank == 0 && i < LENGTH(better); i++) {
        CHECK(lines.flat[better[i]] >= (size_t)RANKS * RANKS_A_NODE);
        CHECK(lines.in_levels[better[i]] >= NODES);
        CHECK(lines.in_levels[better[i]] <= lines.flat[better[i]] / RANKS_A_NODE);
    }
}

int main(int argc, char **argv)
{
    seen = shared_zeros(sizeof *seen);
    const test_case tests[] = {
        TEST_PROGRAM(fewer_bytes_cross, .ranks = RANKS),
        TEST_PROGRAM(fewer_cache_lines_cross, .ranks = RANKS, .threads = true),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
