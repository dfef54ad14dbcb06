/* Rank 1 stops in the middle of its work, and the world fails. These tests need the stand-in, whose
 * kernels and copies stop with their process. */
#include "gpu.h"
#include "harness.h"
#include "standin/probes.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { COUNT = 1 << 20, PUTS = 50000 };

static float values[COUNT], later[COUNT];
static ferry_comm *comm;
static CUstream stream;

static void attach(ferry_comm *world)
{
    stream = use_gpu(ferry_rank(world));
    CHECK_OK(ferry_comm_on_device(world, stream, &comm));
    CHECK(ferry_comm_is_direct(comm));
}

static void copy(void *to, const void *from, size_t count, CUstream in)
{
    copy_in_stream(to, from, count * sizeof(float), in);
    CHECK_CUDA(cuStreamSynchronize(in));
}

/* `values` is what the window held when rank 0 got it back. */
static void expect_no_later_write(const float *data, size_t count)
{
    job_await_end(1);
    copy(later, data, count, stream);
    for (size_t i = 0; i < count; i++)
        CHECK(later[i] == values[i]);
}

/* Rank 1 stops when its kernel has begun, and before rank 0's is past the first barrier. No peer
 * can touch rank 0's buffer, which is in no window: so its kernel ends while rank 1 is stopped. */
static void kernel_stalls_at_its_start(ferry_comm *world)
{
    attach(world);
    CUdeviceptr memory = 0;
    CHECK_CUDA(cuMemAlloc(&memory, 64 * sizeof(float)));
    void *const data = (void *)(uintptr_t)memory;
    (void)standin_drop_increments(job_rank() == 1);
    CHECK_OK(ferry_allreduce(comm, data, data, 64, FERRY_FLOAT32, FERRY_SUM));
    if (job_rank() == 1) {
        /* Its second increment shows that both have greeted. */
        for (unsigned increments = 0; increments < 2; usleep(1000))
            increments += standin_drop_increments(true);
        raise(SIGSTOP);
    }
    job_await_stop(1);
    CHECK(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
    CHECK_OK(ferry_abort(comm, NULL));
    EVENTUALLY(cuStreamQuery(stream) == CUDA_SUCCESS);
    job_kill(1);
}

static void leave_a_child(void)
{
    const pid_t test = getppid();
    if (fork() != 0)
        return;
    while (kill(test, 0) == 0)
        usleep(20000);
    _Exit(0);
}

static _Noreturn void stall(void)
{
    raise(SIGSTOP);
    CHECK_CUDA(cuStreamSynchronize(stream));
    _Exit(0);
}

/* The second warp's first element is rank 1's to work out. */
static _Noreturn void stall_once_at_work(const float *data)
{
    CUstream side = NULL;
    CHECK_CUDA(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    while (values[0] == 1)
        copy(values, data + 32 * 4, 1, side);
    stall();
}

static void outlast_the_stall(const float *data, bool kills)
{
    for (const double end = seconds_now() + 1.3;
         seconds_now() < end && cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;)
        usleep(10000);
    const bool waits = cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
    CHECK(waits || !kills);
    if (waits)
        (kills ? job_kill : job_resume)(1);
    copy(values, data, COUNT, stream);
    if (!waits)
        job_resume(1);
    expect_no_later_write(data, COUNT);
}

/* Rank 1's kernel stalls in its work on rank 0's window. More than a second later it goes on, or is
 * killed while a child of its own lives on. Either way rank 0's kernel must end, and only once
 * nobody can write the window. With `timeout` set, it ends while rank 1 still stalls. */
static void stall_a_kernel(ferry_comm *world, bool kills)
{
    attach(world);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(comm, sizeof values, &window));
    float *const data = ferry_window_base(window);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = 1;
    copy(data, values, COUNT, stream);
    if (job_rank() == 1 && kills)
        leave_a_child();
    CHECK_OK(ferry_allreduce(comm, data, data, COUNT, FERRY_FLOAT32, FERRY_SUM));
    if (job_rank() == 1)
        stall_once_at_work(data);

    job_await_stop(1);
    CHECK_OK(ferry_abort(comm, NULL));
    if (getenv("FERRY_TIMEOUT")) {
        CHECK_CUDA(cuStreamSynchronize(stream));
        job_resume(1);
        return;
    }
    outlast_the_stall(data, kills);
}

static void kernel_resumes(ferry_comm *world)
{
    stall_a_kernel(world, false);
}

static void kernel_is_killed(ferry_comm *world)
{
    stall_a_kernel(world, true);
}

/* The same where rank 1 stalls in the middle of a message to rank 0's window. */
static void sender_resumes(ferry_comm *world)
{
    attach(world);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(comm, sizeof values, &window));
    float *const data = ferry_window_base(window);
    CHECK_CUDA(cuMemsetD8Async((uintptr_t)data, (uint8_t)job_rank(), sizeof values, stream));
    const size_t stored = standin_stored_bytes();
    CHECK_OK(ferry_group_start(comm));
    CHECK_OK(job_rank() == 1 ? ferry_send(comm, data, COUNT, FERRY_FLOAT32, 0, 0)
                             : ferry_recv(comm, data, COUNT, FERRY_FLOAT32, 1, 0, NULL));
    CHECK_OK(ferry_group_end(comm));
    if (job_rank() == 1) {
        while (standin_stored_bytes() < stored + 4096)
            continue;
        stall();
    }
    job_await_stop(1);
    CHECK_OK(ferry_abort(comm, NULL));
    outlast_the_stall(data, false);
}

static void *resume_when_named(void *log)
{
    for (char line[1024]; fgets(line, sizeof line, log);) {
        dprintf(STDOUT_FILENO, "%s", line);
        if (strstr(line, "rank 1 is stopped or slow"))
            job_resume(1);
    }
    return NULL;
}

static void watch_the_log(void)
{
    int ends[2];
    pthread_t reader;
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 &&
          pthread_create(&reader, NULL, resume_when_named, fdopen(ends[0], "r")) == 0);
}

static _Noreturn void put_ones(ferry_comm *world, ferry_window *window)
{
    float *const one = ferry_window_base(window);
    CHECK_CUDA(cuMemsetD32Async((uintptr_t)one, 0x3f800000, 1, stream));
    for (size_t i = 0; i < PUTS; i++)
        CHECK_OK(ferry_put(window, one, sizeof *one, 0, i * sizeof *one));
    (void)ferry_barrier(world);
    CHECK(ferry_fence(window) != FERRY_OK);
    _Exit(0);
}

/* Rank 1 stops while its puts land in rank 0's window. Nothing may
 * land once rank 0's call has returned. It goes on once the log names it. With `timeout` set, the
 * call returns while it is still stopped instead. */
static void puts_stall(ferry_comm *world)
{
    attach(world);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(comm, PUTS * sizeof(float), &window));
    if (job_rank() == 1)
        put_ones(world, window);

    const float *const data = ferry_window_base(window);
    CHECK_OK(ferry_barrier(world));
    for (const double end = seconds_now() + 0.3;
         seconds_now() < end && values[0] == 0 && values[PUTS - 1] == 0;)
        copy(values, data, PUTS, stream);
    job_stop(1);
    if (!getenv("FERRY_TIMEOUT"))
        watch_the_log();
    CHECK_OK(ferry_abort(comm, NULL));
    copy(values, data, PUTS, stream);
    job_resume(1);
    if (!getenv("FERRY_TIMEOUT"))
        expect_no_later_write(data, PUTS);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(kernel_stalls_at_its_start, .ranks = 2, .killed = 1 << 1),
        TEST_JOB(kernel_resumes, .ranks = 2),
        TEST_JOB(kernel_is_killed, .ranks = 2, .killed = 1 << 1),
        TEST_JOB(sender_resumes, .ranks = 2),
        TEST_JOB(puts_stall, .ranks = 2),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
