/* The collectives whose counts and offsets are given in 32 bits. */
#include "suite.h"

#include <string.h>

enum { UNIT = 3 };

/* What `from` sends `to`, in units. Some shares are empty, and at times all of a rank's. */
static int32_t length_of(uint64_t round, int from, int to)
{
    if (mix(round, from) % 4 == 0 || mix(~round, to) % 4 == 0)
        return 0;
    return (int32_t)(mix(mix(round, from), to) % 3);
}

typedef struct {
    int32_t *counts, *offsets;
    size_t *wide_counts, *wide_offsets; /* the same in elements, from `start` */
    int64_t *start;
    void *base; /* what `offsets` count from */
} side;

/* Lays out the first or second half of a buffer, and writes its shares into the model. The shares
 * lie forwards or backwards, with gaps or without, and an empty one's offset may be far outside.
 * The base is that of the other side at times, or so far away that the offsets reach their limits.
 */
static side side_create(trial *t, uint64_t round, bool sent, buffer *both, int32_t half)
{
    const uint64_t draw = mix(mix(round, t->rank), sent);
    const bool backwards = draw & 1, gaps = draw & 2, strays = draw & 4;
    const int64_t first = sent ? 0 : half;
    const int64_t origins[] = {0, half, 2 * half, first - INT32_MIN, first + half - 1 - INT32_MAX};
    const int64_t origin = origins[(draw >> 3) % COUNT_OF(origins)];
    const side s = {.counts = trial_allocate(t, t->size, sizeof(int32_t)),
                    .offsets = trial_allocate(t, t->size, sizeof(int32_t)),
                    .wide_counts = trial_allocate(t, t->size, sizeof(size_t)),
                    .wide_offsets = trial_allocate(t, t->size, sizeof(size_t)),
                    .start = (int64_t *)both->data + first * UNIT,
                    .base = (int64_t *)both->data + origin * UNIT};
    int32_t place = 0;
    for (int i = 0; i < t->size; i++) {
        const int rank = backwards ? t->size - 1 - i : i;
        const int from = sent ? t->rank : rank, to = sent ? rank : t->rank;
        const int32_t count = s.counts[rank] = length_of(round, from, to);
        const int32_t stray = rank % 2 ? INT32_MIN : INT32_MAX;
        s.offsets[rank] = count == 0 && strays ? stray : (int32_t)(first + place - origin);
        s.wide_counts[rank] = (size_t)count * UNIT;
        s.wide_offsets[rank] = count == 0 && strays ? SIZE_MAX : (size_t)place * UNIT;
        fill_pattern((int64_t *)both->model + (first + place) * UNIT,
                     s.wide_counts[rank] * sizeof(int64_t), mix(from, to));
        place += count + gaps;
    }
    return s;
}

/* One rank in three makes the same call by its own function. */
CASE(alltoallv_agrees_with_its_own_function, .promise = 0)
{
    const int32_t half = 3 * t->size;
    for (int i = 0; i < 40; i++) {
        const uint64_t round = trial_random(t);
        trial_note(t, "round %d", i);
        buffer *const both = buffer_create(t, sizeof(int64_t) * 2 * half * UNIT, 0, round);
        const side in = side_create(t, round, true, both, half);
        buffer_upload(t, both);
        const side out = side_create(t, round, false, both, half);
        const ferry_call32 call = {.collective = FERRY_ALLTOALLV,
                                   .type = FERRY_INT64,
                                   .op = FERRY_SUM, /* these three are not read */
                                   .root = -7,
                                   .count = 99,
                                   .in = in.base,
                                   .out = out.base,
                                   .in_shares = {in.counts, in.offsets, UNIT},
                                   .out_shares = {out.counts, out.offsets, UNIT}};
        EXPECT_OK((t->rank + i) % 3 == 0
                      ? ferry_alltoallv(t->comm, in.start, in.wide_counts, in.wide_offsets,
                                        out.start, out.wide_counts, out.wide_offsets, FERRY_INT64)
                      : ferry_collective32(t->comm, &call));
        EXPECT_BUFFER(both);
        buffer_free(t, both);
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
        *last = 1;
        call.out_shares.unit = (size_t)1 << 33;
        expect_refused(t, &call, t->rank == t->size - 1 ? "counts is 8589934592" : "counts is 0");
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

/* The arrays are checked by vectors, so the fault is tried at every place. */
CASE(overlapping_narrow_shares_are_refused, .promise = 4, .min_ranks = 2, .host_only = true)
{
    int32_t *counts = trial_allocate(t, t->size, sizeof *counts);
    int32_t *offsets = trial_allocate(t, t->size, sizeof *offsets);
    char in[2], *out = trial_allocate(t, t->size, 2);
    const ferry_call32 call = {.collective = FERRY_ALLGATHERV,
                               .type = FERRY_BYTE,
                               .in = in,
                               .out = out,
                               .count = 2,
                               .out_shares = {counts, offsets, 1}};
    for (int early = 1; early < t->size; early++) {
        for (int rank = 0; rank < t->size; rank++) {
            counts[rank] = 2;
            offsets[rank] = 2 * rank - (rank == early);
        }
        expect_refused(t, &call, "two shares of the output overlap");
    }
}
