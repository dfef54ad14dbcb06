/* The collectives whose counts and offsets are given in 32 bits. */
#include "suite.h"

#include <string.h>

enum { UNIT = 3 };

/* What `from` sends `to`, in units. Some shares are empty. */
static int32_t length_of(int from, int to)
{
    return (from + 2 * to + 1) % 3;
}

static int64_t value_of(int from, int to, size_t i)
{
    return (int64_t)mix(mix(from, to), i);
}

typedef struct {
    int32_t *counts, *offsets;
    size_t *wide_counts, *wide_offsets; /* the same in elements, from `memory` */
    int64_t *memory, *base;
} side;

/* The shares lie backwards with gaps, and `before` units of them ahead of the base. An empty one
 * has an offset far outside. */
static side side_create(trial *t, bool sent, int32_t before)
{
    side s = {.counts = trial_allocate(t, t->size, sizeof(int32_t)),
              .offsets = trial_allocate(t, t->size, sizeof(int32_t)),
              .wide_counts = trial_allocate(t, t->size, sizeof(size_t)),
              .wide_offsets = trial_allocate(t, t->size, sizeof(size_t)),
              .memory = trial_allocate(t, 3 * (size_t)t->size * UNIT, sizeof(int64_t))};
    s.base = s.memory + (ptrdiff_t)before * UNIT;
    for (int rank = 0; rank < t->size; rank++) {
        const int32_t place = 3 * (t->size - 1 - rank) + 1;
        s.counts[rank] = sent ? length_of(t->rank, rank) : length_of(rank, t->rank);
        s.offsets[rank] = s.counts[rank] > 0 ? place - before : INT32_MAX;
        s.wide_counts[rank] = (size_t)s.counts[rank] * UNIT;
        s.wide_offsets[rank] = (size_t)place * UNIT;
        for (size_t i = 0; i < s.wide_counts[rank]; i++)
            s.memory[s.wide_offsets[rank] + i] =
                sent ? value_of(t->rank, rank, i) : value_of(rank, t->rank, i);
    }
    return s;
}

/* Odd ranks make the same call by its own function. */
CASE(alltoallv_agrees_with_its_own_function, .promise = 0, .host_only = true)
{
    const size_t bytes = 3 * (size_t)t->size * UNIT * sizeof(int64_t);
    for (int32_t before = 0; before < 4; before++) {
        const side in = side_create(t, true, before);
        const side out = side_create(t, false, 3 - before);
        const side wanted = side_create(t, false, 0);
        memset(out.memory, 0, bytes);
        const ferry_call32 call = {.collective = FERRY_ALLTOALLV,
                                   .type = FERRY_INT64,
                                   .op = FERRY_SUM, /* these three are not read */
                                   .root = -7,
                                   .count = 99,
                                   .in = in.base,
                                   .out = out.base,
                                   .in_shares = {in.counts, in.offsets, UNIT},
                                   .out_shares = {out.counts, out.offsets, UNIT}};
        EXPECT_OK(t->rank % 2
                      ? ferry_alltoallv(t->comm, in.memory, in.wide_counts, in.wide_offsets,
                                        out.memory, out.wide_counts, out.wide_offsets, FERRY_INT64)
                      : ferry_collective32(t->comm, &call));
        EXPECT(memcmp(out.memory, wanted.memory, bytes) == 0);
    }
}

/* Rank r gives r % 3 elements, which tell their place in the result. */
CASE(arrays_may_change_once_it_has_started, .promise = 0, .host_only = true)
{
    enum { CALLS = 3 };
    int32_t *counts = trial_allocate(t, t->size, sizeof *counts);
    int *out[CALLS], total = 0;
    ferry_request *requests[CALLS];
    int *in = trial_allocate(t, 2, sizeof *in);
    for (int rank = 0; rank < t->size; total += rank++ % 3)
        if (rank == t->rank)
            in[0] = total, in[1] = total + 1;
    for (int i = 0; i < CALLS; i++) {
        for (int rank = 0; rank < t->size; rank++)
            counts[rank] = rank % 3;
        out[i] = trial_allocate(t, total + 1, sizeof(int));
        const ferry_call32 call = {.collective = FERRY_ALLGATHERV,
                                   .type = FERRY_INT32,
                                   .in = in,
                                   .count = t->rank % 3,
                                   .out = out[i],
                                   .out_shares.counts = counts};
        EXPECT_OK(ferry_icollective32(t->comm, &call, &requests[i]));
        memset(counts, 0xff, t->size * sizeof *counts);
    }
    EXPECT_OK(ferry_waitall(CALLS, requests, NULL));
    for (int i = 0; i < CALLS; i++)
        for (int place = 0; place <= total; place++)
            EXPECT_EQUAL(out[i][place], place < total ? place : 0);
}

static void expect_refused(trial *t, const ferry_call32 *call, const char *text)
{
    ferry_request *request = (ferry_request *)t;
    EXPECT_STATUS(ferry_collective32(t->comm, call), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS(text);
    EXPECT_STATUS(ferry_icollective32(t->comm, call, &request), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS(text);
    EXPECT(!request);
}

CASE(wrong_arguments_start_nothing, .promise = 2, .host_only = true)
{
    int32_t *counts = trial_allocate(t, t->size, sizeof *counts);
    int32_t *offsets = trial_allocate(t, t->size, sizeof *offsets);
    int64_t in[2], out[2];
    ferry_call32 call = {.collective = FERRY_ALLGATHER, .type = FERRY_INT64, .in = in, .out = out};
    expect_refused(t, NULL, "the call is NULL");
    expect_refused(t, &call, "has arrays of counts");
    call.collective = (ferry_collective)40;
    expect_refused(t, &call, "has arrays of counts");
    call.collective = FERRY_ALLGATHERV;
    expect_refused(t, &call, "the array of counts is NULL");

    int32_t *const last = &counts[t->size - 1];
    for (int packed = 0; packed < 2; packed++) {
        call.out_shares = (ferry_shares32){counts, packed ? NULL : offsets, 1};
        call.count = 1;
        *last = 0;
        expect_refused(t, &call, "own entry in counts is 0");
        *last = -1;
        expect_refused(t, &call, "is -1, below 0");
        *last = 4;
        call.out_shares.unit = (size_t)1 << 62;
        expect_refused(t, &call, "further than memory can");
    }
    call.out_shares = (ferry_shares32){counts, offsets, UINT32_MAX};
    call.count = counts[t->rank] * (size_t)UINT32_MAX;
    for (int behind = 0; behind < 2; behind++) {
        offsets[t->size - 1] = behind ? INT32_MIN : INT32_MAX;
        expect_refused(t, &call, "further than memory can");
    }
    call = (ferry_call32){FERRY_REDUCE_SCATTERV, FERRY_INT64, FERRY_SUM,
                          .in_shares = {counts, offsets, 1}};
    expect_refused(t, &call, "give no offsets");
    EXPECT_OK(ferry_barrier(t->comm));
}
