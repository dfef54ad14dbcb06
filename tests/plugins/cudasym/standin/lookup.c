/* Entry points and errors by name. */
#include "standin.h"

#include <cudaTypedefs.h>
#include <string.h>

typedef void (*any_function)(void);

/* The compiler checks each function against the toolkit's prototype of that version. */
#define AS(name, version, function)                                                               \
    {                                                                                             \
#name, version, _Generic(&(function), PFN_##name##_v##version : (any_function)(function)) \
    }
#define CALL(name, version)                                                               \
    {                                                                                     \
#name, version, _Generic(&(name), PFN_##name##_v##version : (any_function)(name)) \
    }

static const struct {
    const char *name;
    int version;
    any_function function;
} calls[] = {
    CALL(cuGetErrorName, 6000),
    CALL(cuInit, 2000),
    CALL(cuDeviceGet, 2000),
    CALL(cuDeviceGetCount, 2000),
    CALL(cuDeviceGetAttribute, 2000),
    AS(cuDeviceGetUuid, 11040, cuDeviceGetUuid_v2),
    CALL(cuDeviceCanAccessPeer, 4000),
    CALL(cuCtxGetDevice, 2000),
    CALL(cuCtxPushCurrent, 4000),
    CALL(cuCtxPopCurrent, 4000),
    CALL(cuThreadExchangeStreamCaptureMode, 10010),
    CALL(cuModuleLoadData, 2000),
    CALL(cuModuleUnload, 2000),
    CALL(cuModuleGetFunction, 2000),
    CALL(cuFuncLoad, 12040),
    CALL(cuLaunchKernel, 4000),
    CALL(cuLaunchHostFunc, 10000),
    CALL(cuStreamCreate, 2000),
    CALL(cuStreamDestroy, 4000),
    CALL(cuStreamGetCtx, 9020),
    AS(cuStreamGetCaptureInfo, 11030, capture_info_v11030),
    CALL(cuStreamSynchronize, 2000),
    CALL(cuStreamWaitEvent, 3020),
    CALL(cuEventCreate, 2000),
    CALL(cuEventDestroy, 4000),
    CALL(cuEventRecord, 2000),
    CALL(cuEventQuery, 2000),
    CALL(cuPointerGetAttribute, 4000),
    CALL(cuMemAlloc, 3020),
    CALL(cuMemAllocAsync, 11020),
    CALL(cuMemFreeAsync, 11020),
    CALL(cuMemFree, 3020),
    CALL(cuMemHostAlloc, 2020),
    CALL(cuMemHostGetDevicePointer, 3020),
    CALL(cuMemFreeHost, 2000),
    CALL(cuMemcpyAsync, 4000),
    CALL(cuMemsetD8Async, 3020),
    CALL(cuMemsetD32Async, 3020),
    CALL(cuMemGetAllocationGranularity, 10020),
    CALL(cuMemAddressReserve, 10020),
    CALL(cuMemAddressFree, 10020),
    CALL(cuMemCreate, 10020),
    CALL(cuMemRelease, 10020),
    CALL(cuMemExportToShareableHandle, 10020),
    CALL(cuMemImportFromShareableHandle, 10020),
    CALL(cuMemMap, 10020),
    CALL(cuMemUnmap, 10020),
    CALL(cuMemSetAccess, 10020),
    CALL(cuDeviceGetP2PAttribute, 8000),
    CALL(cuDeviceTotalMem, 3020),
    CALL(cuStreamBatchMemOp, 11070),
    CALL(cuMemHostRegister, 6050),
    CALL(cuMemHostUnregister, 4000),
    CALL(cuMemGetAddressRange, 3020),
    CALL(cuMemRetainAllocationHandle, 11000),
    CALL(cuIpcGetMemHandle, 4010),
    CALL(cuIpcOpenMemHandle, 11000),
    CALL(cuIpcCloseMemHandle, 4010),
    CALL(cuMulticastGetGranularity, 12010),
    CALL(cuMulticastCreate, 12010),
    CALL(cuMulticastAddDevice, 12010),
    CALL(cuMulticastBindMem, 12010),
    CALL(cuMulticastUnbind, 12010),
};

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *outcome)
{
    REQUIRE(flags == CU_GET_PROC_ADDRESS_LEGACY_STREAM, INVALID_VALUE);
    *function = NULL;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (strcmp(calls[i].name, name) == 0 && calls[i].version == version)
            memcpy(function, &calls[i].function, sizeof *function);
    if (outcome)
        *outcome = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

#define NAMED(error)                  \
    case CUDA_ERROR_##error:          \
        *name = "CUDA_ERROR_" #error; \
        return CUDA_SUCCESS

CUresult cuGetErrorName(CUresult error, const char **name)
{
    switch (error) {
        NAMED(INVALID_VALUE);
        NAMED(OUT_OF_MEMORY);
        NAMED(NOT_INITIALIZED);
        NAMED(NO_DEVICE);
        NAMED(INVALID_DEVICE);
        NAMED(INVALID_IMAGE);
        NAMED(INVALID_CONTEXT);
        NAMED(INVALID_HANDLE);
        NAMED(ILLEGAL_STATE);
        NAMED(NOT_FOUND);
        NAMED(NOT_READY);
        NAMED(NOT_SUPPORTED);
        NAMED(CAPTURED_EVENT);
        NAMED(STREAM_CAPTURE_UNSUPPORTED);
        NAMED(STREAM_CAPTURE_INVALIDATED);
        NAMED(STREAM_CAPTURE_MERGE);
        NAMED(STREAM_CAPTURE_UNMATCHED);
        NAMED(STREAM_CAPTURE_UNJOINED);
        NAMED(STREAM_CAPTURE_ISOLATION);
        NAMED(STREAM_CAPTURE_IMPLICIT);
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}
