/* How a device communicator is set up on the machines that the stand-in can pretend to be: what it
 * picks, what it falls back to, what it refuses, and that it leaves nothing behind. */
#include "../../core/api/recorder.h"
#include "gpu.h"
#include "harness.h"
#include "standin/probes.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <unistd.h>

#define FEW_BLOCKS "cudasym.max_blocks = 2\nlog = error\n"

static const size_t explained_bytes[] = {1 << 10, 16 << 10, 32 << 10, 64 << 20};

/* What rank 0 saw. */
typedef struct {
    ferry_status made, ended;
    char error[512];
    bool direct;
    ferry_choice choices[5]; /* an allreduce of each length, and a long allgather */
    int32_t sum;
} outcome;

static ferry_status sum_in_a_window(ferry_comm *comm, CUstream stream, int32_t *sum)
{
    ferry_window *window = NULL;
    ferry_status status = ferry_window_create(comm, 64, &window);
    if (status != FERRY_OK)
        return status;
    float *const data = ferry_window_base(window), value = 1;
    copy_in_stream(data, &value, sizeof value, stream);
    status = ferry_allreduce(comm, data, data, 1, FERRY_FLOAT32, FERRY_SUM);
    float result = 0;
    copy_in_stream(&result, data, sizeof result, stream);
    *sum = (int32_t)result;
    return status == FERRY_OK ? ferry_window_free(window) : status;
}

static int try_rank(ferry_comm *world, void *argument)
{
    outcome seen = {0};
    ferry_comm *comm = NULL;
    CUstream stream = use_gpu(ferry_rank(world));
    (void)ferry_barrier(world);
    seen.made = ferry_comm_on_device(world, stream, &comm);
    if (seen.made == FERRY_OK) {
        seen.direct = ferry_comm_is_direct(comm);
        for (size_t i = 0; i < 4; i++)
            (void)ferry_explain(comm, FERRY_ALLREDUCE, explained_bytes[i] / 4, FERRY_FLOAT32,
                                FERRY_SUM, &seen.choices[i]);
        (void)ferry_explain(comm, FERRY_ALLGATHER, 1 << 24, FERRY_BYTE, 0, &seen.choices[4]);
        seen.made = sum_in_a_window(comm, stream, &seen.sum);
    }
    snprintf(seen.error, sizeof seen.error, "%s", ferry_last_error());
    CHECK_CUDA(cuStreamDestroy(stream));
    if (ferry_rank(world) == 0)
        *(outcome *)argument = seen;
    return 0; /* the communicator is left for ferry_finalize() */
}

static outcome try_with(int (*body)(ferry_comm *, void *), int ranks, const char *settings)
{
    const ferry_options options = {.size = sizeof options, .settings = settings};
    const int descriptors = count_descriptors();
    outcome seen = {0};
    const ferry_status ended = ferry_run_threads(ranks, &options, body, &seen);
    seen.ended = ended;
    CHECK_EQUAL(standin_living_objects(), 0);
    CHECK_EQUAL(count_descriptors(), descriptors);
    return seen;
}

static outcome works(int ranks, const char *settings)
{
    const outcome seen = try_with(try_rank, ranks, settings);
    if (seen.made != FERRY_OK)
        FAIL_TEST("%s", seen.error);
    CHECK_EQUAL(seen.ended, FERRY_OK);
    CHECK_EQUAL(seen.sum, ranks);
    return seen;
}

static void is_refused(int ranks, const char *settings, const char *reason)
{
    const outcome seen = try_with(try_rank, ranks, settings);
    CHECK_EQUAL(seen.made, FERRY_ERR_CONFIG);
    CHECK_CONTAINS(seen.error, reason);
}

static void picks(const outcome *seen, size_t index, const char *start, double microseconds)
{
    CHECK(strncmp(seen->choices[index].algorithm, start, strlen(start)) == 0);
    if (microseconds > 0)
        CHECK(fabs(seen->choices[index].seconds * 1e6 - microseconds) <= 0.006);
}

/* The figures were worked out separately, from the formulas of NCCL's model. */
static void the_model_picks_for_eight_hoppers(void)
{
    outcome seen = works(8, "cudasym.multicast = off");
    picks(&seen, 0, "AGxLL_R blocks=2 ", 4.99);
    picks(&seen, 1, "AGxLL_R blocks=7 ", 7.09);
    picks(&seen, 2, "RSxLD_AGxST blocks=2 ", 8.24);
    picks(&seen, 3, "RSxLD_AGxST blocks=7 warps=16", 356.94);
    seen = works(8, "");
    picks(&seen, 0, "AGxLLMC_R blocks=2 ", 4.97);
    picks(&seen, 1, "AGxLLMC_R blocks=6 ", 7.13);
    picks(&seen, 2, "RSxLDMC_AGxSTMC blocks=1 ", 8.13);
    picks(&seen, 3, "RSxLDMC_AGxSTMC blocks=2 warps=16", 153.29);
}

static void settings_steer_the_picks(void)
{
    outcome seen = works(2, FEW_BLOCKS "cudasym.ll_latency = 50");
    picks(&seen, 0, "RSxLD_AGxST ", 0);
    seen = works(2, "cudasym.allreduce = AGxLL_R\ncudasym.blocks = 5\ncudasym.warps = 3");
    picks(&seen, 3, "AGxLL_R blocks=5 warps=3", 0);
    seen = works(3, FEW_BLOCKS);
    picks(&seen, 0, "AGxLLMC_R ", 0);
    picks(&seen, 4, "STMC ", 0);
    seen = works(3, FEW_BLOCKS "cudasym.ll_multicast_gain = 0.5\ncudasym.switch_gain = 0.2");
    picks(&seen, 0, "AGxLL_R ", 0);
    picks(&seen, 4, "ST ", 0);
    is_refused(2, "cudasym.switch_gain = 0", "cudasym.switch_gain is 0");
    is_refused(2, "cudasym.warps = 17", "cudasym.warps is 17: give 0 to 16");
    is_refused(2, "cudasym.timeout = off", "a kernel needs a deadline");
}

static void ranks_on_one_gpu_fill_it_and_no_more(void)
{
    setenv("GPU_TEST_SHARE", "on", 1);
    outcome seen = works(4, "");
    picks(&seen, 3, "RSxLD_AGxST blocks=16 ", 0);
    seen = works(8, "cudasym.blocks = 64");
    picks(&seen, 0, "AGxLL_R blocks=8 ", 0);
    is_refused(4, "cudasym.multicast = on", "ranks share a GPU");
    unsetenv("GPU_TEST_SHARE");
}

/* These are the kernels that were faster on an H100, with 2, 4 and 8 ranks. */
static int expect_the_measured_picks(ferry_comm *world, void *argument)
{
    (void)argument;
    ferry_comm *comm = NULL;
    ferry_choice choice;
    CUstream stream = use_gpu(0);
    CHECK_OK(ferry_comm_on_device(world, stream, &comm));
    CHECK_OK(
        ferry_explain(comm, FERRY_ALLREDUCE, (64 << 10) / 4, FERRY_FLOAT32, FERRY_SUM, &choice));
    CHECK_CONTAINS(choice.algorithm, "AGxLL_R ");
    CHECK_OK(
        ferry_explain(comm, FERRY_ALLREDUCE, (4 << 20) / 4, FERRY_FLOAT32, FERRY_SUM, &choice));
    CHECK_CONTAINS(choice.algorithm, "RSxLD_AGxST ");
    CHECK_CUDA(cuStreamDestroy(stream));
    return 0;
}

static void ranks_on_one_gpu_pick_as_was_measured(void)
{
    for (int ranks = 2; ranks <= 8; ranks *= 2)
        CHECK_EQUAL(try_with(expect_the_measured_picks, ranks, "").ended, FERRY_OK);
}

static int explain_a_half(ferry_comm *world, void *argument)
{
    ferry_comm *comm = NULL, *half = NULL;
    ferry_choice choice;
    CUstream stream = use_gpu(ferry_rank(world));
    const bool works = ferry_comm_on_device(world, stream, &comm) == FERRY_OK &&
                       ferry_comm_split(comm, ferry_rank(world) % 2, 0, &half) == FERRY_OK &&
                       ferry_explain(half, FERRY_ALLREDUCE, 1 << 24, FERRY_FLOAT32, FERRY_SUM,
                                     &choice) == FERRY_OK;
    CHECK_CUDA(cuStreamDestroy(stream));
    if (works && ferry_rank(world) == 0)
        ((outcome *)argument)->choices[0] = choice;
    return !works;
}

/* If each half filled the GPU, some ranks of both could hold it, and wait for the rest. */
static void the_parts_of_a_split_fit_on_one_gpu_together(void)
{
    setenv("GPU_TEST_SHARE", "on", 1);
    const outcome seen = try_with(explain_a_half, 4, "");
    CHECK_EQUAL(seen.ended, FERRY_OK);
    picks(&seen, 0, "RSxLD_AGxST blocks=16 ", 0);
    unsetenv("GPU_TEST_SHARE");
}

static void multicast_is_used_only_where_all_can(void)
{
    outcome seen = works(4, FEW_BLOCKS "reproducible = on");
    picks(&seen, 3, "RSxLD_AGxST ", 0);
    is_refused(4, FEW_BLOCKS "reproducible = on\ncudasym.allgather = STMC", "reproducible is on");
    setenv("STANDIN_MULTICAST", "broken", 1);
    seen = works(4, FEW_BLOCKS);
    picks(&seen, 3, "RSxLD_AGxST ", 0);
    is_refused(4, FEW_BLOCKS "cudasym.multicast = on",
               "on rank 1: the CUDA driver's cuMulticastBind");
    setenv("STANDIN_MULTICAST", "off", 1);
    seen = works(4, FEW_BLOCKS);
    picks(&seen, 3, "RSxLD_AGxST ", 0);
    unsetenv("STANDIN_MULTICAST");
}

static void what_cannot_be_direct_is_staged(void)
{
    CHECK(works(1, FEW_BLOCKS).direct);
    CHECK(works(3, FEW_BLOCKS).direct);
    CHECK(!works(9, FEW_BLOCKS).direct);
    setenv("STANDIN_PEER_ACCESS", "off", 1);
    const outcome seen = works(3, FEW_BLOCKS);
    CHECK(!seen.direct);
    picks(&seen, 0, "staged", 0);
    is_refused(3, "cudasym.direct = on", "no peer access");
    setenv("STANDIN_PEER_ACCESS", "pcie", 1);
    CHECK(!works(3, FEW_BLOCKS).direct);
    is_refused(3, "cudasym.direct = on", "it lacks native atomics");
    setenv("STANDIN_PEER_ACCESS", "lossy", 1);
    CHECK(!works(3, FEW_BLOCKS).direct);
    is_refused(3, FEW_BLOCKS "cudasym.direct = on", "does not reach its GPU");
    unsetenv("STANDIN_PEER_ACCESS");
}

static unsigned failing_call;

static int try_rank_short_of_memory(ferry_comm *world, void *argument)
{
    static CUstream streams[3];
    streams[ferry_rank(world)] = use_gpu(ferry_rank(world));
    (void)ferry_barrier(world);
    if (ferry_rank(world) == 0)
        standin_fail_call(++failing_call);
    (void)ferry_barrier(world);
    ferry_comm *comm = NULL;
    int32_t sum = 0;
    ferry_status status = ferry_comm_on_device(world, streams[ferry_rank(world)], &comm);
    if (status == FERRY_OK)
        status = sum_in_a_window(comm, streams[ferry_rank(world)], &sum);
    CHECK_CUDA(cuStreamDestroy(streams[ferry_rank(world)]));
    if (ferry_rank(world) == 0)
        *(outcome *)argument = (outcome){.made = status, .sum = sum};
    return 0;
}

static void run_out_in_each_call(int ranks, const char *settings)
{
    int errors = 0, fallbacks = 0;
    for (failing_call = 0;;) {
        const outcome seen = try_with(try_rank_short_of_memory, ranks, settings);
        if (!standin_fail_call(0))
            break;
        if (seen.made == FERRY_OK)
            CHECK_EQUAL(seen.sum, ranks);
        else
            CHECK_EQUAL(seen.made, FERRY_ERR_RESOURCE);
        errors += seen.made != FERRY_OK;
        fallbacks += seen.made == FERRY_OK;
    }
    CHECK(errors > 10 && fallbacks > 10);
}

static void any_call_of_the_driver_may_run_out(void)
{
    run_out_in_each_call(3, FEW_BLOCKS);
    run_out_in_each_call(2, FEW_BLOCKS "cudasym.mailboxes = on\ncudasym.scratch = 8K");
}

static int use_the_default_stream(ferry_comm *world, void *argument)
{
    outcome *const seen = argument;
    ferry_comm *comm = NULL;
    seen->made = ferry_comm_on_device(world, NULL, &comm);
    snprintf(seen->error, sizeof seen->error, "%s", ferry_last_error());
    CUstream elsewhere = use_gpu(1);
    CHECK_CUDA(cuStreamDestroy(use_gpu(0)));
    const bool refuses = ferry_comm_on_device(world, NULL, &comm) == FERRY_OK &&
                         ferry_comm_set_stream(comm, elsewhere) == FERRY_ERR_ARGUMENT;
    CHECK_CUDA(cuStreamDestroy(elsewhere));
    return !refuses || sum_in_a_window(comm, NULL, &seen->sum) != FERRY_OK;
}

static void streams_need_the_right_gpu(void)
{
    const outcome seen = try_with(use_the_default_stream, 1, "");
    CHECK_EQUAL(seen.made, FERRY_ERR_ARGUMENT);
    CHECK_CONTAINS(seen.error, "no current GPU");
    CHECK_EQUAL(seen.ended, FERRY_OK);
    CHECK_EQUAL(seen.sum, 1);
}

static int share_the_default_stream(ferry_comm *world, void *argument)
{
    ferry_comm *comm = NULL;
    ferry_window *window = NULL;
    CUstream own = use_gpu(0);
    if (ferry_comm_on_device(world, NULL, &comm) != FERRY_OK ||
        ferry_window_create(comm, 4, &window) != FERRY_OK)
        return 1;
    void *const data = ferry_window_base(window);
    outcome seen = {.made = ferry_allreduce(comm, data, data, 1, FERRY_INT32, FERRY_SUM)};
    snprintf(seen.error, sizeof seen.error, "%s", ferry_last_error());
    const bool recovers = ferry_comm_set_stream(comm, own) == FERRY_OK &&
                          sum_in_a_window(comm, own, &seen.sum) == FERRY_OK;
    CHECK_CUDA(cuStreamDestroy(own));
    if (ferry_rank(world) == 0)
        *(outcome *)argument = seen;
    return !recovers;
}

static void one_stream_for_two_ranks_is_refused(void)
{
    const outcome seen = try_with(share_the_default_stream, 2, FEW_BLOCKS);
    CHECK_EQUAL(seen.made, FERRY_ERR_ARGUMENT);
    CHECK_CONTAINS(seen.error, "rank 1 has the same stream");
    CHECK_EQUAL(seen.ended, FERRY_OK);
    CHECK_EQUAL(seen.sum, 2);
}

static ledger book;

static bool only_host_memory_is_recorded(ferry_comm *world, ferry_comm *comm, void *on_device)
{
    char on_host[64];
    return ferry_register(comm, on_device, 64) == FERRY_OK && book.range_count == 0 &&
           ferry_register(world, on_host, 64) == FERRY_OK && book.range_count > 0 &&
           ferry_deregister(world, on_host) == FERRY_OK &&
           ferry_deregister(comm, on_device) == FERRY_OK &&
           ferry_deregister(comm, on_device) == FERRY_ERR_ARGUMENT;
}

static int register_both_kinds(ferry_comm *world, void *argument)
{
    (void)argument;
    ferry_comm *comm = NULL;
    ferry_window *window = NULL;
    CUstream stream = use_gpu(ferry_rank(world));
    const bool works = ferry_comm_on_device(world, stream, &comm) == FERRY_OK &&
                       ferry_window_create(comm, 64, &window) == FERRY_OK &&
                       (ferry_rank(world) > 0 ||
                        only_host_memory_is_recorded(world, comm, ferry_window_base(window)));
    CHECK_CUDA(cuStreamDestroy(stream));
    return !works;
}

static void no_host_plugin_is_told_of_device_memory(void)
{
    char settings[4096];
    snprintf(settings, sizeof settings, "backend = %s,inmem\nrecorder.ledger = %" PRIuPTR, RECORDER,
             (uintptr_t)&book);
    CHECK_EQUAL(try_with(register_both_kinds, 2, settings).ended, FERRY_OK);
    CHECK_EQUAL(book.strays, 0);
}

/* The ranks' offsets differ, so the one that gets past the first barrier goes through scratch, and
 * makes a fourth increment. The other two then wait until it says that it has given up too. */
static int abort_on_the_way_through_scratch(ferry_comm *world, void *unused)
{
    (void)unused;
    const int rank = ferry_rank(world);
    CUstream stream = use_gpu(rank);
    ferry_comm *comm = NULL;
    ferry_window *window = NULL;
    if (ferry_comm_on_device(world, stream, &comm) != FERRY_OK ||
        ferry_window_create(comm, 1024, &window) != FERRY_OK)
        return 1;
    if (rank == 0)
        (void)standin_drop_increments(true);
    (void)ferry_barrier(world);
    float *const data = (float *)ferry_window_base(window) + 64 * rank;
    (void)ferry_allreduce(comm, data, data, 64, FERRY_FLOAT32, FERRY_SUM);
    for (unsigned increments = 0; rank == 0 && increments < 4; usleep(1000))
        increments += standin_drop_increments(true);
    if (rank == 0)
        (void)ferry_abort(world, "on purpose");
    while (ferry_comm_status(comm, NULL) == FERRY_OK)
        usleep(1000);
    CHECK_CUDA(cuStreamSynchronize(stream));
    CHECK_CUDA(cuStreamDestroy(stream));
    return 0;
}

/* Else they would wait for cudasym.timeout, which is far above this test's limit. */
static void a_rank_that_fails_on_the_way_through_scratch_says_so(void)
{
    const outcome seen = try_with(abort_on_the_way_through_scratch, 3,
                                  FEW_BLOCKS "cudasym.blocks = 1\ncudasym.warps = 1\n"
                                             "cudasym.allreduce = RSxLDMC_AGxSTMC");
    (void)standin_drop_increments(false);
    CHECK_EQUAL(seen.ended, FERRY_ERR_ABORTED);
}

/* Makes each set-up call, and frees what it made. Returns whether all went well. */
static bool set_up_and_free(ferry_comm *host, CUstream stream)
{
    ferry_comm *comm = NULL, *part = NULL;
    ferry_window *window = NULL;
    ferry_plan *plan = NULL;
    return !ferry_comm_on_device(host, stream, &comm) && !ferry_comm_split(comm, 0, 0, &part) &&
           !ferry_window_create(part, 64, &window) &&
           !ferry_plan_allreduce(part, 16, FERRY_FLOAT32, FERRY_SUM, &plan) &&
           !ferry_plan_free(plan) && !ferry_window_free(window) && !ferry_comm_free(part) &&
           !ferry_comm_free(comm);
}

static void set_up_again_and_again(ferry_comm *world)
{
    CUstream stream = use_gpu(ferry_rank(world));
    job_meet();
    const size_t objects = standin_living_objects();
    const int descriptors = job_rank() == 0 ? count_descriptors() : 0;
    for (int cycle = 0; cycle < 3; cycle++) {
        job_meet();
        CHECK(set_up_and_free(world, stream));
        job_meet();
        CHECK_EQUAL(standin_living_objects(), objects);
        CHECK(job_rank() > 0 || count_descriptors() == descriptors);
    }
    job_meet();
    CHECK_CUDA(cuStreamDestroy(stream));
}

static void freed_communicators_leave_nothing(void)
{
    job_run(
        (job){.body = set_up_again_and_again, .ranks = 2, .threads = true, .settings = FEW_BLOCKS});
}

static double abort_after;

static void *abort_soon(void *world)
{
    pause_for(abort_after);
    CHECK_OK(ferry_abort(world, NULL));
    return NULL;
}

/* Rank 0 aborts while the others set up, or with FERRY_THREAD_MULTIPLE while all do. */
static void set_up_until_aborted(ferry_comm *world)
{
    const bool threaded = job_options(NULL).thread_level == FERRY_THREAD_MULTIPLE;
    CUstream stream = use_gpu(job_rank());
    ferry_comm *part = NULL;
    pthread_t aborter;
    CHECK_OK(ferry_comm_split(world, threaded || job_rank() > 0, 0, &part));
    job_meet();
    const bool starts_thread = threaded && job_rank() == 0;
    CHECK(!starts_thread || pthread_create(&aborter, NULL, abort_soon, world) == 0);
    if (!threaded && job_rank() == 0)
        abort_soon(world);
    while (set_up_and_free(part, stream))
        continue;
    CHECK_EQUAL(ferry_comm_status(world, NULL), FERRY_ERR_ABORTED);
    CHECK(!starts_thread || pthread_join(aborter, NULL) == 0);
    CHECK_CUDA(cuStreamDestroy(stream));
}

static void an_abort_in_any_set_up_call_leaves_nothing(void)
{
    const int descriptors = count_descriptors();
    for (int trial = 0; trial < 120; trial++) {
        static const char *const settings[] = {FEW_BLOCKS, FEW_BLOCKS "cudasym.mailboxes = on",
                                               FEW_BLOCKS "cudasym.direct = off"};
        abort_after = trial * 0.0003;
        job_run((job){.body = set_up_until_aborted,
                      .ranks = 3,
                      .threads = true,
                      .settings = settings[trial % 3],
                      .thread_level = trial % 2 ? FERRY_THREAD_MULTIPLE : 0});
        CHECK_EQUAL(standin_living_objects(), 0);
        CHECK_EQUAL(count_descriptors(), descriptors);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_model_picks_for_eight_hoppers),
        TEST(settings_steer_the_picks),
        TEST(ranks_on_one_gpu_fill_it_and_no_more),
        TEST(ranks_on_one_gpu_pick_as_was_measured),
        TEST(multicast_is_used_only_where_all_can),
        TEST(what_cannot_be_direct_is_staged),
        TEST(any_call_of_the_driver_may_run_out),
        TEST(streams_need_the_right_gpu),
        TEST(one_stream_for_two_ranks_is_refused),
        TEST(the_parts_of_a_split_fit_on_one_gpu_together),
        TEST(no_host_plugin_is_told_of_device_memory),
        TEST(an_abort_in_any_set_up_call_leaves_nothing),
        TEST(freed_communicators_leave_nothing),
        TEST(a_rank_that_fails_on_the_way_through_scratch_says_so),
    };
    CHECK_CUDA(cuInit(0));
    return test_main(tests, LENGTH(tests), argc, argv);
}
