/* Ranks that share a GPU: threads whose streams have one hardware queue, and processes that get
 * time slices. Each hang is shown with its cure turned off, and then cured by the defaults. */
#include "sums.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 3000, HAS_CALLED = 0 };

#define IMPATIENT "cudasym.timeout = 500ms\n"

static void expect_algorithm(const gpu_rank *self, const char *name)
{
    ferry_choice choice;
    CHECK_OK(ferry_explain(self->comm, FERRY_ALLTOALL, 1, FERRY_INT32, 0, &choice));
    CHECK_CONTAINS(choice.algorithm, name);
}

/* ---- Threads -------------------------------------------------------------------------------- */

/* The threads are those of a child, so that each job has GPUs of its own. */
static void run_threads(const char *connections, void (*body)(ferry_comm *), const char *settings,
                        const char *warning)
{
    const pid_t child = fork();
    if (child == 0) {
        setenv("STANDIN_CONNECTIONS", connections, 1);
        const char *const log = job_run((job){
            .body = body, .ranks = 2, .threads = true, .settings = settings, .captured = true});
        CHECK(warning ? strstr(log, warning) != NULL : strstr(log, "hardware queue") == NULL);
        _Exit(0);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Rank 0's second kernel is in the queue before rank 1's first. */
static void hang_in_the_queue(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    if (job_rank() == 1)
        job_await(HAS_CALLED, 1);
    for (int call = 0; call < 2; call++)
        (void)sum(&self, self.data, 1);
    job_signal(HAS_CALLED);
    expect_failure(&self, FERRY_ERR_TIMEOUT, "did not arrive in time");
}

static void unpaced_threads_deadlock_in_one_queue(void)
{
    run_threads("1", hang_in_the_queue, FEW_THREADS IMPATIENT "cudasym.pacing = off", NULL);
}

/* Rank 0 gets as far ahead as Ferry lets it, with each kind of work that could block the queue. */
static void run_ahead(const gpu_rank *self)
{
    const int peer = 1 - job_rank();
    for (int kind = 0; kind < 3; kind++) {
        ferry_request *requests[2] = {NULL};
        fill(self, self->data, COUNT, 1);
        pause_for(job_rank() * 0.05);
        for (int call = 0; call < 2; call++) {
            if (kind == 0) {
                CHECK_OK(sum(self, self->data, 1));
            } else if (kind == 1) {
                CHECK_OK(ferry_iallreduce(self->comm, self->data, self->data, 1, FERRY_INT32,
                                          FERRY_SUM, &requests[call]));
            } else {
                CHECK_OK(ferry_group_start(self->comm));
                CHECK_OK(ferry_send(self->comm, self->data + 1, 1, FERRY_INT32, peer, 0));
                CHECK_OK(ferry_recv(self->comm, self->data, 1, FERRY_INT32, peer, 0, NULL));
                CHECK_OK(ferry_group_end(self->comm));
            }
        }
        for (int call = 0; call < 2; call++)
            CHECK_OK(ferry_wait(&requests[call], NULL));
        expect(self, self->data, 1, kind < 2 ? 4 : 1);
    }
}

static void run_ahead_in_the_first_stream(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    run_ahead(&self);
}

static void threads_in_one_queue_are_paced(void)
{
    run_threads("1", run_ahead_in_the_first_stream, FEW_THREADS, "shares a hardware queue");
}

/* The queues are taken in turn, so two streams that lie 32 apart have the same one. */
static void run_ahead_in_a_later_stream(ferry_comm *world)
{
    gpu_rank self = attach(world, COUNT);
    for (int turn = 0; turn < 2; turn++) {
        job_meet();
        for (int made = 0; job_rank() == turn && made < 32; made++)
            self.stream = use_gpu(0);
    }
    CHECK_OK(ferry_comm_set_stream(self.comm, self.stream));
    run_ahead(&self);
}

static void a_stream_that_is_set_later_is_paced(void)
{
    run_threads("32", run_ahead_in_a_later_stream, FEW_THREADS, NULL);
}

static void return_before_the_peer_calls(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    fill(&self, self.data, COUNT, 1);
    if (job_rank() == 1)
        job_await(HAS_CALLED, 1);
    for (int call = 0; call < 2; call++)
        CHECK_OK(sum(&self, self.data, COUNT));
    job_signal(HAS_CALLED);
    expect(&self, self.data, COUNT, 4);
}

static void threads_in_queues_of_their_own_are_not_paced(void)
{
    run_threads("32", return_before_the_peer_calls, FEW_THREADS, NULL);
}

/* ---- Processes ------------------------------------------------------------------------------ */

static void spinning_processes_keep_each_other_off_the_gpu(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    (void)sum(&self, self.data, 1);
    expect_failure(&self, FERRY_ERR_TIMEOUT, "did not arrive in time");
}

static void processes_give_the_gpu_up(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    const int ranks = ferry_size(world);
    expect_algorithm(&self, "mailboxes");
    fill(&self, self.data, COUNT, 1);
    if (job_rank() > 0)
        job_await(HAS_CALLED, 1);
    CHECK_OK(sum(&self, self.data, COUNT));
    job_signal(HAS_CALLED);
    CHECK_OK(ferry_barrier(self.comm));

    CUgraph graph = NULL;
    CUgraphExec replay = NULL;
    CHECK_CUDA(cuStreamBeginCapture(self.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_OK(sum(&self, self.data, COUNT));
    CHECK_CUDA(cuStreamEndCapture(self.stream, &graph));
    CHECK_CUDA(cuGraphInstantiate(&replay, graph, 0));
    for (int call = 0; call < 3; call++) {
        if (call == job_rank())
            CHECK_OK(sum(&self, self.data, COUNT));
        else
            CHECK_CUDA(cuGraphLaunch(replay, self.stream));
    }
    expect(&self, self.data, COUNT, ranks * ranks * ranks * ranks);

    fill(&self, self.data, COUNT, job_rank());
    CHECK_OK(ferry_bcast(self.comm, self.data, COUNT, FERRY_INT32, 1));
    expect(&self, self.data, COUNT, 1);
}

/* Rank 0's stream signals all the same, once it has given up, but the late rank is not fooled. */
static void a_late_process_gets_no_result(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    if (job_rank() == 1)
        job_await(HAS_CALLED, 1);
    fill(&self, self.data, COUNT, 1);
    CHECK_OK(sum(&self, self.data, COUNT));
    CHECK_CUDA(cuStreamSynchronize(self.stream));
    job_signal(HAS_CALLED);
    job_meet();
    if (job_rank() == 1)
        expect_failure(&self, FERRY_ERR_PEER_LOST, "(kernel mailboxes): rank 0 died, failed");
    job_meet();
}

static void a_killed_process_ends_the_wait(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    if (job_rank() == 1) {
        job_await(HAS_CALLED, 1);
        raise(SIGKILL);
    }
    CHECK_OK(sum(&self, self.data, COUNT));
    job_signal(HAS_CALLED);
    expect_failure(&self, FERRY_ERR_PEER_LOST, "rank 1");
}

static void start_mps(void)
{
    setenv("STANDIN_MPS", "on", 1);
    unsetenv("STANDIN_SLICES");
}

static void processes_under_mps_spin(ferry_comm *world)
{
    const gpu_rank self = attach(world, COUNT);
    expect_algorithm(&self, "exchange");
}

int main(int argc, char **argv)
{
#define SMALL FEW_THREADS "cudasym.scratch = 8K\n"
    const test_case tests[] = {
        TEST(unpaced_threads_deadlock_in_one_queue),
        TEST(threads_in_one_queue_are_paced),
        TEST(a_stream_that_is_set_later_is_paced),
        TEST(threads_in_queues_of_their_own_are_not_paced),
        TEST_JOB(spinning_processes_keep_each_other_off_the_gpu, .ranks = 2,
                 .settings = SMALL IMPATIENT "cudasym.mailboxes = off"),
        TEST_JOB(processes_give_the_gpu_up, .ranks = 3, .settings = SMALL),
        TEST_JOB(a_late_process_gets_no_result, .ranks = 2, .settings = SMALL IMPATIENT),
        TEST_JOB(a_killed_process_ends_the_wait, .ranks = 2, .settings = SMALL, .killed = 1 << 1),
        TEST_JOB(processes_under_mps_spin, .ranks = 2, .settings = SMALL, .before_init = start_mps),
    };
    char slices[32];
    snprintf(slices, sizeof slices, "/proc/self/fd/%d", memfd_create("slices", 0));
    setenv("STANDIN_SLICES", slices, 1);
    setenv("GPU_TEST_SHARE", "on", 1);
    return test_main(tests, LENGTH(tests), argc, argv);
}
