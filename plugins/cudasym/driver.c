/* Finds the driver's entry points, once in a process, and asks it about streams and buffers. The
 * nccl plugin is built with this file too. */
#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

driver_calls driver;
const ferry_services *core;

static char problem[320];

typedef struct {
    const char *name;
    int version;
    void *slot;
} entry_point;

#define LIST_DRIVER_CALL(call, version) {#call, version, &driver.call},
static const entry_point entry_points[] = {EACH_DRIVER_CALL(LIST_DRIVER_CALL)};

static const char *result_name(CUresult result)
{
    const char *name = NULL;
    return driver.cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

/* Returns the name of a call that the driver lacks, or NULL. */
static const char *find_entry_points(void *library)
{
    void *address = dlsym(library, "cuGetProcAddress_v2");
    if (!address)
        return "cuGetProcAddress_v2";
    PFN_cuGetProcAddress_v12000 find = NULL;
    memcpy(&find, &address, sizeof find);
    for (size_t i = 0; i < sizeof entry_points / sizeof *entry_points; i++) {
        const entry_point *const entry = &entry_points[i];
        address = NULL;
        const CUresult result =
            find(entry->name, &address, entry->version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
        if (result != CUDA_SUCCESS || !address)
            return entry->name;
        memcpy(entry->slot, &address, sizeof address);
    }
    return NULL;
}

static void load(void)
{
    void *const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        (void)snprintf(problem, sizeof problem, "there is no CUDA driver (%s)", dlerror());
        return;
    }
    const char *const missing = find_entry_points(library);
    if (missing) {
        (void)snprintf(problem, sizeof problem,
                       "the CUDA driver lacks %s: install one for CUDA 12.4 or later", missing);
        return;
    }
    const CUresult started = driver.cuInit(0);
    if (started != CUDA_SUCCESS)
        (void)snprintf(problem, sizeof problem, "the CUDA driver does not start (%s)",
                       result_name(started));
}

ferry_status driver_load(const ferry_services *services)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!core) {
        core = services;
        load();
    }
    pthread_mutex_unlock(&lock);
    return *problem ? core->error(FERRY_DECLINED, "%s", problem) : FERRY_OK;
}

ferry_status driver_check(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return FERRY_OK;
    return core->error(result == CUDA_ERROR_OUT_OF_MEMORY ? FERRY_ERR_RESOURCE
                                                          : FERRY_ERR_TRANSPORT,
                       "the CUDA driver's %s failed with %s", call, result_name(result));
}

ferry_status driver_find_context(CUstream stream, CUcontext *context)
{
    const CUresult result = driver.cuStreamGetCtx(stream, context);
    if (result == CUDA_ERROR_INVALID_CONTEXT)
        return core->error(FERRY_ERR_ARGUMENT,
                           "this thread has no current GPU: call cudaSetDevice() first");
    return driver_check(result, "cuStreamGetCtx");
}

ferry_status driver_check_context(CUstream stream, CUcontext wanted)
{
    CUcontext context = NULL;
    TRY(driver_find_context(stream, &context));
    if (context != wanted)
        return core->error(FERRY_ERR_ARGUMENT,
                           "the stream belongs to another GPU or context than the communicator");
    return FERRY_OK;
}

static bool host_can_read(const void *address)
{
    char byte = 0;
    const struct iovec to = {&byte, 1}, from = {(void *)address, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

/* A kernel that touched ordinary host memory would take the whole context down. */
ferry_status driver_locate(const void *buffer, const char *name, bool capturing, uint64_t *seen)
{
    CUdeviceptr address = 0;
    const CUresult result = driver.cuPointerGetAttribute(
        &address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (uintptr_t)buffer);
    *seen = result == CUDA_SUCCESS ? address : (uintptr_t)buffer;
    if (result != CUDA_ERROR_INVALID_VALUE)
        return driver_check(result, "cuPointerGetAttribute");
    /* What a graph allocates is only an address until it runs, and the driver need not know it. */
    if (capturing && !host_can_read(buffer))
        return FERRY_OK;
    return core->error(FERRY_ERR_ARGUMENT,
                       "the %s, at %p, is not memory that this GPU can reach: allocate it with "
                       "cudaMalloc() or ferry_window_create(), or use the host communicator",
                       name, buffer);
}

driver_visit driver_enter(CUcontext context)
{
    driver_visit visit = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    visit.entered = driver.cuCtxPushCurrent(context) == CUDA_SUCCESS;
    if (visit.entered)
        (void)driver.cuThreadExchangeStreamCaptureMode(&visit.mode);
    return visit;
}

void driver_leave(driver_visit *visit)
{
    if (!visit->entered)
        return;
    CUcontext left = NULL;
    (void)driver.cuThreadExchangeStreamCaptureMode(&visit->mode);
    (void)driver.cuCtxPopCurrent(&left);
}

ferry_status driver_load_kernel(CUmodule module, const char *name, CUfunction *function)
{
    TRY(CUDA(cuModuleGetFunction, function, module, name));
    return CUDA(cuFuncLoad, *function);
}
