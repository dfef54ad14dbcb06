/* In a short collective, no rank waits for ranks whose data it does not need. */
#include "usage.h"

#include <stdlib.h>
#include <string.h>

enum { RANKS = 4, AHEAD = 60, MOST = 20000 };

typedef enum {
    BCAST,
    SCATTER,
    SCATTERV,
    GATHER,
    GATHERV,
    REDUCE,
    SCAN,
    EXSCAN,
    ONE_WAY,
    ALLGATHERV = ONE_WAY,
    ALLTOALLV,
    KINDS
} kind;

static uint32_t value_of(int call, int rank, size_t at)
{
    return (uint32_t)call * 1000003U + (uint32_t)rank * 7919U + (uint32_t)at;
}

static void expect_block(const uint32_t *data, size_t count, int call, int rank, size_t start)
{
    for (size_t i = 0; i < count; i++)
        CHECK(data[i] == value_of(call, rank, start + i));
}

static void expect_sums(const uint32_t *data, size_t count, int call, int ranks)
{
    for (size_t i = 0; ranks > 0 && i < count; i++) {
        uint32_t sum = 0;
        for (int rank = 0; rank < ranks; rank++)
            sum += value_of(call, rank, i);
        CHECK(data[i] == sum);
    }
}

/* Makes a call and checks its result. Equal shares have the first of the counts. */
static void make_call(ferry_comm *comm, kind which, int call, const size_t *counts, int root)
{
    static _Thread_local uint32_t in[RANKS * MOST], out[RANKS * MOST];
    const int rank = ferry_rank(comm);
    const bool unequal = which == SCATTERV || which == GATHERV || which >= ALLGATHERV;
    const size_t count = counts[unequal ? rank : 0];
    size_t offsets[RANKS + 1] = {0}, own[RANKS];
    for (int each = 0; each < RANKS; each++) {
        offsets[each + 1] = offsets[each] + counts[unequal ? each : 0];
        own[each] = count;
    }
    for (size_t i = 0; i < offsets[RANKS] || i < RANKS * count; i++)
        in[i] = value_of(call, rank, i);

    switch (which) {
    case BCAST:
        CHECK_OK(ferry_bcast(comm, in, count, FERRY_UINT32, root));
        expect_block(in, count, call, root, 0);
        return;
    case SCATTER:
    case SCATTERV:
        CHECK_OK(unequal ? ferry_scatterv(comm, in, counts, NULL, out, count, FERRY_UINT32, root)
                         : ferry_scatter(comm, in, out, count, FERRY_UINT32, root));
        expect_block(out, count, call, root, offsets[rank]);
        return;
    case REDUCE:
        CHECK_OK(ferry_reduce(comm, in, out, count, FERRY_UINT32, FERRY_SUM, root));
        expect_sums(out, count, call, rank == root ? RANKS : 0);
        return;
    case SCAN:
    case EXSCAN:
        CHECK_OK(which == SCAN ? ferry_scan(comm, in, out, count, FERRY_UINT32, FERRY_SUM)
                               : ferry_exscan(comm, in, out, count, FERRY_UINT32, FERRY_SUM));
        expect_sums(out, count, call, rank + (which == SCAN));
        return;
    case GATHER:
        CHECK_OK(ferry_gather(comm, in, out, count, FERRY_UINT32, root));
        break;
    case GATHERV:
        CHECK_OK(ferry_gatherv(comm, in, count, out, counts, NULL, FERRY_UINT32, root));
        break;
    case ALLGATHERV:
        CHECK_OK(ferry_allgatherv(comm, in, count, out, counts, NULL, FERRY_UINT32));
        break;
    default:
        CHECK_OK(ferry_alltoallv(comm, in, own, NULL, out, counts, NULL, FERRY_UINT32));
    }
    for (int each = 0; each < RANKS && (rank == root || which >= ALLGATHERV); each++)
        expect_block(out + offsets[each], offsets[each + 1] - offsets[each], call, each,
                     which == ALLTOALLV ? (size_t)rank * counts[each] : 0);
}

/* Each rank makes all its calls before the next makes any. */
static void ranks_take_turns(ferry_comm *world)
{
    for (kind which = BCAST; which < ONE_WAY; which++) {
        const int root = which <= SCATTERV ? 0 : RANKS - 1;
        for (int turn = 0; turn < RANKS; turn++) {
            for (int call = 0; turn == ferry_rank(world) && call < AHEAD; call++)
                make_call(world, which, call, (const size_t[]){(size_t)call * 3, 1, 0, 100}, root);
            job_meet();
        }
    }
}

/* The root is done with all its calls before the other rank begins. */
static void half_a_mebibyte_takes_one_round(ferry_comm *world)
{
    enum { BYTES = 512 << 10 };
    static unsigned char data[BYTES];
    const bool is_root = ferry_rank(world) == 0;
    if (!is_root)
        job_meet();
    for (int call = 1; call <= 2; call++) {
        memset(data, is_root ? call : 0, BYTES);
        CHECK_OK(call == 1 ? ferry_bcast(world, data, BYTES, FERRY_BYTE, 0)
                           : ferry_scan(world, data, data, BYTES, FERRY_UINT8, FERRY_SUM));
        CHECK(holds_only(data, BYTES, call));
    }
    if (is_root)
        job_meet();
}

static void a_short_share_of_a_long_gatherv_waits_for_nobody(ferry_comm *world)
{
    const size_t counts[RANKS] = {MOST, 5, MOST, 3000};
    if (ferry_rank(world) % 2 == 0)
        job_meet();
    for (int call = 0; call < 8; call++)
        make_call(world, GATHERV, call, counts, 0);
    if (ferry_rank(world) % 2 == 1)
        job_meet();
}

/* The ranks start in turn, so the first ends at its next look only if the call has one round. */
static void short_unequal_shares_take_one_round(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    const size_t counts[RANKS] = {1, 2, 3, 4};
    const size_t own[RANKS] = {counts[rank], counts[rank], counts[rank], counts[rank]};
    const int in[4 * RANKS] = {rank};
    int out[4 * RANKS];
    for (kind which = ALLGATHERV; which <= ALLTOALLV; which++) {
        ferry_request *request = NULL;
        CHECK_OK(which == ALLGATHERV ? ferry_iallgatherv(world, in, counts[rank], out, counts, NULL,
                                                         FERRY_INT32, &request)
                                     : ferry_ialltoallv(world, in, own, NULL, out, counts, NULL,
                                                        FERRY_INT32, &request));
        for (int turn = 0; turn < RANKS; turn++) {
            job_meet();
            CHECK(turn != rank || ferry_wait(&request, NULL) == FERRY_OK);
        }
        CHECK(rank > 0 || (out[1] == 1 && out[3] == 2 && out[6] == 3));
    }
}

static void stage(ferry_comm *comm, int mebibytes)
{
    char *const data = calloc(1, 1 << 15);
    for (int call = 0; call < mebibytes << 5; call++)
        CHECK_OK(ferry_allreduce(comm, data, data, 1 << 15, FERRY_UINT8, FERRY_BOR));
    free(data);
}

static size_t shared_memory(void)
{
    return status_bytes("/proc/self/status", "RssShmem:");
}

static void only_busy_stages_go_round_their_ring(ferry_comm *world)
{
    const size_t before = shared_memory();
    stage(world, 16);
    CHECK(shared_memory() < before + (1 << 20));
    stage(world, 32);
    CHECK(shared_memory() > before + (3 << 20)); /* most of both ranks' rings */
}

static void communicators_in_one_part_count_together(ferry_comm *world)
{
    const size_t before = shared_memory();
    for (int turn = 0; turn < 3; turn++) {
        ferry_comm *copy = NULL;
        CHECK_OK(ferry_comm_dup(world, &copy));
        stage(copy, 16);
        CHECK_OK(ferry_comm_free(copy));
        CHECK_OK(ferry_barrier(world));
    }
    CHECK(shared_memory() > before + (3 << 20));
}

/* Long runs of one call fill the rings and the stages, while one rank after another is late. The
 * communicators in between use the same parts of the pool again. */
static void runs_of_any_calls_lose_nothing(ferry_comm *world)
{
    static const size_t longest[] = {3, 14, 600, 8000, MOST};
    unsigned seed = 1;
    for (int run = 0; run < 60; run++) {
        ferry_comm *comm = world;
        if (run % 3 == 0)
            CHECK_OK(ferry_comm_split(world, 0, run % 2 * -ferry_rank(world), &comm));
        if (run % 9 < 2 && (run < 2 || comm != world))
            stage(comm, 31 + run % 2); /* so that its stages soon begin to go round */
        const kind which = (kind)(rand_r(&seed) % KINDS);
        const size_t most = longest[(size_t)rand_r(&seed) % LENGTH(longest)];
        const int root = rand_r(&seed) % RANKS;
        if (rand_r(&seed) % RANKS == ferry_rank(world))
            pause_for(0.003);
        for (int call = 0; call < (most > 1000 ? 25 : 300); call++) {
            size_t counts[RANKS];
            for (int rank = 0; rank < RANKS; rank++)
                counts[rank] = (size_t)rand_r(&seed) % (most + 1);
            make_call(comm, call % 20 == 19 ? (kind)(rand_r(&seed) % KINDS) : which, call, counts,
                      root);
        }
        CHECK(comm == world || ferry_comm_free(comm) == FERRY_OK);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(ranks_take_turns, .ranks = RANKS),
        TEST_JOB(a_short_share_of_a_long_gatherv_waits_for_nobody, .ranks = RANKS,
                 .settings = "inmem.single_copy = off\ninmem.staged_limit = 4K"),
        TEST_JOB(half_a_mebibyte_takes_one_round, .ranks = 2),
        TEST_JOB(short_unequal_shares_take_one_round, .ranks = RANKS),
        TEST_JOB(only_busy_stages_go_round_their_ring, .ranks = 2),
        TEST_JOB(communicators_in_one_part_count_together, .ranks = 2),
        TEST_JOB(runs_of_any_calls_lose_nothing, .ranks = RANKS,
                 .settings = "spin = off\nyield = off"),
        TEST_JOB(runs_of_any_calls_lose_nothing, .ranks = RANKS, .threads = true),
    };
    if (setenv("PRETENDED_CORES", "64", 1) != 0)
        return EXIT_FAILURE;
    return test_main(tests, LENGTH(tests), argc, argv);
}
