/* Calls stay in order when the stream changes, and in graphs. */
#include "rig.h"

/* With the model's own picks, a low-latency kernel and a barrier kernel. */
static const size_t counts[] = {5, 40000};

static float ranks_to_the(const trial *t, int power)
{
    return power == 0 ? 1 : (float)t->size * ranks_to_the(t, power - 1);
}

static void sum(trial *t, buffer *b)
{
    EXPECT_OK(ferry_allreduce(t->comm, b->data, b->data, b->bytes / 4, FERRY_FLOAT32, FERRY_SUM));
}

static CUstream new_stream(void)
{
    CUstream stream = NULL;
    CHECK_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CASE(calls_keep_their_order_across_streams)
{
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        buffer *const b = floats_create(t, counts[i], 1);
        for (int turn = 0; turn < 4; turn++) { /* each stream is gone before the next is set */
            CUstream stream = new_stream();
            EXPECT_OK(ferry_comm_set_stream(t->comm, stream));
            sum(t, b);
            CHECK_CUDA(cuStreamDestroy(stream));
        }
        EXPECT_OK(ferry_comm_set_stream(t->comm, stream_of(t)));
        floats_model(b, ranks_to_the(t, 4));
        EXPECT_BUFFER(b);
    }
}

CASE(a_staged_call_follows_a_kernel)
{
    buffer *const b = floats_create(t, 100, 1);
    sum(t, b);
    EXPECT_OK(ferry_scan(t->comm, b->data, b->data, 100, FERRY_FLOAT32, FERRY_SUM));
    sum(t, b);
    floats_model(b, (float)(t->size * t->size * (t->size + 1)) / 2);
    EXPECT_BUFFER(b);
}

/* The others launch their kernels only once they have rank 0's data. Where streams share a queue,
 * a copy that rank 0 made after its launch would wait for those kernels. */
CASE(a_staged_call_goes_ahead_of_a_later_kernel)
{
    static const size_t lengths[] = {40000, (5 << 20) + 5};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        buffer *const sent = buffer_create(t, lengths[i], 1, 0);
        buffer *const b = floats_create(t, counts[0], 1);
        ferry_request *request = NULL;
        if (t->rank > 0) /* so the scan gives rank 0's data to all */
            CHECK_CUDA(cuMemsetD8Async((uintptr_t)sent->data, 0, lengths[i], stream_of(t)));
        EXPECT_OK(ferry_iscan(t->comm, sent->data, sent->data, lengths[i], FERRY_UINT8, FERRY_MAX,
                              &request));
        if (t->rank > 0)
            EXPECT_OK(ferry_wait(&request, NULL));
        sum(t, b);
        EXPECT_OK(ferry_wait(&request, NULL));
        floats_model(b, (float)t->size);
        EXPECT_BUFFER(sent);
        EXPECT_BUFFER(b);
    }
}

/* Where streams share a queue, rank 1's message cannot land before its kernel has ended. That takes
 * rank 0, which first needs rank 1 in barriers. By then it is too late to cancel. */
CASE(a_message_behind_a_kernel_holds_nothing_up, .min_ranks = 2)
{
    buffer *const message = floats_create(t, 9, t->rank <= 1 ? (float)t->rank : 0);
    buffer *const b = floats_create(t, counts[0], 1);
    ferry_request *request = NULL;
    if (t->rank == 1) {
        EXPECT_OK(ferry_irecv(t->comm, message->data, 9, FERRY_FLOAT32, 0, 0, &request));
        sum(t, b);
    }
    EXPECT_OK(ferry_barrier(t->host));
    if (t->rank == 0) {
        EXPECT_OK(ferry_issend(t->comm, message->data, 9, FERRY_FLOAT32, 1, 0, &request));
        EXPECT_OK(ferry_wait(&request, NULL));
    }
    for (int round = 0; round < 20; round++) {
        EXPECT_OK(ferry_barrier(t->host));
        EXPECT_OK(ferry_comm_status(t->comm, NULL));
    }
    if (t->rank == 1)
        EXPECT_STATUS(ferry_cancel(&request), FERRY_AGAIN);
    EXPECT_OK(ferry_barrier(t->host));
    if (t->rank != 1)
        sum(t, b);
    EXPECT_OK(ferry_wait(&request, NULL));
    floats_model(message, 0);
    floats_model(b, (float)t->size);
    EXPECT_BUFFER(message);
    EXPECT_BUFFER(b);
}

CASE(a_checked_call_is_captured_and_replayed, .settings = "check = on")
{
    buffer *const b = floats_create(t, counts[0], 1);
    capture_begin(t);
    sum(t, b);
    CUgraphExec graph = capture_end(t);
    for (int replay = 0; replay < 2; replay++) {
        CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
        sum(t, b);
    }
    floats_model(b, ranks_to_the(t, 4));
    EXPECT_BUFFER(b);
    CHECK_CUDA(cuGraphExecDestroy(graph));
}

CASE(a_graph_replays_among_plain_calls)
{
    buffer *const small = floats_create(t, counts[0], 1), *const large =
                                                              floats_create(t, counts[1], 1);
    sum(t, small);
    capture_begin(t);
    sum(t, small);
    sum(t, large);
    CUgraphExec graph = capture_end(t);
    CUstream other = new_stream();
    for (int replay = 0; replay < 3; replay++) {
        if (replay == 1 && t->rank == 0) { /* to its peers, these are the same calls */
            sum(t, small);
            sum(t, large);
        } else {
            CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
        }
        EXPECT_OK(ferry_comm_set_stream(t->comm, other));
        sum(t, small);
        EXPECT_OK(ferry_comm_set_stream(t->comm, stream_of(t)));
    }
    floats_model(small, ranks_to_the(t, 7));
    floats_model(large, ranks_to_the(t, 3));
    EXPECT_BUFFER(small);
    EXPECT_BUFFER(large);
    CHECK_CUDA(cuGraphExecDestroy(graph));
    CHECK_CUDA(cuStreamDestroy(other));
}

CASE(the_stream_changes_within_a_capture)
{
    buffer *const b = floats_create(t, counts[0], 1);
    CUstream before = new_stream(), within = new_stream();
    EXPECT_OK(ferry_comm_set_stream(t->comm, before));
    sum(t, b);
    capture_begin(t);
    for (int turn = 0; turn < 3; turn++) {
        EXPECT_OK(ferry_comm_set_stream(t->comm, turn == 1 ? within : stream_of(t)));
        if (turn == 1) { /* a program forks a stream into its capture like this */
            CUevent fork = NULL;
            CHECK_CUDA(cuEventCreate(&fork, CU_EVENT_DISABLE_TIMING));
            CHECK_CUDA(cuEventRecord(fork, stream_of(t)));
            CHECK_CUDA(cuStreamWaitEvent(within, fork, 0));
            CHECK_CUDA(cuEventDestroy(fork));
        }
        sum(t, b);
    }
    EXPECT_OK(ferry_comm_set_stream(t->comm, before));
    CUgraphExec graph = capture_end(t);
    CHECK_CUDA(cuGraphLaunch(graph, before));
    EXPECT_OK(ferry_comm_set_stream(t->comm, stream_of(t)));
    floats_model(b, ranks_to_the(t, 4));
    EXPECT_BUFFER(b);
    CHECK_CUDA(cuGraphExecDestroy(graph));
    CHECK_CUDA(cuStreamDestroy(before));
    CHECK_CUDA(cuStreamDestroy(within));
}

/* The stream is set while it is being captured, when it cannot be made to wait for the old one. */
CASE(a_graph_follows_a_call_in_another_stream)
{
    buffer *const b = floats_create(t, counts[1], 1);
    CUstream before = new_stream();
    EXPECT_OK(ferry_comm_set_stream(t->comm, before));
    sum(t, b);
    sum(t, b);
    capture_begin(t);
    EXPECT_OK(ferry_comm_set_stream(t->comm, stream_of(t)));
    sum(t, b);
    CUgraphExec graph = capture_end(t);
    CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
    floats_model(b, ranks_to_the(t, 3));
    EXPECT_BUFFER(b);
    CHECK_CUDA(cuGraphExecDestroy(graph));
    CHECK_CUDA(cuStreamDestroy(before));
}

CASE(a_graph_allocates_its_own_buffer)
{
    buffer *const b = floats_create(t, counts[0], 1);
    float on_host = 0;
    CUdeviceptr memory = 0;
    capture_begin(t);
    CHECK_CUDA(cuMemAllocAsync(&memory, b->bytes, stream_of(t)));
    void *const own = (void *)(uintptr_t)memory;
    EXPECT_STATUS(ferry_allreduce(t->comm, &on_host, own, 1, FERRY_FLOAT32, FERRY_SUM),
                  FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_allreduce(t->comm, b->data, own, counts[0], FERRY_FLOAT32, FERRY_SUM));
    EXPECT_OK(ferry_allreduce(t->comm, own, b->data, counts[0], FERRY_FLOAT32, FERRY_SUM));
    CUgraphExec graph = capture_end(t);
    CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
    floats_model(b, ranks_to_the(t, 2));
    EXPECT_BUFFER(b);
    EXPECT_OK(ferry_barrier(t->host));
    CHECK_CUDA(cuMemFree(memory));
    CHECK_CUDA(cuGraphExecDestroy(graph));
}

CASE(a_plan_is_captured)
{
    buffer *const b = floats_create(t, counts[0], 1);
    ferry_plan *plan = NULL;
    EXPECT_OK(ferry_plan_allreduce(t->comm, counts[0], FERRY_FLOAT32, FERRY_SUM, &plan));
    capture_begin(t);
    copy_in_stream(ferry_plan_input(plan), b->data, b->bytes, stream_of(t));
    EXPECT_OK(ferry_plan_start(plan));
    EXPECT_OK(ferry_plan_wait(plan));
    copy_in_stream(b->data, ferry_plan_result(plan), b->bytes, stream_of(t));
    CUgraphExec graph = capture_end(t);
    for (int replay = 0; replay < 2; replay++)
        CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
    floats_model(b, ranks_to_the(t, 2));
    EXPECT_BUFFER(b);
    CHECK_CUDA(cuGraphExecDestroy(graph));
    EXPECT_OK(ferry_plan_free(plan));
}

CASE(staged_calls_leave_a_capture_intact)
{
    buffer *const b = floats_create(t, 8, 1);
    ferry_window *window = NULL, *refused = NULL;
    ferry_plan *plan = NULL;
    ferry_comm *copy = NULL;
    void *out = NULL;
    size_t *const sizes = trial_allocate(t, (size_t)t->size, sizeof *sizes);
    double *const links = trial_allocate(t, (size_t)t->size * (size_t)t->size, sizeof *links);
    EXPECT_OK(ferry_window_create(t->comm, 64, &window));
    EXPECT_OK(ferry_plan_allgather(t->comm, 8, FERRY_BYTE, &plan));
    EXPECT_OK(ferry_micro_send(t->comm, b->data, b->bytes, t->rank));
    capture_begin(t);
    sum(t, b);
    EXPECT_STATUS(ferry_scan(t->comm, b->data, b->data, 8, FERRY_FLOAT32, FERRY_SUM),
                  FERRY_ERR_UNSUPPORTED);
    EXPECT_ERROR_SAYS("scan needs the host");
    EXPECT_STATUS(ferry_allreduce(t->comm, b->data, b->data, 8, FERRY_FLOAT32, FERRY_PROD),
                  FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_put(window, b->data, 4, 0, 0), FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_fence(window), FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_window_create(t->comm, 64, &refused), FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_window_free(window), FERRY_ERR_UNSUPPORTED); /* and so both live on */
    EXPECT_STATUS(ferry_plan_free(plan), FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_comm_dup(t->comm, &copy), FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_micro_send(t->comm, b->data, 4, 0), FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_micro_recv(t->comm, b->data, b->bytes, NULL), FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_bcast_alloc(t->comm, b->data, 8, &out, sizes, FERRY_FLOAT32, 0),
                  FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_allgather_alloc(t->comm, b->data, 8, &out, sizes, FERRY_FLOAT32),
                  FERRY_ERR_UNSUPPORTED);
    EXPECT_STATUS(ferry_measure_links(t->comm, 8, links, links), FERRY_ERR_UNSUPPORTED);
    sum(t, b);
    CUgraphExec graph = capture_end(t);
    CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
    floats_model(b, ranks_to_the(t, 2));
    EXPECT_BUFFER(b);
    while (ferry_micro_recv(t->comm, b->data, b->bytes, NULL) == FERRY_AGAIN) /* it has waited */
        continue;
    floats_model(b, 1);
    EXPECT_BUFFER(b);
    CHECK_CUDA(cuGraphExecDestroy(graph));
    EXPECT_OK(ferry_window_free(window));
    EXPECT_OK(ferry_plan_free(plan));
}

/* Its queries and copies are calls that spoil a capture, unless they are made in relaxed mode. */
CASE(a_staged_call_ends_during_a_capture)
{
    buffer *const b = floats_create(t, 8, (float)t->rank + 1);
    ferry_request *request = NULL;
    EXPECT_OK(ferry_iscan(t->comm, b->data, b->data, 8, FERRY_FLOAT32, FERRY_MIN, &request));
    capture_begin(t);
    EXPECT_OK(ferry_wait(&request, NULL));
    sum(t, b);
    CUgraphExec graph = capture_end(t);
    CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
    floats_model(b, (float)t->size);
    EXPECT_BUFFER(b);
    CHECK_CUDA(cuGraphExecDestroy(graph));
}

CASE(calls_need_no_current_context)
{
    buffer *const b = floats_create(t, 8, 1);
    CUcontext own = NULL, current = NULL;
    CHECK_CUDA(cuCtxPopCurrent(&own));
    sum(t, b);
    EXPECT_OK(ferry_scan(t->comm, b->data, b->data, 8, FERRY_FLOAT32, FERRY_MIN));
    CHECK_CUDA(cuCtxGetCurrent(&current));
    CHECK_CUDA(cuCtxPushCurrent(own));
    EXPECT(current == NULL);
    floats_model(b, (float)t->size);
    EXPECT_BUFFER(b);
}
