/* Rank 1's kernel stalls in the middle of its work on rank 0's window, and the world fails. More
 * than a second later it goes on, or with an argument it is killed while a child of its own lives
 * on. Either way rank 0's kernel must end, and only once nobody can write the window. With
 * `timeout` set, that must be while rank 1 still stalls.
 *
 * It needs the stand-in, whose kernels stop with their process. */
#include "pair.h"

enum { COUNT = 1 << 20 };

static float values[COUNT], later[COUNT];

static void copy(void *to, const void *from, size_t bytes, CUstream stream)
{
    copy_in_stream(to, from, bytes, stream);
    MUST(cuStreamSynchronize(stream));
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

/* The second warp's first element is rank 1's to work out. */
static void stall_once_at_work(const pair *self, const float *data)
{
    CUstream side = NULL;
    MUST(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    while (values[0] == 1)
        copy(values, data + 32 * 4, sizeof *values, side);
    raise(SIGSTOP);
    MUST(cuStreamSynchronize(self->stream));
    _Exit(0);
}

int main(int argc, char **argv)
{
    (void)argv;
    const pair self = pair_start();
    ferry_window *window = NULL;
    expect(ferry_window_create(self.comm, sizeof values, &window) == FERRY_OK, "a window");
    float *const data = ferry_window_base(window);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = 1;
    copy(data, values, sizeof values, self.stream);
    if (!self.child && argc > 1)
        leave_a_child();
    expect(ferry_allreduce(self.comm, data, data, COUNT, FERRY_FLOAT32, FERRY_SUM) == FERRY_OK,
           "a call");
    if (!self.child)
        stall_once_at_work(&self, data);

    int how = 0;
    expect(waitpid(self.child, &how, WUNTRACED) == self.child && WIFSTOPPED(how), "a stall");
    expect(ferry_abort(self.comm, NULL) == FERRY_OK, "an abort");
    if (getenv("FERRY_TIMEOUT"))
        MUST(cuStreamSynchronize(self.stream));
    for (const double end = seconds() + 1.3;
         seconds() < end && cuStreamQuery(self.stream) == CUDA_ERROR_NOT_READY;)
        usleep(10000);
    if (cuStreamQuery(self.stream) == CUDA_ERROR_NOT_READY)
        kill(self.child, argc > 1 ? SIGKILL : SIGCONT);
    copy(values, data, sizeof values, self.stream);

    kill(self.child, SIGCONT);
    expect(waitpid(self.child, &how, 0) == self.child, "rank 1 to end");
    copy(later, data, sizeof later, self.stream);
    for (size_t i = 0; i < COUNT; i++)
        expect(later[i] == values[i], "no write after the kernel's end");
    expect(ferry_finalize(self.world) == FERRY_OK, "the world to end");
    return 0;
}
