/* Many collectives at once, among messages and blocking calls. */
#include "call.h"

typedef struct {
    size_t count;
    call **calls;
    ferry_request **requests;
} batch;

static batch prepare_batch(trial *t, size_t count)
{
    const batch b = {count, trial_allocate(t, count, sizeof(call *)),
                     trial_allocate(t, count, sizeof(ferry_request *))};
    for (size_t i = 0; i < count; i++) {
        call_shape shape = random_shape(t, (ferry_collective)(i % COLLECTIVE_COUNT), t->size);
        shape.nonblocking = true;
        if (trial_below(t, 16) == 0)
            shape.count = 1 + (t->max_bytes / 4 / (size_t)t->size / reference_size(shape.type));
        b.calls[i] = call_prepare(t, t->comm, &shape);
    }
    return b;
}

static void start_batch(trial *t, batch b)
{
    for (size_t i = 0; i < b.count; i++) {
        call_note(t, b.calls[i]);
        EXPECT_OK(call_start(b.calls[i], &b.requests[i]));
    }
}

/* Even ranks go from last to first, and odd ranks take what comes. */
static void finish_batch(trial *t, batch b)
{
    for (size_t left = b.count; left > 0; left--) {
        size_t index = left - 1;
        trial_note(t, "a wait with %zu collectives outstanding", left);
        if (t->rank % 2)
            EXPECT_OK(ferry_waitany(b.count, b.requests, &index, NULL));
        else
            EXPECT_OK(ferry_wait(&b.requests[index], NULL));
        EXPECT(index < b.count);
        call_finish(t, b.calls[index]);
    }
}

CASE(hundreds_in_any_order, .promise = 5)
{
    const batch b = prepare_batch(t, t->size <= 4 ? 600 : (t->size <= 16 ? 200 : 48));
    start_batch(t, b);
    const call_shape blocking = {.collective = FERRY_ALLGATHER, .type = FERRY_INT16, .count = 3};
    call_check(t, t->comm, &blocking);
    finish_batch(t, b);
}

/* Each rank starts all of its calls before the next may start any. */
CASE(starting_never_blocks, .promise = 5, .min_ranks = 2)
{
    const batch b = prepare_batch(t, 3 * (size_t)COLLECTIVE_COUNT);
    if (t->rank > 0)
        EXPECT_OK(ferry_recv(t->host, NULL, 0, FERRY_BYTE, t->rank - 1, 0, NULL));
    start_batch(t, b);
    if (t->rank < t->size - 1)
        EXPECT_OK(ferry_send(t->host, NULL, 0, FERRY_BYTE, t->rank + 1, 0));
    finish_batch(t, b);
}

/* The last rank sends only once its collectives have ended, which the others must drive from a
 * receive on another communicator. */
CASE(any_wait_moves_everything, .promise = 5, .min_ranks = 2, .host_only = true)
{
    const int last = t->size - 1;
    ferry_comm *other;
    EXPECT_OK(ferry_comm_dup(t->comm, &other));
    const batch b = prepare_batch(t, 2 * (size_t)COLLECTIVE_COUNT);
    start_batch(t, b);
    if (t->rank != last)
        EXPECT_OK(ferry_recv(other, NULL, 0, FERRY_BYTE, last, 0, NULL));
    finish_batch(t, b);
    for (int rank = 0; rank < last && t->rank == last; rank++)
        EXPECT_OK(ferry_send(other, NULL, 0, FERRY_BYTE, rank, 0));
    EXPECT_OK(ferry_comm_free(other));
}

CASE(wildcards_never_see_a_collective, .promise = 1, .host_only = true)
{
    int32_t value = -1;
    ferry_request *receive;
    ferry_message got;
    EXPECT_OK(
        ferry_irecv(t->comm, &value, 1, FERRY_INT32, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &receive));
    const batch b = prepare_batch(t, COLLECTIVE_COUNT);
    start_batch(t, b);
    finish_batch(t, b);
    EXPECT_STATUS(ferry_test(&receive, NULL), FERRY_AGAIN);
    EXPECT_OK(ferry_barrier(t->comm));
    EXPECT_OK(ferry_send(t->comm, &t->rank, 1, FERRY_INT32, next_rank(t), 9));
    EXPECT_OK(ferry_wait(&receive, &got));
    EXPECT_EQUAL(got.tag, 9);
    EXPECT_EQUAL(value, previous_rank(t));
}

/* A root that needs no answers can run far ahead of the ranks that read what it wrote. */
CASE(one_rank_runs_ahead, .promise = 5, .min_ranks = 2, .host_only = true)
{
    for (int64_t round = 0; round < 300; round++) {
        const bool gathers = round >= 150;
        int64_t value = t->rank == 0 || gathers ? round : -1, sum = -1;
        if (round % 150 == 0 && t->rank == (gathers ? 0 : t->size - 1))
            sleep_milliseconds(5);
        if (gathers)
            EXPECT_OK(ferry_reduce(t->comm, &value, &sum, 1, FERRY_INT64, FERRY_SUM, 0));
        else
            EXPECT_OK(ferry_bcast(t->comm, &value, 1, FERRY_INT64, 0));
        EXPECT_EQUAL(value, round);
        EXPECT_EQUAL(sum, gathers && t->rank == 0 ? round * t->size : -1);
    }
}
