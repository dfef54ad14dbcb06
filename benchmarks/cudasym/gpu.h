/* Helps the GPU benchmark and tests with the driver. They call it as any program would, so they run
 * alike on a real one and on the stand-in. These variables say how:
 *
 *   GPU_TEST_SHARE=on       all ranks use GPU 0, and not one each as far as there are enough
 *   GPU_TEST_APART=on       NCCL takes each process for a host: it uses sockets, and any release
 *                           lets them share a GPU
 *   GPU_TEST_MEMORY=window  the suite's buffers lie in a window, and not in plain device memory;
 *                           with `exposed`, in a window over plain memory
 *   GPU_TEST_MIB=8          how much memory there is for them */
#ifndef CUDASYM_GPU_H
#define CUDASYM_GPU_H

#include <ferry/ferry.h>

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline bool variable_is(const char *name, const char *value)
{
    const char *const text = getenv(name);
    return text && strcmp(text, value) == 0;
}

static inline void check_cuda(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    const char *name = NULL;
    cuGetErrorName(result, &name);
    fprintf(stderr, "%s failed: %s\n", call, name ? name : "an unknown error");
    _Exit(3);
}
#define CHECK_CUDA(call) check_cuda(call, #call)

static inline void must_work(ferry_status status)
{
    if (status == FERRY_OK)
        return;
    fprintf(stderr, "%s\n", ferry_last_error());
    _Exit(1);
}

static inline double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Makes this rank's GPU current, and returns a new stream on it. */
static inline CUstream use_gpu(int rank)
{
    int count = 0;
    CUdevice gpu = 0;
    CUcontext context = NULL;
    CUstream stream = NULL;
    if (variable_is("GPU_TEST_APART", "on")) {
        char name[16];
        snprintf(name, sizeof name, "%d", rank);
        setenv("NCCL_HOSTID", name, 0);
    }
    CHECK_CUDA(cuInit(0));
    CHECK_CUDA(cuDeviceGetCount(&count));
    CHECK_CUDA(cuDeviceGet(&gpu, variable_is("GPU_TEST_SHARE", "on") ? 0 : rank % count));
    CHECK_CUDA(cuDevicePrimaryCtxRetain(&context, gpu));
    CHECK_CUDA(cuCtxSetCurrent(context));
    CHECK_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static inline void copy_in_stream(void *to, const void *from, size_t bytes, CUstream stream)
{
    CHECK_CUDA(cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, bytes, stream));
}

/* Ends the stream's capture. The graph is uploaded now, since at its launch that might wait for a
 * peer's kernel. */
static inline CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CHECK_CUDA(cuStreamEndCapture(stream, &graph));
    CHECK_CUDA(cuGraphInstantiate(&executable, graph, 0));
    CHECK_CUDA(cuGraphDestroy(graph));
    CHECK_CUDA(cuGraphUpload(executable, stream));
    return executable;
}

/* Waits for the stream as a careful program does, and returns the world's status. */
static inline ferry_status await_stream(ferry_comm *comm, CUstream stream)
{
    const struct timespec nap = {.tv_nsec = 100000};
    CUresult result = CUDA_SUCCESS;
    while ((result = cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY) {
        (void)ferry_comm_status(comm, NULL);
        nanosleep(&nap, NULL);
    }
    check_cuda(result, "the stream's work");
    return ferry_comm_status(comm, NULL);
}

#endif
