/* The memory of ferry_alloc(): peers reach it in place, and the system gets it back. */
#include "kernel.h"
#include "usage.h"

#include <stdlib.h>
#include <sys/resource.h>

#define MIB ((size_t)1 << 20)

static unsigned char *allocate(ferry_comm *world, size_t bytes, int value)
{
    void *memory = NULL;
    CHECK_OK(ferry_alloc(world, bytes, &memory));
    CHECK((uintptr_t)memory % 64 == 0);
    return memset(memory, value, bytes);
}

static void use_in_long_calls(ferry_comm *world, int rank)
{
    unsigned char *const mine = allocate(world, BYTES, rank + 1), *const result =
                                                                      allocate(world, BYTES, 0);
    for (int i = 0; i < 4; i++) {
        CHECK_OK(ferry_allreduce(world, mine, result, BYTES, FERRY_UINT8, FERRY_SUM));
        CHECK(holds_only(result, BYTES, 3));
        CHECK_OK(ferry_allgather(world, mine, result, BYTES / 2, FERRY_BYTE));
        CHECK(holds_only(result, BYTES / 2, 1) && holds_only(result + BYTES / 2, BYTES / 2, 2));
        CHECK_OK(rank == i % 2 ? ferry_send(world, mine, BYTES, FERRY_BYTE, 1 - rank, 0)
                               : ferry_recv(world, result, BYTES, FERRY_BYTE, 1 - rank, 0, NULL));
        CHECK(rank == i % 2 || holds_only(result, BYTES, 2 - rank));
    }
}

/* Rank 1 takes its buffers from a second arena. With `on`, any other route would be the kernel's.
 */
static void it_needs_no_kernel(int rank)
{
    ferry_comm *const world = join("inmem.single_copy = on");
    void *first = NULL;
    CHECK(rank == 0 || ferry_alloc(world, 60 * MIB, &first) == FERRY_OK);
    use_in_long_calls(world, rank);
    CHECK(reads == 0 && writes == 0);
    CHECK_OK(ferry_finalize(world));
}

/* Rank 0 has room for its buffers on the ordinary heap, but for no arena: its own or rank 1's. */
static void a_rank_that_cannot_map_it_does_without(int rank)
{
    for (int resource = 0; resource < 2; resource++) {
        ferry_comm *const world = join(resource ? "inmem.single_copy = off" : NULL);
        const int limited = resource ? RLIMIT_AS : RLIMIT_FSIZE;
        struct rlimit usual;
        CHECK(getrlimit(limited, &usual) == 0);
        const struct rlimit low = {status_bytes("/proc/self/status", "VmSize:") + 40 * MIB,
                                   usual.rlim_max};
        CHECK(rank == 1 || setrlimit(limited, &low) == 0);
        use_in_long_calls(world, rank);
        CHECK(setrlimit(limited, &usual) == 0);
        CHECK_OK(ferry_finalize(world));
    }
}

static void blocks_never_overlap(ferry_comm *world)
{
    enum { HELD = 200 };
    unsigned char *blocks[HELD] = {0};
    size_t sizes[HELD] = {0};
    unsigned seed = (unsigned)ferry_rank(world);
    for (int step = 0; step < 20 * HELD; step++) {
        const int at = rand_r(&seed) % HELD;
        CHECK(!blocks[at] ||
              (holds_only(blocks[at], sizes[at], at + 1) && !ferry_free(world, blocks[at])));
        sizes[at] = step % 1000 == 999 ? 34 * MIB
                                       : 1 + ((size_t)rand_r(&seed) >> (13 + rand_r(&seed) % 18));
        blocks[at] = allocate(world, sizes[at], at + 1);
    }
}

static void freed_memory_goes_back(ferry_comm *world)
{
    enum { TOTAL = 100 * MIB, SMALL = 4000 };
    static void *blocks[TOTAL / SMALL];
    for (size_t bytes = SMALL; ferry_rank(world) == 0 && bytes <= TOTAL; bytes *= TOTAL / SMALL) {
        for (size_t i = 0; i < TOTAL / bytes; i++)
            blocks[i] = allocate(world, bytes, 1);
        CHECK(status_bytes("/proc/self/status", "RssShmem:") > TOTAL - MIB);
        for (size_t i = 0; i < TOTAL / bytes; i++)
            CHECK_OK(ferry_free(world, blocks[i]));
        CHECK(status_bytes("/proc/self/status", "RssShmem:") < 40 * MIB);
    }
#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__ /* which would end the process \
                                                                   */
    void *memory = NULL;
    CHECK_EQUAL(ferry_alloc(world, (size_t)1 << 60, &memory), FERRY_ERR_RESOURCE);
#endif
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(it_needs_no_kernel, .ranks = 2),
        TEST_PROGRAM(a_rank_that_cannot_map_it_does_without, .ranks = 2),
        TEST_JOB(blocks_never_overlap, .ranks = 2),
        TEST_JOB(freed_memory_goes_back, .ranks = 2),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
