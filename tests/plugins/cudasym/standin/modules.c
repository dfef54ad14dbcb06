/* Modules and launches. The image is checked, and then its kernels are taken from a build of the
 * same source for the CPU. */
#include "standin.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FUNCTIONS_MAX = 256 };

struct CUmod_st {
    CUcontext context;
    void *library;
    struct CUfunc_st functions[FUNCTIONS_MAX];
    size_t function_count;
};

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    static const uint32_t fat_binary = 0xba55ed50;
    ENTER(UNSAFE_IN_CAPTURE | CAN_RUN_OUT | WAITS_FOR_CONTEXT);
    REQUIRE((uintptr_t)image % 8 == 0 && memcmp(image, &fat_binary, 4) == 0, INVALID_IMAGE);
    /* The kernels call this library, which the program may have loaded for itself alone. */
    (void)dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    const char *const other = getenv("STANDIN_KERNELS");
    void *const library = dlopen(other ? other : USUAL_KERNELS, RTLD_NOW);
    if (!library)
        violation("%s", dlerror());
    *module = object_create(MODULE, sizeof **module);
    (*module)->context = current_context();
    (*module)->library = library;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER(UNSAFE_IN_CAPTURE | WAITS_FOR_CONTEXT);
    object_check(module, MODULE);
    REQUIRE(module->context == current_context(), INVALID_CONTEXT);
    object_destroy(module);
    return CUDA_SUCCESS;
}

/* Another build need only have the kernels in which it differs. */
static void *find_symbol(CUmodule module, const char *name, const char *suffix)
{
    char whole[128];
    snprintf(whole, sizeof whole, "%s%s", name, suffix);
    void *const address = dlsym(module->library, whole);
    return address ? address : dlsym(dlopen(USUAL_KERNELS, RTLD_NOW), whole);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    object_check(module, MODULE);
    void *const address = find_symbol(module, name, "");
    REQUIRE(address && module->function_count < FUNCTIONS_MAX, NOT_FOUND);
    *function = &module->functions[module->function_count++];
    (*function)->module = module;
    memcpy(&(*function)->kernel, &address, sizeof address);
    (*function)->argument_bytes = *(const size_t *)find_symbol(module, name, "_argument_bytes");
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function)
{
    ENTER(UNSAFE_IN_CAPTURE | WAITS_FOR_CONTEXT);
    object_check(function->module, MODULE);
    function->loaded = true;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    ENTER(NEEDS_CONTEXT);
    object_check(function->module, MODULE);
    if (!function->loaded)
        violation("a kernel is launched before it is loaded, which can deadlock");
    REQUIRE(function->module->context == current_context(), INVALID_HANDLE);
    REQUIRE(blocks > 0 && threads > 0 && threads <= THREADS_MAX && parameters, INVALID_VALUE);
    REQUIRE(grid_y * grid_z * block_y * block_z == 1 && !shared_bytes && !extra, NOT_SUPPORTED);
    REQUIRE(function->argument_bytes <= ARGUMENT_BYTES_MAX, INVALID_VALUE);
    operation launch = {.kind = LAUNCH,
                        .function = function,
                        .blocks = blocks,
                        .threads = threads,
                        .argument_bytes = function->argument_bytes};
    memcpy(launch.argument_room, parameters[0], launch.argument_bytes);
    return stream_submit(stream, &launch);
}
