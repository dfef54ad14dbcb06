/* Averages gradients over GPUs, as a step of data-parallel training does: in a window, so that the
 * GPUs read each other's directly, and in a CUDA graph, so that a step costs one launch.
 *
 *     ferry run -n 4 gpu_average
 *
 * It is plain C on the driver's interface. The runtime's streams and pointers serve just as well.
 */
#include <ferry/ferry.h>

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WEIGHTS = 1 << 14, STEPS = 3 };

static void check(ferry_status status)
{
    if (status == FERRY_OK)
        return;
    (void)fprintf(stderr, "gpu_average: %s\n", ferry_last_error());
    exit(1);
}

static void check_cuda(CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    const char *name = NULL;
    (void)cuGetErrorName(result, &name);
    (void)fprintf(stderr, "gpu_average: %s\n", name ? name : "CUDA failed");
    exit(1);
}

/* The ranks of a host take its GPUs in turn. */
static CUstream open_stream(const ferry_comm *world)
{
    int gpus = 0;
    CUdevice gpu = 0;
    CUcontext context = NULL;
    CUstream stream = NULL;
    check_cuda(cuInit(0));
    check_cuda(cuDeviceGetCount(&gpus));
    check_cuda(cuDeviceGet(&gpu, ferry_local_rank(world, ferry_rank(world)) % gpus));
    check_cuda(cuDevicePrimaryCtxRetain(&context, gpu));
    check_cuda(cuCtxSetCurrent(context));
    check_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void average(ferry_comm *gpus, float *gradients)
{
    check(ferry_allreduce(gpus, gradients, gradients, WEIGHTS, FERRY_FLOAT32, FERRY_AVG));
}

static CUgraphExec capture_average(ferry_comm *gpus, CUstream stream, float *gradients)
{
    CUgraph graph = NULL;
    CUgraphExec step = NULL;
    check_cuda(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    average(gpus, gradients);
    check_cuda(cuStreamEndCapture(stream, &graph));
    check_cuda(cuGraphInstantiate(&step, graph, 0));
    check_cuda(cuGraphDestroy(graph));
    return step;
}

/* Stands for a backward pass. */
static void compute_gradients(float *gradients, float value, CUstream stream)
{
    unsigned bits = 0;
    memcpy(&bits, &value, sizeof bits);
    check_cuda(cuMemsetD32Async((uintptr_t)gradients, bits, WEIGHTS, stream));
}

int main(void)
{
    ferry_comm *world = NULL, *gpus = NULL;
    ferry_window *window = NULL;
    check(ferry_init(NULL, &world));
    const int rank = ferry_rank(world), size = ferry_size(world);
    CUstream stream = open_stream(world);
    check(ferry_comm_on_device(world, stream, &gpus));
    check(ferry_window_create(gpus, WEIGHTS * sizeof(float), &window));
    float *const gradients = ferry_window_base(window);

    ferry_choice choice;
    check(ferry_explain(gpus, FERRY_ALLREDUCE, WEIGHTS, FERRY_FLOAT32, FERRY_AVG, &choice));
    if (rank == 0)
        printf("%d ranks average by %s\n", size, choice.algorithm);

    /* Where the data goes through the CPU, a graph cannot hold the call. */
    CUgraphExec graph =
        ferry_comm_is_direct(gpus) ? capture_average(gpus, stream, gradients) : NULL;
    int wrong = 0;
    for (int step = 0; step < STEPS; step++) {
        float last = 0;
        compute_gradients(gradients, (float)(step + 2 * rank), stream);
        if (graph)
            check_cuda(cuGraphLaunch(graph, stream));
        else
            average(gpus, gradients);
        check_cuda(cuMemcpyAsync((uintptr_t)&last, (uintptr_t)&gradients[WEIGHTS - 1], sizeof last,
                                 stream));
        check_cuda(cuStreamSynchronize(stream));
        check(ferry_comm_status(gpus, NULL));                /* a kernel's failure shows here */
        const float error = last - (float)(step + size - 1); /* NCCL rounds an average */
        wrong += !(error > -0.01F && error < 0.01F);
        if (rank == 0)
            printf("step %d: the mean gradient is %g\n", step, (double)last);
    }

    if (graph)
        check_cuda(cuGraphExecDestroy(graph));
    check(ferry_window_free(window));
    check(ferry_finalize(world));
    check_cuda(cuStreamDestroy(stream));
    return wrong > 0;
}
