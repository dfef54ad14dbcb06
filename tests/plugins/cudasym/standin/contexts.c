/* GPUs, their primary contexts, and the checks that open every call. */
#include "standin.h"

#include "probes.h"

#include <string.h>

static bool started;
static struct CUctx_st contexts[GPUS_MAX];
static unsigned calls_until_failure;

static _Thread_local CUcontext stack[8];
static _Thread_local int depth;

int gpu_count(void)
{
    const uint64_t count = variable_or("STANDIN_GPUS", 8);
    return count < GPUS_MAX ? (int)count : GPUS_MAX;
}

static bool is_gpu(CUdevice gpu)
{
    return gpu >= 0 && gpu < gpu_count();
}

bool gpu_reaches(CUdevice from, CUdevice to)
{
    return from == to || !variable_is("STANDIN_PEER_ACCESS", "off");
}

CUcontext current_context(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

CUresult call_begin(int demands)
{
    engine_lock();
    REQUIRE(started, NOT_INITIALIZED);
    REQUIRE(!(demands & (NEEDS_CONTEXT | WAITS_FOR_CONTEXT)) || current_context(), INVALID_CONTEXT);
    const CUresult safe = demands & UNSAFE_IN_CAPTURE ? capture_check_unsafe_call() : CUDA_SUCCESS;
    if (safe != CUDA_SUCCESS)
        return safe;
    if (demands & CAN_RUN_OUT && calls_until_failure > 0 && --calls_until_failure == 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    /* The real driver may wait here, so this one does: a deadlock that can happen, happens. */
    while (demands & WAITS_FOR_CONTEXT && current_context()->queued > 0)
        engine_await();
    return CUDA_SUCCESS;
}

void call_end(const CUresult *begun)
{
    (void)begun;
    engine_unlock();
}

bool standin_fail_call(unsigned nth)
{
    engine_lock();
    const bool happened = calls_until_failure == 0;
    calls_until_failure = nth;
    engine_unlock();
    return happened;
}

CUresult cuInit(unsigned flags)
{
    REQUIRE(flags == 0, INVALID_VALUE);
    REQUIRE(gpu_count() > 0, NO_DEVICE);
    engine_lock();
    started = true;
    engine_unlock();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(0);
    *count = gpu_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *gpu, int ordinal)
{
    ENTER(0);
    REQUIRE(is_gpu(ordinal), INVALID_DEVICE);
    *gpu = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int bytes, CUdevice gpu)
{
    static const char own[] = "a simulated GPU";
    ENTER(0);
    REQUIRE(is_gpu(gpu), INVALID_DEVICE);
    REQUIRE(bytes >= (int)sizeof own, INVALID_VALUE);
    memcpy(name, own, sizeof own);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice gpu)
{
    ENTER(0);
    REQUIRE(is_gpu(gpu), INVALID_DEVICE);
    *uuid = (CUuuid){{[15] = (char)(gpu + 1)}};
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice gpu)
{
    ENTER(0);
    REQUIRE(is_gpu(gpu), INVALID_DEVICE);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *value = MULTIPROCESSORS;
        break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = 9;
        break;
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED:
        *value = !variable_is("STANDIN_MULTICAST", "off");
        break;
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        *value = variable_is("STANDIN_MPS", "on");
        break;
    case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
        *value = 1;
        break;
    default:
        violation("device attribute %d is not simulated", attribute);
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice gpu, CUdevice peer)
{
    ENTER(0);
    REQUIRE(is_gpu(gpu) && is_gpu(peer), INVALID_DEVICE);
    *can = gpu != peer && gpu_reaches(gpu, peer); /* a GPU is not its own peer */
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice gpu,
                                 CUdevice peer)
{
    ENTER(0);
    REQUIRE(is_gpu(gpu) && is_gpu(peer) && gpu != peer, INVALID_DEVICE);
    REQUIRE(attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, NOT_SUPPORTED);
    *value = gpu_reaches(gpu, peer) && !variable_is("STANDIN_PEER_ACCESS", "pcie");
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice gpu)
{
    ENTER(0);
    REQUIRE(is_gpu(gpu), INVALID_DEVICE);
    *bytes = GPU_BYTES - 1000;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice gpu)
{
    ENTER(0);
    REQUIRE(is_gpu(gpu), INVALID_DEVICE);
    *context = &contexts[gpu];
    if (!contexts[gpu].legacy) {
        contexts[gpu].gpu = gpu;
        contexts[gpu].legacy = stream_create(*context, false);
        object_destroy(contexts[gpu].legacy); /* it has no handle, and is no leak */
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ENTER(0);
    REQUIRE(context >= contexts && context < contexts + GPUS_MAX, INVALID_CONTEXT);
    if (depth == sizeof stack / sizeof *stack)
        violation("contexts are pushed and never popped");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    ENTER(NEEDS_CONTEXT);
    *context = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    depth -= depth > 0;
    return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER(0);
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *gpu)
{
    ENTER(NEEDS_CONTEXT);
    *gpu = current_context()->gpu;
    return CUDA_SUCCESS;
}
