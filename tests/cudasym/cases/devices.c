/* What holds on a device communicator whether or not it is direct. */
#include "rig.h"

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

CASE(staged_data_is_longer_than_the_pinned_buffer)
{
    const size_t bytes = (3 << 20) + 5;
    buffer *const b = buffer_create(t, bytes, 1, (uint64_t)t->rank);
    EXPECT_OK(ferry_bcast(t->comm, b->data, bytes, FERRY_BYTE, 0));
    fill_pattern(b->model, bytes, 0);
    EXPECT_BUFFER(b);
}

/* The parent's staged call is still waiting for the stream when the split begins. */
CASE(a_split_is_a_device_communicator)
{
    buffer *const b = floats_create(t, 50, 1), *const sent = floats_create(t, 9, (float)t->rank);
    ferry_comm *half = NULL;
    ferry_request *request = NULL;
    EXPECT_OK(ferry_allreduce(t->comm, b->data, b->data, 50, FERRY_FLOAT32, FERRY_MAX));
    EXPECT_OK(ferry_ibcast(t->comm, sent->data, 9, FERRY_FLOAT32, 0, &request));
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
    EXPECT_OK(ferry_op_create(add_floats, NULL, &add));
    EXPECT_OK(ferry_iallreduce(t->comm, b->data, b->data, 20, FERRY_FLOAT32, add, &request));
    EXPECT_OK(ferry_op_free(add));
    EXPECT_OK(ferry_wait(&request, NULL));
    floats_model(b, (float)t->size);
    EXPECT_BUFFER(b);
}
