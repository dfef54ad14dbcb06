/* The CUDA driver is loaded at run time, so that the plugin needs nothing of CUDA's installed. */
#ifndef CUDASYM_DRIVER_H
#define CUDASYM_DRIVER_H

#include <ferry/plugin.h>

#include <cudaTypedefs.h>

/* X(call, version). Each is asked for in the very version whose prototype it is given here, so
 * that a newer driver or toolkit changes nothing. */
#define EACH_DRIVER_CALL(X)                     \
    X(cuGetErrorName, 6000)                     \
    X(cuInit, 2000)                             \
    X(cuDeviceGet, 2000)                        \
    X(cuDeviceGetCount, 2000)                   \
    X(cuDeviceGetAttribute, 2000)               \
    X(cuDeviceGetUuid, 11040)                   \
    X(cuDeviceCanAccessPeer, 4000)              \
    X(cuCtxGetDevice, 2000)                     \
    X(cuCtxPushCurrent, 4000)                   \
    X(cuCtxPopCurrent, 4000)                    \
    X(cuThreadExchangeStreamCaptureMode, 10010) \
    X(cuModuleLoadData, 2000)                   \
    X(cuModuleUnload, 2000)                     \
    X(cuModuleGetFunction, 2000)                \
    X(cuFuncLoad, 12040)                        \
    X(cuLaunchKernel, 4000)                     \
    X(cuLaunchHostFunc, 10000)                  \
    X(cuStreamCreate, 2000)                     \
    X(cuStreamDestroy, 4000)                    \
    X(cuStreamGetCtx, 9020)                     \
    X(cuStreamGetCaptureInfo, 11030)            \
    X(cuStreamSynchronize, 2000)                \
    X(cuStreamWaitEvent, 3020)                  \
    X(cuEventCreate, 2000)                      \
    X(cuEventDestroy, 4000)                     \
    X(cuEventRecord, 2000)                      \
    X(cuEventQuery, 2000)                       \
    X(cuPointerGetAttribute, 4000)              \
    X(cuMemAlloc, 3020)                         \
    X(cuMemAllocAsync, 11020)                   \
    X(cuMemFreeAsync, 11020)                    \
    X(cuMemFree, 3020)                          \
    X(cuMemHostAlloc, 2020)                     \
    X(cuMemHostGetDevicePointer, 3020)          \
    X(cuMemFreeHost, 2000)                      \
    X(cuMemcpyAsync, 4000)                      \
    X(cuMemsetD8Async, 3020)                    \
    X(cuMemsetD32Async, 3020)                   \
    X(cuMemGetAllocationGranularity, 10020)     \
    X(cuMemAddressReserve, 10020)               \
    X(cuMemAddressFree, 10020)                  \
    X(cuMemCreate, 10020)                       \
    X(cuMemRelease, 10020)                      \
    X(cuMemExportToShareableHandle, 10020)      \
    X(cuMemImportFromShareableHandle, 10020)    \
    X(cuMemMap, 10020)                          \
    X(cuMemUnmap, 10020)                        \
    X(cuMemSetAccess, 10020)                    \
    X(cuDeviceGetP2PAttribute, 8000)            \
    X(cuDeviceTotalMem, 3020)                   \
    X(cuStreamBatchMemOp, 11070)                \
    X(cuMemHostRegister, 6050)                  \
    X(cuMemHostUnregister, 4000)                \
    X(cuMemGetAddressRange, 3020)               \
    X(cuMemRetainAllocationHandle, 11000)       \
    X(cuIpcGetMemHandle, 4010)                  \
    X(cuIpcOpenMemHandle, 11000)                \
    X(cuIpcCloseMemHandle, 4010)                \
    X(cuMulticastGetGranularity, 12010)         \
    X(cuMulticastCreate, 12010)                 \
    X(cuMulticastAddDevice, 12010)              \
    X(cuMulticastBindMem, 12010)                \
    X(cuMulticastUnbind, 12010)

#define DECLARE_DRIVER_CALL(call, version) PFN_##call##_v##version call;
typedef struct {
    EACH_DRIVER_CALL(DECLARE_DRIVER_CALL)
} driver_calls;

/* Both are set once, by driver_load(), and are the same for every world of the process. */
extern driver_calls driver;
extern const ferry_services *core;

/* Loads and starts the driver, or declines with the reason. */
ferry_status driver_load(const ferry_services *services);

/* FERRY_OK, or an error that names the call. */
ferry_status driver_check(CUresult result, const char *call);
#define CUDA(call, ...) driver_check(driver.call(__VA_ARGS__), #call)

/* By default the driver loads a kernel at its first launch, and for that may wait for a running
 * one, which may be waiting for this very launch. */
ferry_status driver_load_kernel(CUmodule module, const char *name, CUfunction *function);

#define TRY(step)                           \
    do {                                    \
        const ferry_status tried_ = (step); \
        if (tried_ != FERRY_OK)             \
            return tried_;                  \
    } while (0)

/* The stream's context, which for a default stream is the thread's. */
ferry_status driver_find_context(CUstream stream, CUcontext *context);
/* FERRY_ERR_ARGUMENT unless that is `wanted`. */
ferry_status driver_check_context(CUstream stream, CUcontext wanted);
/* Where the current context's kernels see a buffer, or FERRY_ERR_ARGUMENT with its `name`. */
ferry_status driver_locate(const void *buffer, const char *name, bool capturing, uint64_t *seen);

/* A stay in a context. The thread may have another one current, or none, and some thread may be
 * capturing a graph, which a query or an allocation would spoil in the default capture mode. */
typedef struct {
    CUstreamCaptureMode mode;
    bool entered;
} driver_visit;

/* If the context cannot be entered, the calls that follow fail and say so. */
driver_visit driver_enter(CUcontext context);
void driver_leave(driver_visit *visit);
/* From here to the end of the enclosing block. */
#define WITHIN(context) \
    __attribute__((cleanup(driver_leave), unused)) driver_visit visit_ = driver_enter(context)

#endif
