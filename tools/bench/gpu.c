/* The little of the CUDA driver that timing device memory needs. Its calls return 0 on success. */
#include "bench/timer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

enum { STREAM_NON_BLOCKING = 1 };

static struct {
    int (*init)(unsigned flags);
    int (*count_devices)(int *count);
    int (*get_device)(int *device, int ordinal);
    int (*retain_context)(void **context, int device);
    int (*set_context)(void *context);
    int (*create_stream)(void **stream, unsigned flags);
    int (*upload)(uint64_t to, const void *from, size_t bytes, void *stream);
    int (*download)(void *to, uint64_t from, size_t bytes, void *stream);
    int (*wait)(void *stream);
    bool loaded;
} driver;

static bool find(void *library, const char *name, void *slot)
{
    void *const symbol = dlsym(library, name);
    memcpy(slot, &symbol, sizeof symbol);
    return symbol != NULL;
}

static void load(void)
{
    void *const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    driver.loaded = library && find(library, "cuInit", &driver.init) &&
                    find(library, "cuDeviceGetCount", &driver.count_devices) &&
                    find(library, "cuDeviceGet", &driver.get_device) &&
                    find(library, "cuDevicePrimaryCtxRetain", &driver.retain_context) &&
                    find(library, "cuCtxSetCurrent", &driver.set_context) &&
                    find(library, "cuStreamCreate", &driver.create_stream) &&
                    find(library, "cuMemcpyHtoDAsync_v2", &driver.upload) &&
                    find(library, "cuMemcpyDtoHAsync_v2", &driver.download) &&
                    find(library, "cuStreamSynchronize", &driver.wait);
}

const char *gpu_open(int local_rank, void **stream)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, load);
    if (!driver.loaded)
        return "there is no CUDA driver on this machine";
    int count = 0;
    if (driver.init(0) != 0 || driver.count_devices(&count) != 0 || count == 0)
        return "the CUDA driver finds no GPU";
    int device = 0;
    void *context = NULL;
    if (driver.get_device(&device, local_rank % count) != 0 ||
        driver.retain_context(&context, device) != 0 || driver.set_context(context) != 0 ||
        driver.create_stream(stream, STREAM_NON_BLOCKING) != 0)
        return "the CUDA driver gives no stream on this rank's GPU";
    return NULL;
}

bool gpu_wait(void *stream)
{
    return driver.wait(stream) == 0;
}

bool gpu_upload(void *stream, void *device, const void *host, size_t bytes)
{
    return driver.upload((uintptr_t)device, host, bytes, stream) == 0 && gpu_wait(stream);
}

bool gpu_download(void *stream, void *host, const void *device, size_t bytes)
{
    return driver.download(host, (uintptr_t)device, bytes, stream) == 0 && gpu_wait(stream);
}
