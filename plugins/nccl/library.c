/* Finds NCCL's entry points, once in a process. */
#include "device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

nccl_calls nccl;

static char problem[320];

#define LIST_NCCL_CALL(result, call, parameters) {#call, &nccl.call},
static const struct {
    const char *name;
    void *slot;
} entry_points[] = {EACH_NCCL_CALL(LIST_NCCL_CALL)};

/* A library that the program has loaded already, as PyTorch does, is found by its name. */
static void load(void)
{
    void *const library = dlopen(NCCL_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        (void)snprintf(problem, sizeof problem,
                       "there is no NCCL (%s): install it, or add its folder to LD_LIBRARY_PATH",
                       dlerror());
        return;
    }
    bool whole = true;
    for (size_t i = 0; i < sizeof entry_points / sizeof *entry_points; i++) {
        void *const address = dlsym(library, entry_points[i].name);
        memcpy(entry_points[i].slot, (const void *)&address, sizeof address);
        whole &= address != NULL;
    }
    int version = 0;
    if (!whole || nccl.ncclGetVersion(&version) != NCCL_SUCCESS || version < NCCL_OLDEST)
        (void)snprintf(problem, sizeof problem, "%s is too old: install NCCL 2.18 or later",
                       NCCL_LIBRARY);
}

ferry_status library_load(const ferry_services *services)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TRY(driver_load(services));
    (void)pthread_once(&once, load);
    return *problem ? core->error(FERRY_DECLINED, "%s", problem) : FERRY_OK;
}

ferry_status library_check(nccl_result result, const char *call)
{
    if (result == NCCL_SUCCESS || result == NCCL_IN_PROGRESS)
        return FERRY_OK;
    const char *const detail = nccl.ncclGetLastError(NULL);
    return core->error(FERRY_ERR_TRANSPORT, "%s failed: %s%s%s", call,
                       nccl.ncclGetErrorString(result), *detail ? "; NCCL last said: " : "",
                       detail);
}
