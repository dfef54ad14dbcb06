/* What holds on a device communicator whether or not it is direct. */
#include "rig.h"

#include <math.h>

CASE(puts_and_gets_land_by_the_fence)
{
    enum { COUNT = 300, BYTES = COUNT * sizeof(float) };
    const int next = (t->rank + 1) % t->size, previous = (t->rank + t->size - 1) % t->size;
    ferry_window *window = NULL;
    EXPECT_OK(ferry_window_create(t->comm, 3 * BYTES, &window));
    char *const base = ferry_window_base(window);
    buffer *const seen = floats_create(t, COUNT, -1), *const got = floats_create(t, COUNT, -1);
    for (int round = 1; round <= 2; round++) {
        buffer *const mine = floats_create(t, COUNT, (float)(100 * round + t->rank));
        copy_in_stream(base + BYTES, mine->data, BYTES, stream_of(t));
        EXPECT_OK(ferry_fence(window));
        EXPECT_OK(ferry_put(window, mine->data, BYTES, next, 0));
        EXPECT_OK(ferry_get(window, got->data, BYTES, next, BYTES));
        EXPECT_OK(ferry_fence(window));
        copy_in_stream(seen->data, base, BYTES, stream_of(t));
        floats_model(seen, (float)(100 * round + previous));
        floats_model(got, (float)(100 * round + next));
        EXPECT_BUFFER(seen);
        EXPECT_BUFFER(got);
    }
    copy_in_stream(seen->data, base + 2 * BYTES, BYTES, stream_of(t));
    floats_model(seen, 0);
    EXPECT_BUFFER(seen);
    EXPECT_OK(ferry_window_free(window));
}

/* The shares lie in reverse order, with gaps, and end in the middle of the pinned buffers. */
CASE(staged_shares_are_longer_than_the_pinned_memory)
{
    enum { GAP = 7 };
    const size_t ranks = (size_t)t->size, share = (5 << 20) / ranks + 5;
    size_t *const counts = trial_allocate(t, ranks, sizeof *counts);
    size_t *const offsets = trial_allocate(t, ranks, sizeof *offsets);
    buffer *const b = buffer_create(t, ranks * (share + GAP), 1, (uint64_t)t->rank);
    uint8_t *const roots = trial_allocate(t, b->bytes, 1);
    fill_pattern(roots, b->bytes, 0);
    for (size_t rank = 0; rank < ranks; rank++) {
        counts[rank] = share;
        offsets[rank] = (ranks - 1 - rank) * (share + GAP);
        memcpy(b->model + offsets[rank], roots + offsets[rank], share);
    }
    uint8_t *const own = b->data + offsets[t->rank];
    EXPECT_OK(ferry_scatterv(t->comm, b->data, counts, offsets, own, share, FERRY_BYTE, 0));
    EXPECT_OK(ferry_allgatherv(t->comm, own, share, b->data, counts, offsets, FERRY_BYTE));
    EXPECT_BUFFER(b);
}

CASE(a_put_is_longer_than_the_pinned_memory)
{
    const size_t bytes = (2 << 20) + 5;
    buffer *const b = buffer_create(t, bytes, 1, (uint64_t)t->rank);
    ferry_window *window = NULL;
    EXPECT_OK(ferry_window_create(t->comm, bytes, &window));
    EXPECT_OK(ferry_put(window, b->data, bytes, next_rank(t), 0));
    EXPECT_OK(ferry_fence(window));
    copy_in_stream(b->data, ferry_window_base(window), bytes, stream_of(t));
    fill_pattern(b->model, bytes, (uint64_t)previous_rank(t));
    EXPECT_BUFFER(b);
    EXPECT_OK(ferry_window_free(window));
}

/* The parent's staged call is still waiting for the stream when the split begins. */
CASE(a_split_is_a_device_communicator)
{
    buffer *const b = floats_create(t, 50, 1), *const sent = floats_create(t, 9, (float)t->rank);
    ferry_comm *half = NULL;
    ferry_request *request = NULL;
    EXPECT_OK(ferry_allreduce(t->comm, b->data, b->data, 50, FERRY_FLOAT32, FERRY_MAX));
    EXPECT_OK(ferry_iscan(t->comm, sent->data, sent->data, 9, FERRY_FLOAT32, FERRY_MIN, &request));
    if (t->rank == 0)
        EXPECT_OK(ferry_wait(&request, NULL));
    EXPECT_OK(ferry_comm_split(t->comm, t->rank % 2, 0, &half));
    EXPECT_OK(ferry_wait(&request, NULL));
    EXPECT_OK(ferry_allreduce(half, b->data, b->data, 50, FERRY_FLOAT32, FERRY_SUM));
    const int together = ferry_size(half);
    EXPECT_OK(ferry_comm_free(half));
    /* Where ranks share a context, a slow rank's free must not wait for this kernel of a fast one.
     */
    EXPECT_OK(ferry_allreduce(t->comm, sent->data, sent->data, 9, FERRY_FLOAT32, FERRY_SUM));
    floats_model(b, (float)together);
    floats_model(sent, 0);
    EXPECT_BUFFER(b);
    EXPECT_BUFFER(sent);
}

/* The rank that is left out has nothing to make, and then launches a kernel for all. */
CASE(a_split_ends_on_all_ranks_together)
{
    buffer *const b = floats_create(t, 9, (float)t->rank);
    for (int round = 0; round < 3; round++) {
        ferry_comm *part = NULL;
        EXPECT_OK(ferry_comm_split(t->comm, t->rank == 0 ? FERRY_NO_COLOR : 0, 0, &part));
        EXPECT_OK(ferry_allreduce(t->comm, b->data, b->data, 9, FERRY_FLOAT32, FERRY_MIN));
        EXPECT_OK(ferry_comm_free(part));
    }
    floats_model(b, 0);
    EXPECT_BUFFER(b);
}

CASE(a_receive_is_cancelled)
{
    buffer *const untouched = floats_create(t, 4, 1), *const sent = floats_create(t, 4, 2);
    buffer *const received = floats_create(t, 4, 3);
    ferry_request *requests[2];
    EXPECT_OK(ferry_irecv(t->comm, untouched->data, 4, FERRY_FLOAT32, t->rank, 7, &requests[0]));
    EXPECT_OK(ferry_irecv(t->comm, received->data, 4, FERRY_FLOAT32, t->rank, 7, &requests[1]));
    EXPECT_OK(ferry_cancel(&requests[0]));
    EXPECT_OK(ferry_isend(t->comm, sent->data, 4, FERRY_FLOAT32, t->rank, 7, &requests[0]));
    EXPECT_OK(ferry_waitall(2, requests, NULL));
    floats_model(received, 2);
    EXPECT_BUFFER(untouched);
    EXPECT_BUFFER(received);
}

static void add_floats(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)type, (void)context;
    for (size_t i = 0; i < count; i++)
        ((float *)right)[i] += ((const float *)left)[i];
}

CASE(a_call_outlives_its_operation)
{
    buffer *const b = floats_create(t, 20, 1);
    ferry_op add = 0;
    ferry_request *request = NULL;
    EXPECT_OK(ferry_op_create("add floats", add_floats, NULL, &add));
    EXPECT_OK(ferry_iallreduce(t->comm, b->data, b->data, 20, FERRY_FLOAT32, add, &request));
    EXPECT_OK(ferry_op_free(add));
    EXPECT_OK(ferry_wait(&request, NULL));
    floats_model(b, (float)t->size);
    EXPECT_BUFFER(b);
}

/* Runs a plan whose input is `count` floats of this rank's number, and checks its whole result. */
static void run_plan(trial *t, ferry_plan *plan, size_t count, buffer *result)
{
    const buffer *const input = floats_create(t, count, (float)t->rank + 1);
    copy_in_stream(ferry_plan_input(plan), input->data, input->bytes, stream_of(t));
    EXPECT_OK(ferry_plan_start(plan));
    EXPECT_OK(ferry_plan_wait(plan));
    copy_in_stream(result->data, ferry_plan_result(plan), result->bytes, stream_of(t));
    EXPECT_BUFFER(result);
}

/* Every rank's share in turn, where rank r has `count + r * more` floats. */
static buffer *gathered(trial *t, size_t count, size_t more)
{
    const size_t ranks = (size_t)t->size;
    buffer *const b = floats_create(t, ranks * count + ranks * (ranks - 1) / 2 * more, 0);
    uint8_t *next = b->model;
    for (size_t rank = 0; rank < ranks; rank++)
        for (size_t i = 0; i < count + rank * more; i++, next += sizeof(float))
            memcpy(next, &(float){(float)rank + 1}, sizeof(float));
    return b;
}

CASE(plans_run_at_any_size)
{
    static const size_t counts[] = {3, 20000, 1};
    size_t *const shares = trial_allocate(t, (size_t)t->size, sizeof *shares);
    for (int rank = 0; rank < t->size; rank++)
        shares[rank] = counts[1] + (size_t)rank;
    ferry_plan *sum = NULL, *gather = NULL, *ragged = NULL;
    EXPECT_OK(ferry_plan_allreduce(t->comm, counts[1], FERRY_FLOAT32, FERRY_SUM, &sum));
    EXPECT_OK(ferry_plan_allgather(t->comm, counts[1], FERRY_FLOAT32, &gather));
    EXPECT_OK(ferry_plan_allgatherv(t->comm, shares, FERRY_FLOAT32, &ragged));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        buffer *const sums = floats_create(t, counts[i], 0);
        floats_model(sums, (float)(t->size * (t->size + 1)) / 2);
        for (int rank = 0; rank < t->size; rank++)
            shares[rank] = counts[i] + (size_t)rank;
        EXPECT_OK(ferry_plan_resize(sum, counts[i]));
        EXPECT_OK(ferry_plan_resize(gather, counts[i]));
        EXPECT_OK(ferry_plan_resizev(ragged, shares));
        run_plan(t, sum, counts[i], sums);
        run_plan(t, gather, counts[i], gathered(t, counts[i], 0));
        run_plan(t, ragged, shares[t->rank], gathered(t, counts[i], 1));
    }
    EXPECT_OK(ferry_plan_free(sum));
    EXPECT_OK(ferry_plan_free(gather));
    EXPECT_OK(ferry_plan_free(ragged));
}

/* Floats that hold `value` only once the stream has run a collective and a copy. */
static buffer *floats_to_come(trial *t, size_t count, float value)
{
    buffer *const b = floats_create(t, count, -1), *const source = floats_create(t, count, value);
    EXPECT_OK(ferry_allreduce(t->comm, b->data, b->data, 1, FERRY_FLOAT32, FERRY_SUM));
    copy_in_stream(b->data, source->data, b->bytes, stream_of(t));
    floats_model(b, value);
    return b;
}

static ferry_status await_micro(trial *t, void *to, size_t capacity, ferry_message *got)
{
    while (ferry_micro_recv(t->comm, to, capacity, got) == FERRY_AGAIN)
        sleep_milliseconds(1);
    return got->status;
}

CASE(micro_messages_follow_the_stream)
{
    enum { COUNT = FERRY_MICRO_BYTES_MAX / sizeof(float) };
    ferry_message got;
    const buffer *const sent = floats_to_come(t, COUNT, (float)t->rank);
    EXPECT_OK(ferry_micro_send(t->comm, sent->data, sent->bytes, next_rank(t)));
    CHECK_CUDA(cuMemsetD8Async((uintptr_t)sent->data, 0xff, sent->bytes, stream_of(t)));
    EXPECT_OK(ferry_micro_send(t->comm, NULL, 0, next_rank(t)));
    EXPECT_OK(ferry_micro_mute(t->comm, previous_rank(t), true));
    EXPECT_OK(ferry_barrier(t->comm));
    EXPECT_STATUS(ferry_micro_recv(t->comm, NULL, 0, NULL), FERRY_AGAIN);
    EXPECT_STATUS(ferry_micro_recv(t->host, NULL, 0, NULL), FERRY_AGAIN);
    EXPECT_STATUS(ferry_iprobe(t->comm, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL), FERRY_AGAIN);
    EXPECT_OK(ferry_micro_mute(t->comm, previous_rank(t), false));

    buffer *const received = floats_to_come(t, COUNT + 1, -2);
    EXPECT_STATUS(await_micro(t, received->data, 4, &got), FERRY_ERR_TRUNCATED);
    EXPECT_EQUAL(got.bytes, sent->bytes);
    EXPECT_OK(await_micro(t, received->data, received->bytes, &got));
    EXPECT_EQUAL(got.source, previous_rank(t));
    EXPECT_OK(await_micro(t, received->data, received->bytes, &got));
    EXPECT_EQUAL(got.bytes, 0);
    floats_model(received, (float)previous_rank(t));
    memcpy(received->model + sent->bytes, &(float){-2}, sizeof(float));
    EXPECT_BUFFER(received);
}

/* Rank r gives 3r floats, so rank 0 gives none. A staged call is still waiting when each begins. */
CASE(unknown_lengths_arrive_in_host_memory)
{
    const int root = t->size - 1;
    const size_t count = 3 * (size_t)t->rank;
    size_t *const counts = trial_allocate(t, (size_t)t->size, sizeof *counts);
    const buffer *const all = gathered(t, 0, 3);
    for (int form = 0; form < 3; form++) {
        const void *const in = floats_to_come(t, count + 1, (float)t->rank + 1)->data;
        ferry_request *earlier = NULL;
        void *out = NULL;
        EXPECT_OK(ferry_ibarrier(t->comm, &earlier));
        if (form == 0)
            EXPECT_OK(ferry_bcast_alloc(t->comm, in, count, &out, counts, FERRY_FLOAT32, root));
        else if (form == 1)
            EXPECT_OK(ferry_gather_alloc(t->comm, in, count, &out, counts, FERRY_FLOAT32, root));
        else
            EXPECT_OK(ferry_allgather_alloc(t->comm, in, count, &out, counts, FERRY_FLOAT32));
        EXPECT_OK(ferry_wait(&earlier, NULL));

        const bool gets = form != 1 || t->rank == root;
        const size_t bytes = !gets ? 0 : form == 0 ? 3 * sizeof(float) * (size_t)root : all->bytes;
        EXPECT(bytes ? out && memcmp(out, all->model + all->bytes - bytes, bytes) == 0 : !out);
        EXPECT(!gets || counts[form == 0 ? 0 : root] == 3 * (size_t)root);
        free(out);
    }
}

CASE(links_are_timed)
{
    const size_t ranks = (size_t)t->size, cells = ranks * ranks;
    double *const figures = trial_allocate(t, 2 * cells, sizeof *figures);
    buffer *const b = floats_to_come(t, 4, 1);
    ferry_request *earlier = NULL;
    EXPECT_OK(ferry_ibarrier(t->comm, &earlier));
    EXPECT_OK(ferry_measure_links(t->comm, 20000, figures, figures + cells));
    EXPECT_OK(ferry_wait(&earlier, NULL));
    for (size_t i = 0; i < 2 * cells; i++)
        EXPECT(i % cells % (ranks + 1) == 0 ? figures[i] == 0
                                            : figures[i] > 0 && isfinite(figures[i]));
    EXPECT_BUFFER(b);
}
