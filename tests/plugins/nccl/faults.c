/* What the plugin adds to NCCL: comparisons, deadlines and aborts. Each rank is a process that sits
 * in the driver while its kernel waits, so only the plugin can end that kernel. The tests whose
 * names begin with `simulated` need the stand-ins. */
#include "gpu.h"
#include "harness.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>

enum { COUNT = 256, RANKS = 3 };

static int rank;
static CUstream stream;
static float *data, *more;

static ferry_comm *open_device(ferry_comm *world, const char *backend)
{
    ferry_comm *comm = NULL;
    CUdeviceptr memory = 0;
    rank = ferry_rank(world);
    stream = use_gpu(rank);
    CHECK_CUDA(cuMemAlloc(&memory, 8 * COUNT * sizeof *data));
    data = (float *)(uintptr_t)memory;
    more = data + 4 * COUNT;
    CHECK_OK(ferry_comm_on_device(world, stream, &comm));
    CHECK_CONTAINS(ferry_backend(comm), backend);
    return comm;
}

static void fill(float value)
{
    unsigned bits = 0;
    memcpy(&bits, &value, sizeof bits);
    CHECK_CUDA(cuMemsetD32Async((uintptr_t)data, bits, 4 * COUNT, stream));
}

static float read_back(const float *at)
{
    float value = 0;
    copy_in_stream(&value, at, sizeof value, stream);
    CHECK_CUDA(cuStreamSynchronize(stream));
    return value;
}

static ferry_status sum(ferry_comm *comm)
{
    return ferry_allreduce(comm, data, data, COUNT, FERRY_FLOAT32, FERRY_SUM);
}

/* With all its connections made, so that later calls are launched whatever the peers do. */
static ferry_comm *open_connected(ferry_comm *world)
{
    ferry_comm *const comm = open_device(world, "nccl");
    fill(1);
    CHECK_OK(sum(comm));
    CHECK_OK(ferry_alltoall(comm, data, more, 1, FERRY_FLOAT32));
    CHECK(read_back(more) == (float)ferry_size(world));
    CHECK_OK(ferry_comm_status(comm, NULL));
    job_meet();
    return comm;
}

/* One look at the status, right after the stream has finished, must be enough. */
static void expect_failure(ferry_comm *comm, ferry_status status, const char *words)
{
    CHECK_CUDA(cuStreamSynchronize(stream));
    CHECK_ERROR(ferry_comm_status(comm, NULL), status, words);
}

static void begin_capture(void)
{
    CHECK_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
}

/* ---- Mismatches. A call may return before they are found, or after. ------------------------- */

static void operations_differ(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    (void)ferry_allreduce(comm, data, data, COUNT, FERRY_FLOAT32,
                          rank == 2 ? FERRY_PROD : FERRY_SUM);
    expect_failure(comm, FERRY_ERR_MISMATCH, "rank 2 called allreduce #3 of 256 float32 with prod");
    CHECK(error_says("with sum"));
}

static void lengths_differ(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    (void)ferry_allgather(comm, data, more, COUNT - (rank == 1), FERRY_FLOAT32);
    expect_failure(comm, FERRY_ERR_MISMATCH, "rank 1 called allgather #3 of 255 float32");
}

static void lengths_differ_before_the_ranks_connect(ferry_comm *world)
{
    ferry_comm *const comm = open_device(world, "nccl");
    job_meet();
    (void)ferry_bcast(comm, data, rank == 1 ? 0 : COUNT, FERRY_FLOAT32, 0);
    EVENTUALLY(ferry_comm_status(comm, NULL) != FERRY_OK);
    expect_failure(comm, FERRY_ERR_MISMATCH, "rank 1 called bcast #1 of 0 float32, root 0");
}

/* Rank 1 has its result before rank 2 makes the call that differs. */
static void the_status_waits_for_the_comparison(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    if (rank == 2) {
        job_await(0, 1);
        pause_for(0.2);
    }
    (void)ferry_bcast(comm, data, 1, rank == 2 ? FERRY_INT32 : FERRY_FLOAT32, 0);
    CHECK_CUDA(cuStreamSynchronize(stream));
    if (rank == 0) /* it only sends, and so may run ahead */
        EVENTUALLY(ferry_comm_status(comm, NULL) != FERRY_OK);
    if (rank == 1)
        job_signal(0);
    expect_failure(comm, FERRY_ERR_MISMATCH, "rank 2 called bcast #3 of 1 int32");
}

static void one_rank_stages(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    (void)(rank == 2 ? ferry_barrier(comm) : sum(comm));
    expect_failure(comm, FERRY_ERR_MISMATCH, "rank 2 called barrier #3");
}

static void shares_differ(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    const size_t sent[RANKS] = {2, 2, rank == 1 ? 3 : 2}, expected[RANKS] = {2, 2, 2};
    (void)ferry_alltoallv(comm, data, sent, NULL, more, expected, NULL, FERRY_FLOAT32);
    expect_failure(comm, FERRY_ERR_MISMATCH, "counts of alltoallv #3");
}

static void tags_differ(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    (void)ferry_group_start(comm);
    (void)ferry_send(comm, data, 4, FERRY_BYTE, 1 - rank, rank);
    (void)ferry_recv(comm, more, 4, FERRY_BYTE, 1 - rank, rank, NULL);
    (void)ferry_group_end(comm);
    expect_failure(comm, FERRY_ERR_MISMATCH, "4 bytes with tag 1");
}

static ferry_status pass_to_rank_1(ferry_comm *comm, size_t bytes)
{
    (void)ferry_group_start(comm);
    (void)(rank == 0 ? ferry_send(comm, data, bytes, FERRY_BYTE, 1, 0)
                     : ferry_recv(comm, more, bytes, FERRY_BYTE, 0, 0, NULL));
    return ferry_group_end(comm);
}

/* NCCL carries both as messages, so each gets the other's data. It is rank 1's first call that
 * must show that. */
static void a_message_comes_before_a_gather(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    if (rank == 0)
        (void)pass_to_rank_1(comm, sizeof *data);
    (void)ferry_gather(comm, data, more, 1, FERRY_FLOAT32, 1);
    if (rank == 1)
        expect_failure(comm, FERRY_ERR_MISMATCH, "gather #3 meets a group");
    EVENTUALLY(ferry_comm_status(comm, NULL) != FERRY_OK);
}

static void a_gather_comes_before_a_message(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    if (rank == 0)
        (void)ferry_gather(comm, data, more, 1, FERRY_FLOAT32, 1);
    (void)pass_to_rank_1(comm, sizeof *data);
    if (rank == 1)
        expect_failure(comm, FERRY_ERR_MISMATCH, "from rank 0 to rank 1 meets a collective");
    EVENTUALLY(ferry_comm_status(comm, NULL) != FERRY_OK);
}

/* Over a network, lengths that differ break NCCL's connection. Rank 1 sees both at one look. */
static void simulated_error_of_nccl_does_not_hide_its_cause(ferry_comm *world)
{
    setenv("STANDIN_NCCL", "", 1);
    ferry_comm *const comm = open_connected(world);
    if (rank == 0) {
        job_await(0, 1);
        (void)pass_to_rank_1(comm, 4);
        job_signal(1);
        EVENTUALLY(ferry_comm_status(comm, NULL) != FERRY_OK);
        return;
    }
    CHECK_OK(pass_to_rank_1(comm, 8));
    ferry_lock(world);
    job_signal(0);
    job_await(1, 1);
    setenv("STANDIN_NCCL", "breaking", 1);
    expect_failure(comm, FERRY_ERR_MISMATCH, "rank 0 sent 4 bytes");
    ferry_unlock(world);
}

static void one_rank_captures(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    if (rank == 1)
        begin_capture();
    (void)sum(comm);
    if (rank == 1)
        CHECK_CUDA(cuGraphExecDestroy(end_capture(stream)));
    expect_failure(comm, FERRY_ERR_MISMATCH, "rank 1 captured allreduce #3");
}

static void finalize_reports_a_mismatch(int own_rank)
{
    ferry_comm *const world = job_join(NULL);
    ferry_comm *const comm = open_connected(world);
    const ferry_status status =
        ferry_allreduce(comm, data, data, COUNT, own_rank ? FERRY_INT32 : FERRY_FLOAT32, FERRY_SUM);
    CHECK_EQUAL(ferry_finalize(world), status == FERRY_OK ? FERRY_ERR_MISMATCH : FERRY_OK);
}

/* ---- Lost and late ranks -------------------------------------------------------------------- */

static void die_when_awaited(void)
{
    if (rank != 1)
        return;
    job_await(0, RANKS - 1);
    raise(SIGKILL);
}

/* The second kernel is of another communicator, and the first one's abort waits for it. */
static void a_killed_rank_ends_the_kernels(ferry_comm *world)
{
    ferry_comm *const first = open_connected(world), *const second = open_connected(world);
    die_when_awaited();
    CHECK_OK(ferry_comm_set_stream(first, stream));
    CHECK_OK(sum(first));
    CHECK_OK(sum(second));
    job_signal(0);
    expect_failure(first, FERRY_ERR_PEER_LOST, "rank 1");
}

/* The graph outlives the world, so NCCL's abort does not return. */
static void a_killed_rank_ends_a_replay(ferry_comm *world)
{
    setenv("STANDIN_NCCL", "clinging", 1);
    ferry_comm *const comm = open_connected(world);
    begin_capture();
    CHECK_OK(sum(comm));
    CUgraphExec graph = end_capture(stream);
    die_when_awaited();
    CHECK_CUDA(cuGraphLaunch(graph, stream));
    job_signal(0);
    expect_failure(comm, FERRY_ERR_PEER_LOST, "rank 1");
}

static void a_killed_rank_ends_the_wait_for_a_connection(ferry_comm *world)
{
    ferry_comm *const comm = open_device(world, "nccl");
    die_when_awaited();
    job_signal(0);
    CHECK_ERROR(sum(comm), FERRY_ERR_PEER_LOST, "rank 1");
}

static void a_finalized_rank_is_lost(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    if (rank == 1)
        return;
    (void)sum(comm);
    expect_failure(comm, FERRY_ERR_PEER_LOST, "rank 1");
}

static void await_a_late_rank(ferry_comm *comm)
{
    if (rank == 0) {
        CHECK_OK(ferry_group_start(comm));
        CHECK_OK(ferry_recv(comm, data, 4, FERRY_BYTE, 1, 0, NULL));
        CHECK_OK(ferry_group_end(comm));
        expect_failure(comm, FERRY_ERR_TIMEOUT, "group: rank 1 did not make the call in time");
    }
    job_meet();
}

static void a_late_rank_times_out(ferry_comm *world)
{
    await_a_late_rank(open_connected(world));
}

static void the_communicators_own_timeout_holds(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    CHECK_OK(ferry_comm_set_timeout(comm, 1));
    await_a_late_rank(comm);
}

/* Both ranks make both calls, but in one stream and in opposite orders. */
static void a_deadlock_of_kernels_times_out(ferry_comm *world)
{
    ferry_comm *comms[2];
    for (int i = 0; i < 2; i++)
        comms[i] = open_connected(world);
    for (int i = 0; i < 2; i++) {
        CHECK_OK(ferry_comm_set_stream(comms[(rank + i) % 2], stream));
        CHECK_OK(sum(comms[(rank + i) % 2]));
    }
    expect_failure(comms[0], FERRY_ERR_TIMEOUT, "its GPU did not finish it in time");
}

static void simulated_error_of_nccl_fails_the_world(ferry_comm *world)
{
    setenv("STANDIN_NCCL", "breaking", 1);
    ferry_comm *const comm = open_device(world, "nccl");
    (void)sum(comm);
    expect_failure(comm, FERRY_ERR_TRANSPORT, "on the GPU of rank 1");
    CHECK(error_says("a remote error"));
}

/* ---- Threads -------------------------------------------------------------------------------- */

static void *meet_rank_1(void *world)
{
    job_await(0, 1);
    CHECK_OK(ferry_barrier(world));
    return NULL;
}

/* Rank 1 connects only after rank 0's second thread has got in. */
static void a_wait_for_a_connection_lets_other_threads_in(ferry_comm *world)
{
    ferry_comm *const comm = open_device(world, "nccl");
    fill(1);
    if (rank == 1) {
        CHECK_OK(ferry_barrier(world));
        CHECK_OK(sum(comm));
    } else {
        pthread_t second;
        CHECK_EQUAL(pthread_create(&second, NULL, meet_rank_1, world), 0);
        ferry_lock(world);
        job_signal(0);
        CHECK_OK(sum(comm));
        ferry_unlock(world);
        pthread_join(second, NULL);
    }
    CHECK(read_back(data) == 2);
}

static void *send_beside_the_sum(void *comm)
{
    job_await(0, 1);
    ferry_lock(comm);
    job_signal(1);
    CHECK_OK(pass_to_rank_1(comm, 4));
    ferry_unlock(comm);
    return NULL;
}

static void *copy_beside_the_send(void *comm)
{
    job_await(1, 1);
    ferry_lock(comm);
    job_signal(2);
    CHECK_OK(ferry_group_start(comm));
    CHECK_OK(ferry_send(comm, data, 8, FERRY_BYTE, 0, 0));
    CHECK_OK(ferry_recv(comm, more, 8, FERRY_BYTE, 0, 0, NULL));
    CHECK_OK(ferry_group_end(comm));
    ferry_unlock(comm);
    return NULL;
}

/* NCCL refuses a call while another of that communicator is on its way into the stream. Each of
 * rank 0's threads gets in while the one before it waits. */
static void threads_take_turns_in_nccl(ferry_comm *world)
{
    ferry_comm *const comm = open_device(world, "nccl");
    fill(1);
    if (rank == 1) {
        job_await(2, 1);
        CHECK_OK(sum(comm));
        CHECK_OK(pass_to_rank_1(comm, 4));
        CHECK(read_back(more) == 2);
        return;
    }
    pthread_t second, third;
    CHECK_EQUAL(pthread_create(&second, NULL, send_beside_the_sum, comm), 0);
    CHECK_EQUAL(pthread_create(&third, NULL, copy_beside_the_send, comm), 0);
    ferry_lock(world);
    job_signal(0);
    CHECK_OK(sum(comm));
    ferry_unlock(world);
    pthread_join(second, NULL);
    pthread_join(third, NULL);
    CHECK(read_back(more) == 2);
}

/* ---- What goes to the last resort ----------------------------------------------------------- */

static const char *plugin_for(ferry_comm *comm, ferry_collective collective, ferry_type type,
                              ferry_op op)
{
    ferry_choice choice;
    CHECK_OK(ferry_explain(comm, collective, COUNT, type, op, &choice));
    return choice.plugin;
}

static void a_nan_wins_the_maximum(ferry_comm *world)
{
    ferry_comm *const comm = open_device(world, "nccl");
    CHECK(ferry_comm_is_direct(comm));
    CHECK_CONTAINS(plugin_for(comm, FERRY_ALLREDUCE, FERRY_BFLOAT16, FERRY_AVG), "nccl");
    CHECK_CONTAINS(plugin_for(comm, FERRY_ALLREDUCE, FERRY_INT32, FERRY_MAX), "nccl");
    fill(rank == 1 ? NAN : 1);
    CHECK_OK(ferry_allreduce(comm, data, data, COUNT, FERRY_FLOAT32, FERRY_MAX));
    CHECK(isnan(read_back(data)));
}

static void reproducible_keeps_only_the_moves(ferry_comm *world)
{
    ferry_comm *const comm = open_device(world, "nccl");
    CHECK_CONTAINS(plugin_for(comm, FERRY_ALLREDUCE, FERRY_FLOAT32, FERRY_SUM), "cudasym");
    CHECK_CONTAINS(plugin_for(comm, FERRY_ALLTOALL, FERRY_FLOAT32, FERRY_SUM), "nccl");
}

static void a_graph_holds_every_kind_of_call(ferry_comm *world)
{
    ferry_comm *const comm = open_connected(world);
    float on_host = 0;
    begin_capture();
    CHECK_OK(sum(comm));
    CHECK_OK(ferry_barrier(comm));
    CHECK_ERROR(ferry_scan(comm, data, data, 1, FERRY_FLOAT32, FERRY_SUM), FERRY_ERR_UNSUPPORTED,
                "cannot be captured");
    if (rank == 0)
        CHECK_ERROR(ferry_bcast(comm, &on_host, 1, FERRY_FLOAT32, 0), FERRY_ERR_ARGUMENT, "reach");
    CHECK_OK(rank == 0 ? ferry_send(comm, data + COUNT, 1, FERRY_FLOAT32, 1, 0)
                       : ferry_recv(comm, more, 1, FERRY_FLOAT32, 0, 0, NULL));
    CHECK_OK(ferry_gather(comm, data, more, 1, FERRY_FLOAT32, 0));
    CUgraphExec graph = end_capture(stream);
    for (int replay = 1; replay <= 2; replay++) {
        fill((float)(10 * replay + rank));
        CHECK_CUDA(cuGraphLaunch(graph, stream));
        CHECK(read_back(more + 1 - rank) == (float)(rank ? 10 * replay : 20 * replay + 1));
        CHECK_OK(ferry_comm_status(comm, NULL));
    }
    CHECK_CUDA(cuGraphExecDestroy(graph));
}

static void expect_staging(ferry_comm *world, const char *behavior)
{
    setenv("STANDIN_NCCL", behavior, 1);
    ferry_comm *const comm = open_device(world, "cudasym");
    fill(1);
    CHECK_OK(sum(comm));
    CHECK(!ferry_comm_is_direct(comm) && read_back(data) == RANKS);
}

static void simulated_failed_start_leaves_staging(ferry_comm *world)
{
    expect_staging(world, "refusing");
    CHECK(rank > 0 || job_has_logged("NCCL does not start: on rank 1"));
}

static void simulated_old_library_leaves_staging(ferry_comm *world)
{
    expect_staging(world, "old");
}

static void simulated_failed_start_is_an_error_if_named(ferry_comm *world)
{
    ferry_comm *comm = NULL;
    setenv("GPU_TEST_SHARE", "on", 1);
    CHECK_ERROR(ferry_comm_on_device(world, use_gpu(0), &comm), FERRY_ERR_PLUGIN, "invalid usage");
    CHECK_OK(ferry_barrier(world));
}

#define NAMED "backend = nccl\n"
#define ON_NCCL(test, ...) TEST_JOB(test, .ranks = RANKS, .settings = NAMED, __VA_ARGS__)
#define ON_A_PAIR(test, ...) TEST_JOB(test, .ranks = 2, .settings = NAMED, __VA_ARGS__)
#define ON_TWO_HOSTS(test, ...) \
    TEST_JOB(test, .hosts = "aab", .settings = "backend = inmem,socket", __VA_ARGS__)

int main(int argc, char **argv)
{
    const test_case tests[] = {
        ON_NCCL(operations_differ),
        ON_TWO_HOSTS(lengths_differ),
        ON_NCCL(lengths_differ_before_the_ranks_connect),
        ON_NCCL(the_status_waits_for_the_comparison),
        ON_NCCL(one_rank_stages),
        ON_NCCL(shares_differ),
        ON_A_PAIR(tags_differ),
        ON_A_PAIR(a_message_comes_before_a_gather),
        ON_A_PAIR(a_gather_comes_before_a_message),
        ON_A_PAIR(simulated_error_of_nccl_does_not_hide_its_cause),
        ON_NCCL(one_rank_captures),
        TEST_PROGRAM(finalize_reports_a_mismatch, .ranks = 2, .settings = NAMED),
        ON_NCCL(a_killed_rank_ends_the_kernels, .killed = 1 << 1),
        ON_NCCL(a_killed_rank_ends_a_replay, .killed = 1 << 1),
        ON_TWO_HOSTS(a_killed_rank_ends_the_wait_for_a_connection, .killed = 1 << 1),
        ON_NCCL(a_finalized_rank_is_lost),
        TEST_JOB(a_late_rank_times_out, .ranks = 2, .settings = NAMED "nccl.timeout = 2s"),
        TEST_JOB(the_communicators_own_timeout_holds, .ranks = 2,
                 .settings = NAMED "nccl.timeout = 600s"),
        TEST_JOB(a_deadlock_of_kernels_times_out, .ranks = 2,
                 .settings = NAMED "nccl.timeout = 2s"),
        ON_NCCL(simulated_error_of_nccl_fails_the_world),
        ON_A_PAIR(a_wait_for_a_connection_lets_other_threads_in,
                  .thread_level = FERRY_THREAD_MULTIPLE),
        ON_A_PAIR(threads_take_turns_in_nccl, .thread_level = FERRY_THREAD_MULTIPLE),
        ON_NCCL(a_nan_wins_the_maximum),
        TEST_JOB(reproducible_keeps_only_the_moves, .ranks = 2,
                 .settings = NAMED "reproducible = on"),
        ON_A_PAIR(a_graph_holds_every_kind_of_call),
        ON_TWO_HOSTS(simulated_failed_start_leaves_staging, .captured = true),
        ON_TWO_HOSTS(simulated_old_library_leaves_staging),
        ON_NCCL(simulated_failed_start_is_an_error_if_named),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
