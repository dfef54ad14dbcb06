/* No kernel spins for ever, and each way of failing has its own error. The cases wait in the
 * driver, where Ferry makes no progress, so the kernel has to end by itself. */
#include "rig.h"

#include <stdatomic.h>
#include <unistd.h>

#define LOW_LATENCY "cudasym.allreduce = AGxLL_R\n"
#define BARRIERS "cudasym.allreduce = RSxLD_AGxST\n"
#define SWITCH "cudasym.allreduce = RSxLDMC_AGxSTMC\n"
#define FAULT_CASE(name, lines, body)                                                 \
    CASE(name, .promise = 9, .min_ranks = 2, .ends_world = true, .settings = (lines)) \
    {                                                                                 \
        body(t);                                                                      \
    }

static ferry_status sum(trial *t, const buffer *b, size_t count)
{
    return ferry_allreduce(t->comm, b->data, b->data, count, FERRY_FLOAT32, FERRY_SUM);
}

static ferry_status await_failure(trial *t, int *rank)
{
    ferry_status status = FERRY_OK;
    while ((status = ferry_comm_status(t->comm, rank)) == FERRY_OK)
        sleep_milliseconds(1);
    return status;
}

/* A peer's failure may come before this rank has even made its call. */
static void sum_and_wait(trial *t, const buffer *b, size_t count)
{
    (void)sum(t, b, count);
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
}

static void one_rank_never_calls(trial *t)
{
    const buffer *const b = floats_create(t, 64, 1);
    if (t->rank > 0)
        sum_and_wait(t, b, 64);
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_TIMEOUT);
    EXPECT_ERROR_SAYS("rank 0 did not");
    EXPECT_STATUS(sum(t, b, 64), FERRY_ERR_TIMEOUT);
}

FAULT_CASE(timeout_in_low_latency, LOW_LATENCY "cudasym.timeout = 500ms", one_rank_never_calls)
FAULT_CASE(timeout_at_a_barrier, BARRIERS "cudasym.timeout = 500ms", one_rank_never_calls)
FAULT_CASE(timeout_at_a_barrier_MC, SWITCH "cudasym.timeout = 500ms", one_rank_never_calls)

static void set_a_timeout_for_an_absent_rank(trial *t)
{
    EXPECT_OK(ferry_comm_set_timeout(t->comm, 0.5));
    one_rank_never_calls(t);
}

FAULT_CASE(timeout_of_the_communicator, "", set_a_timeout_for_an_absent_rank)

CASE(timeout_of_the_communicator_may_be_longer, .min_ranks = 2,
     .settings = "cudasym.timeout = 10ms")
{
    buffer *const b = floats_create(t, 64, 1);
    EXPECT_OK(ferry_comm_set_timeout(t->comm, 1e30));
    if (t->rank == 0)
        sleep_milliseconds(200);
    EXPECT_OK(sum(t, b, 64));
    floats_model(b, (float)t->size);
    EXPECT_BUFFER(b);
}

static void counts_differ(trial *t)
{
    sum_and_wait(t, floats_create(t, 64, 1), t->rank == 1 ? 63 : 64);
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("rank 1 called allreduce of 63 float32 with sum");
    EXPECT_ERROR_SAYS("called allreduce of 64 float32 with sum");
}

FAULT_CASE(mismatch_in_low_latency, LOW_LATENCY, counts_differ)
FAULT_CASE(mismatch_at_a_barrier, BARRIERS, counts_differ)

/* The lengths are equal, and an allgather's kernel has no use for the type. */
static void gathered_types_differ(trial *t)
{
    const buffer *const in = floats_create(t, 4, 1);
    const buffer *const out = floats_create(t, 4 * (size_t)t->size, 0);
    (void)ferry_allgather(t->comm, in->data, out->data, 4,
                          t->rank == 1 ? FERRY_OPAQUE(4) : FERRY_FLOAT32);
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("rank 1 called allgather of 16 opaque bytes");
    EXPECT_ERROR_SAYS("called allgather of 4 float32");
}

FAULT_CASE(mismatch_in_an_allgathers_type, "", gathered_types_differ)

static void forms_differ(trial *t)
{
    const buffer *const b = floats_create(t, 64, 1);
    ferry_request *request = NULL;
    if (t->rank == 1)
        (void)ferry_iallreduce(t->comm, b->data, b->data, 64, FERRY_FLOAT32, FERRY_SUM, &request);
    else
        (void)sum(t, b, 64);
    (void)ferry_wait(&request, NULL);
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    EXPECT_STATUS(ferry_barrier(t->comm), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("rank 1 called non-blocking allreduce of 64 float32");
    EXPECT_ERROR_SAYS("called allreduce of 64 float32");
}

FAULT_CASE(mismatch_in_form, "", forms_differ)

/* All capture the same two calls, so the comparison on the host finds nothing. */
static void replays_differ(trial *t)
{
    const buffer *const b = floats_create(t, 64, 1);
    CUgraphExec replays[2];
    for (int i = 0; i < 2; i++) {
        CUgraph graph = NULL;
        CHECK_CUDA(cuStreamBeginCapture(stream_of(t), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        EXPECT_OK(ferry_allreduce(t->comm, b->data, b->data, 64, FERRY_FLOAT32,
                                  i == 0 ? FERRY_SUM : FERRY_MAX));
        CHECK_CUDA(cuStreamEndCapture(stream_of(t), &graph));
        CHECK_CUDA(cuGraphInstantiate(&replays[i], graph, 0));
        CHECK_CUDA(cuGraphUpload(replays[i], stream_of(t)));
        CHECK_CUDA(cuGraphDestroy(graph));
    }
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    (void)ferry_barrier(t->host);
    CHECK_CUDA(cuGraphLaunch(replays[t->rank == 1], stream_of(t)));
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("rank 1 called allreduce of 64 float32 with max");
    EXPECT_ERROR_SAYS("called allreduce of 64 float32 with sum");
    for (int i = 0; i < 2; i++)
        CHECK_CUDA(cuGraphExecDestroy(replays[i]));
}

FAULT_CASE(mismatch_in_a_replay, "check = on", replays_differ)

/* With the model's own picks, a low-latency kernel meets a barrier kernel. */
static void kernels_differ(trial *t)
{
    sum_and_wait(t, floats_create(t, 40000, 1), t->rank == 1 ? 5 : 40000);
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_MISMATCH);
}

FAULT_CASE(mismatch_between_kinds_of_kernel, "cudasym.timeout = 10s", kernels_differ)

static void expect_mismatch(trial *t, const char *one_side, const char *other_side)
{
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS(one_side);
    EXPECT_ERROR_SAYS(other_side);
}

static void one_count_is_zero(trial *t)
{
    (void)sum(t, floats_create(t, 64, 1), t->rank == 1 ? 0 : 64);
    expect_mismatch(t, "rank 1 called allreduce of 0 float32", "called allreduce of 64 float32");
}

FAULT_CASE(mismatch_with_count_zero, "", one_count_is_zero)

/* No transfer of rank 1 meets one of rank 0, so only their greetings can tell. */
static void roots_differ(trial *t)
{
    const buffer *const in = floats_create(t, 4, 1);
    const buffer *const out = floats_create(t, 4 * (size_t)t->size, 0);
    (void)ferry_gather(t->comm, in->data, out->data, 4, FERRY_FLOAT32, t->rank == 1);
    expect_mismatch(t, "rank 1 called gather of 4 float32 at root 1", "at root 0");
}

FAULT_CASE(mismatch_in_root, "", roots_differ)

static void shares_differ(trial *t)
{
    const buffer *const in = floats_create(t, 2, 1);
    const buffer *const out = floats_create(t, (size_t)t->size, 0);
    const size_t counts[] = {1, 1, 1, 1, 1, 1, 1, 1};
    (void)ferry_gatherv(t->comm, in->data, t->rank == 1 ? 2 : 1, out->data, counts, NULL,
                        FERRY_FLOAT32, 0);
    expect_mismatch(t, "in gatherv", "rank 1 sends 8 bytes, but rank 0 expects 4 bytes");
}

FAULT_CASE(mismatch_in_shares, "", shares_differ)

static void one_rank_calls_a_barrier(trial *t)
{
    const buffer *const b = floats_create(t, 4, 1);
    if (t->rank == 1)
        EXPECT_STATUS(ferry_barrier(t->comm), FERRY_ERR_MISMATCH);
    else
        (void)ferry_bcast(t->comm, b->data, 4, FERRY_FLOAT32, 0);
    expect_mismatch(t, "rank 1 called barrier", "called bcast of 4 float32 at root 0");
}

FAULT_CASE(mismatch_with_a_barrier, "", one_rank_calls_a_barrier)

/* A group of one message from rank 0 to rank 1, with tag 5. */
static void pass_on(trial *t, void *data, size_t count)
{
    (void)ferry_group_start(t->comm);
    if (t->rank == 0)
        (void)ferry_send(t->comm, data, count, FERRY_FLOAT32, 1, 5);
    if (t->rank == 1)
        (void)ferry_recv(t->comm, data, count, FERRY_FLOAT32, 0, 5, NULL);
    (void)ferry_group_end(t->comm);
}

/* One goes by rendezvous, and the other would be eager. */
static void lengths_differ(trial *t)
{
    pass_on(t, floats_create(t, 9000, 1)->data, t->rank == 0 ? 9000 : 1);
    expect_mismatch(t, "rank 0 sends 36000 bytes with tag 5", "rank 1 expects 4 bytes with tag 5");
}

FAULT_CASE(mismatch_in_a_message, "", lengths_differ)

static void a_message_meets_a_scatter(trial *t)
{
    const buffer *const b = floats_create(t, 4, 1);
    if (t->rank == 0)
        pass_on(t, b->data, 4);
    else
        (void)ferry_scatter(t->comm, NULL, b->data, 4, FERRY_FLOAT32, 0);
    expect_mismatch(t, "rank 0 called a group of messages", "rank 1 called scatter of 4 float32");
}

FAULT_CASE(mismatch_of_a_message_and_a_collective, "", a_message_meets_a_scatter)

static void nobody_sends(trial *t)
{
    if (t->rank == 1)
        pass_on(t, floats_create(t, 4, 1)->data, 4);
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_TIMEOUT);
    EXPECT_ERROR_SAYS("a group of messages on the GPU of rank 1 (kernel exchange): rank 0 did not");
}

FAULT_CASE(timeout_in_a_group, "cudasym.timeout = 200ms", nobody_sends)

CASE(check_finds_a_call_of_count_zero, .promise = 9, .min_ranks = 2, .ends_world = true,
     .settings = "check = on")
{
    EXPECT_STATUS(sum(t, floats_create(t, 64, 1), t->rank == 1 ? 0 : 64), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("of 0 float32");
    EXPECT_ERROR_SAYS("of 64 float32");
}

CASE(check_finds_a_non_blocking_call_of_count_zero, .promise = 9, .min_ranks = 2,
     .ends_world = true, .settings = "check = on")
{
    const buffer *const b = floats_create(t, 64, 1);
    ferry_request *request = NULL;
    (void)ferry_iallreduce(t->comm, b->data, b->data, t->rank == 1 ? 0 : 64, FERRY_FLOAT32,
                           FERRY_SUM, &request);
    (void)ferry_wait(&request, NULL);
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("of 0 float32");
    EXPECT_ERROR_SAYS("of 64 float32");
}

CASE(check_compares_the_shares_of_a_staged_call, .promise = 9, .min_ranks = 2, .ends_world = true,
     .settings = "check = on\ncudasym.direct = off")
{
    const buffer *const in = floats_create(t, 2, 1);
    const buffer *const out = floats_create(t, (size_t)t->size, 0);
    size_t *const counts = trial_allocate(t, (size_t)t->size, sizeof *counts);
    for (int rank = 0; rank < t->size; rank++)
        counts[rank] = 1;
    EXPECT_STATUS(ferry_gatherv(t->comm, in->data, t->rank == 1 ? 2 : 1, out->data, counts, NULL,
                                FERRY_FLOAT32, 0),
                  FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("rank 1 has a count of 2 for rank 0, which expects a count of 1");
}

static bool ranks_are_threads(trial *t)
{
    int32_t extremes[] = {getpid(), -getpid()};
    EXPECT_OK(ferry_allreduce(t->host, extremes, extremes, 2, FERRY_INT32, FERRY_MAX));
    return extremes[0] == -extremes[1];
}

/* A barrier for threads, in which Ferry learns of no failure. */
static void meet_unseen(const trial *t)
{
    static atomic_int arrived, meetings;
    const int meeting = meetings;
    if (++arrived == t->size) {
        arrived = 0;
        meetings++;
    }
    while (meetings == meeting)
        sleep_milliseconds(1);
}

/* It finds that all the others have arrived, since they did before they gave up. */
static void come_too_late(trial *t, bool as_a_sender)
{
    if (!ranks_are_threads(t))
        return;
    const float value = (float)t->rank + 1;
    buffer *const b = floats_create(t, 9000, value);
    ferry_window *window = NULL;
    EXPECT_OK(ferry_window_create(t->comm, b->bytes, &window));
    void *const data = ferry_window_base(window);
    copy_in_stream(data, b->data, b->bytes, stream_of(t));
    for (int late = 0; late < 2; late++) {
        meet_unseen(t);
        if (late == (t->rank == 0) && as_a_sender)
            pass_on(t, data, 9000);
        else if (late == (t->rank == 0))
            (void)ferry_allreduce(t->comm, data, data, 64, FERRY_FLOAT32, FERRY_SUM);
        CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    }
    meet_unseen(t);
    float first = 0;
    copy_in_stream(&first, data, sizeof first, stream_of(t));
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    EXPECT_EQUAL(first, value);
    if (as_a_sender && t->rank > 1) /* it had no kernel to learn from */
        EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_TIMEOUT);
    EXPECT_STATUS(ferry_put(window, b->data, 4, 0, 0), FERRY_ERR_TIMEOUT);
}

static void one_rank_calls_too_late(trial *t)
{
    come_too_late(t, false);
}

static void one_rank_sends_too_late(trial *t)
{
    come_too_late(t, true);
}

FAULT_CASE(a_late_sender_writes_nothing, "cudasym.timeout = 200ms", one_rank_sends_too_late)
FAULT_CASE(a_late_rank_writes_nothing, BARRIERS "cudasym.timeout = 200ms", one_rank_calls_too_late)
FAULT_CASE(a_late_rank_writes_nothing_MC, SWITCH "cudasym.timeout = 200ms", one_rank_calls_too_late)

enum { PUTS = 50000 };

static size_t puts_landed(trial *t, const ferry_window *window)
{
    float seen[PUTS];
    copy_in_stream(seen, ferry_window_base(window), sizeof seen, rig_of(t)->side);
    CHECK_CUDA(cuStreamSynchronize(rig_of(t)->side));
    size_t landed = 0;
    for (size_t i = 0; i < PUTS; i++)
        landed += seen[i] != 0;
    return landed;
}

/* Rank 0 fails before rank 1, which does not know, comes to the fence; or else while its puts land.
 */
static void puts_meet_a_failure(trial *t, bool midway)
{
    if (!ranks_are_threads(t))
        return;
    const buffer *const b = floats_create(t, 1, 1);
    ferry_window *window = NULL;
    EXPECT_OK(ferry_window_create(t->comm, PUTS * sizeof(float), &window));
    for (size_t i = 0; t->rank == 1 && i < PUTS; i++)
        EXPECT_OK(ferry_put(window, b->data, sizeof(float), 0, i * sizeof(float)));
    meet_unseen(t);
    size_t landed = 0;
    if (t->rank == 0) {
        while (midway && puts_landed(t, window) == 0)
            continue;
        EXPECT_OK(ferry_abort(t->comm, "on purpose"));
        landed = puts_landed(t, window);
    }
    if (!midway)
        meet_unseen(t);
    const ferry_status fenced = ferry_fence(window);
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    meet_unseen(t);
    EXPECT_STATUS(fenced, FERRY_ERR_ABORTED);
    EXPECT_EQUAL(puts_landed(t, window), landed);
}

CASE(no_put_lands_after_a_failure, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    puts_meet_a_failure(t, false);
}

CASE(a_failure_waits_for_puts_that_are_landing, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    puts_meet_a_failure(t, true);
}

/* Where streams share a queue, the message's copy is behind a kernel that only the failure ends. */
CASE(no_message_lands_after_a_failure, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    const buffer *const b = floats_create(t, 1, 1);
    float *pinned = NULL; /* so that looking at it waits for nothing */
    ferry_request *request = NULL;
    CHECK_CUDA(cuMemHostAlloc((void **)&pinned, sizeof *pinned, CU_MEMHOSTALLOC_DEVICEMAP));
    *pinned = 0;
    EXPECT_OK(ferry_barrier(t->host));
    if (t->rank == 1) {
        EXPECT_OK(ferry_irecv(t->comm, pinned, 1, FERRY_FLOAT32, 0, 0, &request));
        EXPECT_OK(sum(t, b, 1));
    }
    (void)ferry_barrier(t->host);
    if (t->rank == 0) {
        EXPECT_OK(ferry_send(t->comm, b->data, 1, FERRY_FLOAT32, 1, 0));
        sleep_milliseconds(100);
        EXPECT_OK(ferry_abort(t->comm, "on purpose"));
    }
    (void)ferry_wait(&request, NULL);
    *pinned = 2;
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_ABORTED);
    copy_in_stream(b->data, pinned, sizeof *pinned, stream_of(t));
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    EXPECT_EQUAL(*pinned, 2);
    CHECK_CUDA(cuMemFreeHost(pinned));
}

static void one_rank_aborts(trial *t)
{
    const buffer *const b = floats_create(t, 64, 1);
    if (t->rank > 0)
        EXPECT_OK(sum(t, b, 64));
    (void)ferry_barrier(t->host);
    if (t->rank == 0)
        EXPECT_OK(ferry_abort(t->comm, "on purpose"));
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    EXPECT_STATUS(await_failure(t, NULL), FERRY_ERR_ABORTED);
}

FAULT_CASE(abort_ends_a_kernel, BARRIERS, one_rank_aborts)

static void one_rank_frees_its_communicator(trial *t)
{
    const buffer *const b = floats_create(t, 64, 1);
    ferry_comm *copy = NULL;
    EXPECT_OK(ferry_comm_dup(t->comm, &copy));
    if (t->rank == 0)
        EXPECT_OK(ferry_comm_free(copy));
    else
        (void)ferry_allreduce(copy, b->data, b->data, 64, FERRY_FLOAT32, FERRY_SUM);
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));
    int lost = -1;
    EXPECT_STATUS(await_failure(t, &lost), FERRY_ERR_PEER_LOST);
    EXPECT_EQUAL(lost, 0);
}

FAULT_CASE(a_freed_communicator_is_a_lost_peer, LOW_LATENCY, one_rank_frees_its_communicator)

CASE(host_memory_is_refused)
{
    float on_host[4] = {0};
    buffer *const b = floats_create(t, 4, 1);
    EXPECT_STATUS(ferry_allreduce(t->comm, b->data, on_host, 4, FERRY_FLOAT32, FERRY_SUM),
                  FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("not memory that this GPU can reach");
    EXPECT_OK(sum(t, b, 4));
    floats_model(b, (float)t->size);
    EXPECT_BUFFER(b);
}

/* The fence must neither hang nor pass the get off as done. */
CASE(a_get_from_a_finalized_rank_is_a_lost_peer, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    const buffer *const b = floats_create(t, 1, 1);
    ferry_window *window = NULL;
    EXPECT_OK(ferry_window_create(t->comm, b->bytes, &window));
    if (t->rank != 1)
        return;
    sleep_milliseconds(100);
    EXPECT_OK(ferry_get(window, b->data, b->bytes, 0, 0));
    EXPECT_STATUS(ferry_fence(window), FERRY_ERR_PEER_LOST);
}

CASE(a_receive_that_nobody_awaits_outlasts_its_sender, .min_ranks = 2, .ends_world = true)
{
    if (t->rank != 0)
        return;
    ferry_request *receive = NULL;
    EXPECT_OK(ferry_irecv(t->comm, NULL, 0, FERRY_BYTE, 1, 0, &receive));
    for (int look = 0; look < 50; look++) {
        EXPECT_OK(ferry_comm_status(t->comm, NULL));
        sleep_milliseconds(10);
    }
    EXPECT_STATUS(ferry_wait(&receive, NULL), FERRY_ERR_PEER_LOST);
}

CASE(staged_calls_that_nobody_awaits_do_not_time_out, .min_ranks = 2,
     .settings = "timeout = 1500ms")
{
    ferry_request *request = NULL;
    for (int late = 0; late < 2; late++) {
        if (late == t->rank % 2)
            EXPECT_OK(ferry_iscan(t->comm, NULL, NULL, 0, FERRY_INT32, FERRY_SUM, &request));
        for (const double end = seconds() + 1.7; !late && seconds() < end; sleep_milliseconds(1))
            EXPECT_OK(ferry_comm_status(t->comm, NULL));
    }
    EXPECT_OK(ferry_wait(&request, NULL));
}
