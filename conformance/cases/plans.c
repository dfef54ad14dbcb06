/* Plans: collectives that own their buffers, and are resized and run many times. */
#include "failure.h"

#include <string.h>

static uint32_t value_of(int rank, size_t index, int round)
{
    return (uint32_t)((index * 3) + (rank * 1000003U) + (round * 17U));
}

static void fill(const trial *t, ferry_plan *plan, size_t count, int round)
{
    uint32_t *input = ferry_plan_input(plan);
    for (size_t i = 0; i < count; i++)
        input[i] = value_of(t->rank, i, round);
}

static void run(trial *t, ferry_plan *plan)
{
    EXPECT_OK(ferry_plan_start(plan));
    EXPECT_OK(ferry_plan_wait(plan));
}

static void expect_sums(trial *t, const ferry_plan *plan, size_t count, int round)
{
    const uint32_t *result = ferry_plan_result(plan);
    uint32_t first = 0;
    for (int rank = 0; rank < t->size; rank++)
        first += value_of(rank, 0, round);
    for (size_t i = 0; i < count; i++)
        EXPECT_EQUAL(result[i], (uint32_t)(first + (i * 3 * t->size)));
}

static void expect_shares(trial *t, const ferry_plan *plan, const size_t *counts, int round)
{
    const uint32_t *result = ferry_plan_result(plan);
    for (int rank = 0; rank < t->size; rank++)
        for (size_t i = 0; i < counts[rank]; i++)
            EXPECT_EQUAL(*result++, value_of(rank, i, round));
}

CASE(allreduce_at_any_size, .promise = 0, .host_only = true)
{
    const size_t capacity = t->max_bytes / sizeof(uint32_t) / (t->size > 4 ? t->size : 1);
    const size_t counts[] = {capacity, 1, 0, capacity / 3, capacity / 3, 100, capacity};
    ferry_plan *plan;
    EXPECT_OK(ferry_plan_allreduce(t->comm, capacity, FERRY_UINT32, FERRY_SUM, &plan));
    const void *input = ferry_plan_input(plan), *result = ferry_plan_result(plan);
    for (int round = 0; round < (int)COUNT_OF(counts); round++) {
        trial_note(t, "%zu elements", counts[round]);
        fill(t, plan, counts[round], round);
        if (round > 0) {
            EXPECT_OK(ferry_plan_resize(plan, counts[round]));
            expect_sums(t, plan, counts[round - 1], round - 1); /* the last result is still there */
        }
        run(t, plan);
        expect_sums(t, plan, counts[round], round);
    }
    EXPECT(ferry_plan_input(plan) == input && ferry_plan_result(plan) == result);
    EXPECT_OK(ferry_plan_free(plan));
}

CASE(allgathers_at_any_size, .promise = 0, .host_only = true)
{
    const size_t most = t->max_bytes / sizeof(uint32_t) / t->size / (t->size > 4 ? 4 : 1);
    size_t *capacities = trial_allocate(t, t->size, sizeof(size_t));
    size_t *equal = trial_allocate(t, t->size, sizeof(size_t));
    size_t *uneven = trial_allocate(t, t->size, sizeof(size_t));
    for (int rank = 0; rank < t->size; rank++) {
        uneven[rank] = capacities[rank] = rank == 2 ? 0 : most / (1 + (rank % 3));
        equal[rank] = most;
    }
    ferry_plan *plans[2];
    EXPECT_OK(ferry_plan_allgather(t->comm, most, FERRY_UINT32, &plans[0]));
    EXPECT_OK(ferry_plan_allgatherv(t->comm, capacities, FERRY_UINT32, &plans[1]));
    for (int round = 0; round < 4; round++) {
        fill(t, plans[0], equal[t->rank], round);
        fill(t, plans[1], uneven[t->rank], round);
        EXPECT_OK(ferry_plan_start(plans[0]));
        EXPECT_OK(ferry_plan_start(plans[1]));
        EXPECT_OK(ferry_barrier(t->comm));
        EXPECT_OK(ferry_plan_wait(plans[1]));
        ferry_status status;
        while ((status = ferry_plan_test(plans[0])) == FERRY_AGAIN)
            sleep_milliseconds(1);
        EXPECT_OK(status);
        expect_shares(t, plans[0], equal, round);
        expect_shares(t, plans[1], uneven, round);

        const size_t count = trial_below(t, round == 1 ? 4 : most);
        for (int rank = 0; rank < t->size; rank++) {
            equal[rank] = count;
            uneven[rank] = round == 1 ? 0 : trial_below(t, capacities[rank] + 1);
        }
        EXPECT_OK(ferry_plan_resize(plans[0], count));
        EXPECT_OK(ferry_plan_resizev(plans[1], uneven));
    }
    EXPECT_OK(ferry_plan_free(plans[0]));
    EXPECT_OK(ferry_plan_free(plans[1]));
}

/* Only collectives touch the plan's buffers here, so they may be a device's. */
CASE(buffers_serve_other_calls, .promise = 0)
{
    enum { COUNT = 3000 };
    ferry_plan *plan;
    buffer *in = buffer_create(t, COUNT, 0, 1), *out = buffer_create(t, COUNT, 0, 2);
    EXPECT_OK(ferry_plan_allreduce(t->comm, COUNT, FERRY_UINT8, FERRY_SUM, &plan));
    EXPECT_OK(
        ferry_allreduce(t->comm, in->data, ferry_plan_input(plan), COUNT, FERRY_UINT8, FERRY_MAX));
    run(t, plan);
    EXPECT_OK(ferry_allreduce(t->comm, ferry_plan_result(plan), out->data, COUNT, FERRY_UINT8,
                              FERRY_MAX));
    for (size_t i = 0; i < COUNT; i++)
        out->model[i] = (uint8_t)(in->model[i] * t->size);
    EXPECT_BUFFER(out);
    EXPECT_OK(ferry_plan_free(plan));
}

typedef struct {
    uint64_t history;
    uint32_t ranks, spare[3];
} record;

/* It neither commutes nor associates, so the result tells the order. */
static void join(const void *left, void *right, size_t count, ferry_type type, void *salt)
{
    const record *a = left;
    record *b = right;
    for (size_t i = 0; i < count && type == FERRY_OPAQUE(sizeof(record)); i++) {
        b[i].history = mix(a[i].history + *(uint64_t *)salt, b[i].history * 3);
        b[i].ranks += a[i].ranks;
    }
}

static uint64_t history_of(int low, int high, size_t index, uint64_t salt)
{
    int p = 1;
    while (2 * p < high - low)
        p *= 2;
    return high - low == 1 ? mix(low, index)
                           : mix(history_of(low, low + p, index, salt) + salt,
                                 history_of(low + p, high, index, salt) * 3);
}

CASE(keep_a_user_operation_and_a_communicator, .promise = 7, .host_only = true)
{
    const size_t capacity = 4000 / t->size;
    uint64_t salt = 12345;
    ferry_op op;
    ferry_comm *copy;
    ferry_plan *plan;
    EXPECT_OK(ferry_op_create("join", join, &salt, &op));
    EXPECT_OK(ferry_comm_dup(t->comm, &copy));
    EXPECT_OK(ferry_plan_allreduce(copy, capacity, FERRY_OPAQUE(sizeof(record)), op, &plan));
    EXPECT_OK(ferry_op_free(op));
    EXPECT_OK(ferry_comm_free(copy));
    record *input = ferry_plan_input(plan);
    const record *result = ferry_plan_result(plan);
    for (size_t count = capacity; count > 0; count /= 40) {
        for (size_t i = 0; i < count; i++)
            input[i] = (record){.history = mix(t->rank, i + count), .ranks = 1};
        EXPECT_OK(ferry_plan_resize(plan, count));
        run(t, plan);
        for (size_t i = 0; i < count; i++) {
            EXPECT_EQUAL(result[i].history, history_of(0, t->size, i + count, salt));
            EXPECT_EQUAL(result[i].ranks, t->size);
        }
    }
    EXPECT_OK(ferry_plan_free(plan));
}

CASE(a_refused_call_changes_nothing, .promise = 2, .host_only = true)
{
    size_t *counts = trial_allocate(t, t->size, sizeof(size_t));
    size_t *wrong = trial_allocate(t, t->size, sizeof(size_t));
    for (int rank = 0; rank < t->size; rank++)
        counts[rank] = 2;
    wrong[t->size - 1] = 3;
    ferry_plan *sums, *shares;
    EXPECT_OK(ferry_plan_allreduce(t->comm, 10, FERRY_UINT32, FERRY_SUM, &sums));
    EXPECT_OK(ferry_plan_allgatherv(t->comm, counts, FERRY_UINT32, &shares));
    EXPECT_OK(ferry_plan_wait(sums)); /* as for a NULL request */
    EXPECT_OK(ferry_plan_resize(sums, 4));
    EXPECT_STATUS(ferry_plan_resize(sums, 11), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("capacity of 10");
    EXPECT_STATUS(ferry_plan_resizev(sums, counts), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_resize(shares, 1), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_resizev(shares, NULL), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_resizev(shares, wrong), FERRY_ERR_ARGUMENT);

    fill(t, sums, 10, 1);
    fill(t, shares, 2, 1);
    EXPECT_OK(ferry_plan_start(sums));
    EXPECT_STATUS(ferry_plan_start(sums), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_resize(sums, 1), FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_plan_wait(sums));
    run(t, shares);
    expect_sums(t, sums, 4, 1);
    EXPECT_EQUAL(((const uint32_t *)ferry_plan_result(sums))[4], 0);
    expect_shares(t, shares, counts, 1);

    EXPECT_OK(ferry_plan_start(sums)); /* freeing waits for it */
    EXPECT_OK(ferry_plan_free(sums));
    EXPECT_OK(ferry_plan_free(shares));
    EXPECT_OK(ferry_plan_free(NULL));
}

CASE(wrong_arguments_make_none, .promise = 2)
{
    size_t *huge = trial_allocate(t, t->size, sizeof(size_t));
    memset(huge, 0xff, t->size * sizeof(size_t));
    ferry_plan *plan;
    EXPECT_STATUS(ferry_plan_allreduce(t->comm, 1, FERRY_FLOAT32, FERRY_BAND, &plan),
                  FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_allreduce(t->comm, SIZE_MAX / 4, FERRY_INT64, FERRY_SUM, &plan),
                  FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_allgather(t->comm, 1, FERRY_SUM, &plan), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_allgather(t->comm, PTRDIFF_MAX, FERRY_BYTE, &plan),
                  FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_allgather(t->comm, 1, FERRY_BYTE, NULL), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_allgatherv(t->comm, NULL, FERRY_BYTE, &plan), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_plan_allgatherv(t->comm, huge, FERRY_BYTE, &plan), FERRY_ERR_ARGUMENT);
    EXPECT(plan == NULL);
    EXPECT_STATUS(ferry_plan_start(NULL), FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_barrier(t->comm));
}

CASE(unequal_capacities_are_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    ferry_plan *plan;
    let_one_be_last(t, 1);
    EXPECT_STATUS(ferry_plan_allgather(t->comm, t->rank == 1 ? 5 : 6, FERRY_INT32, &plan),
                  FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("allgather of up to 5 int32");
    EXPECT_ERROR_SAYS("allgather of up to 6 int32");
    EXPECT(plan == NULL);
}

CASE(unequal_user_operations_are_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    ferry_plan *plan;
    const ferry_op op = t->rank == 1 ? reference_renamed_op() : reference_user_op();
    let_one_be_last(t, 1);
    EXPECT_STATUS(ferry_plan_allreduce(t->comm, 5, FERRY_INT32, op, &plan), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("\"scramble\"");
    EXPECT_ERROR_SAYS(REFERENCE_OTHER_NAME);
}

CASE(unequal_sizes_are_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true, .settings = "check = on")
{
    ferry_plan *plan, *left_to_finalize;
    EXPECT_OK(ferry_plan_allreduce(t->comm, 9, FERRY_INT32, FERRY_SUM, &plan));
    EXPECT_OK(ferry_plan_allgather(t->comm, 9, FERRY_INT32, &left_to_finalize));
    run(t, plan);
    EXPECT_OK(ferry_plan_resize(plan, t->rank == 1 ? 5 : 6));
    let_one_be_last(t, 1);
    const ferry_status started = ferry_plan_start(plan);
    EXPECT(started == FERRY_OK || started == FERRY_ERR_MISMATCH);
    EXPECT_STATUS(ferry_plan_wait(plan), FERRY_ERR_MISMATCH);
    EXPECT_STATUS(ferry_plan_start(plan), FERRY_ERR_MISMATCH);
    EXPECT_STATUS(ferry_plan_free(plan), FERRY_ERR_MISMATCH);
}
