/* Communicators: their start, their state and their end. */
#include "probes.h"
#include "standin.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static nccl_comm *_Atomic all;

void violation(const char *what)
{
    fprintf(stderr, "NCCL's stand-in: %s\n", what);
    _Exit(STANDIN_VIOLATION);
}

static bool variable_is(const char *name, const char *value)
{
    const char *const text = getenv(name);
    return text && strcmp(text, value) == 0;
}

bool behaves_as(const char *name)
{
    return variable_is("STANDIN_NCCL", name);
}

nccl_result ncclGetVersion(int *version)
{
    *version = behaves_as("old") ? 21701 : 23000;
    return NCCL_SUCCESS;
}

const char *ncclGetErrorString(nccl_result result)
{
    return result == NCCL_REMOTE_ERROR    ? "a remote error"
           : result == NCCL_INVALID_USAGE ? "invalid usage"
                                          : "a system error";
}

const char *ncclGetLastError(nccl_comm *comm)
{
    (void)comm;
    return "";
}

/* The id is the path of a file in memory. Rank 0 closes that at its end. */
nccl_result ncclGetUniqueId(nccl_id *id)
{
    const int descriptor = memfd_create("nccl", MFD_CLOEXEC);
    if (descriptor < 0 || ftruncate(descriptor, sizeof(network)) != 0)
        return NCCL_SYSTEM_ERROR;
    snprintf(id->bytes, sizeof id->bytes, "/proc/%d/fd/%d", getpid(), descriptor);
    return NCCL_SUCCESS;
}

static nccl_result poll_start(nccl_comm *comm)
{
    if (behaves_as("refusing") && comm->rank == 1)
        return NCCL_SYSTEM_ERROR;
    if (comm->shared->joined < comm->size || behaves_as("refusing"))
        return NCCL_IN_PROGRESS;
    for (int rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank && comm->shared->gpus[rank] == comm->shared->gpus[comm->rank] &&
            !variable_is("NCCL_MULTI_RANK_GPU_ENABLE", "1"))
            return NCCL_INVALID_USAGE;
    comm->started = true;
    return NCCL_SUCCESS;
}

static nccl_result poll_once(nccl_comm *comm)
{
    if (comm->state != NCCL_IN_PROGRESS || comm->polls_left-- > 0)
        return comm->state;
    if (!comm->started)
        return comm->state = poll_start(comm);
    if (comm->waiting && !kernel_is_connected(comm->waiting))
        return comm->state;
    if (comm->waiting)
        kernel_launch(comm->waiting);
    comm->waiting = NULL;
    return comm->state = NCCL_SUCCESS;
}

static nccl_result begin_work(nccl_comm *comm)
{
    comm->state = NCCL_IN_PROGRESS;
    comm->polls_left = comm->blocking ? 0 : 2;
    while (comm->blocking && poll_once(comm) == NCCL_IN_PROGRESS)
        usleep(100);
    return comm->state;
}

nccl_result ncclCommInitRankConfig(nccl_comm **made, int size, nccl_id id, int rank,
                                   nccl_config *config)
{
    if (size > RANKS_MAX || (config && config->magic != 0xcafebeef))
        return NCCL_INVALID_ARGUMENT;
    const int descriptor = open(id.bytes, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NCCL_SYSTEM_ERROR;
    nccl_comm *const comm = *made = calloc(1, sizeof *comm);
    *comm = (nccl_comm){
        .shared = mmap(NULL, sizeof(network), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0),
        .descriptor = (int)strtol(strrchr(id.bytes, '/') + 1, NULL, 10),
        .rank = rank,
        .size = size,
        .blocking = !config || config->blocking};
    close(descriptor);
    comm->next = atomic_exchange(&all, comm);
    CUdevice gpu = 0;
    if (cuCtxGetCurrent(&comm->context) || cuCtxGetDevice(&gpu) || cuMemAlloc(&comm->memory, 1))
        violation("a communicator is made with no current GPU");
    const char *const host = getenv("NCCL_HOSTID");
    comm->shared->gpus[rank] = (host ? strtol(host, NULL, 10) << 16 : 0) + gpu;
    comm->shared->joined++;
    return begin_work(comm);
}

static void check_alive(const nccl_comm *comm)
{
    if (!comm || comm->gone)
        violation("a communicator is used after its end");
}

void check_ready(const nccl_comm *comm)
{
    check_alive(comm);
    if (comm->state != NCCL_SUCCESS)
        violation("a communicator is used while a call is in progress or has failed");
}

nccl_result submit(kernel *work)
{
    if (work->comm->finalized)
        violation("a communicator is used after ncclCommFinalize()");
    work->comm->waiting = work;
    return begin_work(work->comm);
}

nccl_result ncclCommGetAsyncError(nccl_comm *comm, nccl_result *state)
{
    check_alive(comm);
    *state = comm->broken ? NCCL_REMOTE_ERROR : poll_once(comm);
    return NCCL_SUCCESS;
}

nccl_result ncclCommFinalize(nccl_comm *comm)
{
    check_ready(comm);
    comm->finalized = true;
    return begin_work(comm);
}

static nccl_result end(nccl_comm *comm)
{
    comm->gone = true;
    while (comm->was_captured && behaves_as("clinging"))
        pause();
    CUcontext left = NULL;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (cuCtxPushCurrent(comm->context) || cuThreadExchangeStreamCaptureMode(&mode) ||
        cuMemFree(comm->memory) || cuThreadExchangeStreamCaptureMode(&mode) ||
        cuCtxPopCurrent(&left))
        return NCCL_CUDA_ERROR;
    munmap(comm->shared, sizeof(network));
    if (comm->rank == 0)
        close(comm->descriptor);
    return NCCL_SUCCESS;
}

nccl_result ncclCommDestroy(nccl_comm *comm)
{
    check_ready(comm);
    return end(comm);
}

nccl_result ncclCommAbort(nccl_comm *comm)
{
    check_alive(comm);
    comm->aborted = true;
    return end(comm);
}

/* ---- For gpu-race, whose windows are ordinary memory here ----------------------------------- */

STANDIN_PROBE nccl_result ncclMemAlloc(void **memory, size_t bytes)
{
    return cuMemAlloc((CUdeviceptr *)memory, bytes) ? NCCL_CUDA_ERROR : NCCL_SUCCESS;
}

STANDIN_PROBE nccl_result ncclCommWindowRegister(nccl_comm *comm, void *memory, size_t bytes,
                                                 void **window, int flags)
{
    (void)bytes, (void)flags;
    check_ready(comm);
    *window = memory;
    return NCCL_SUCCESS;
}
