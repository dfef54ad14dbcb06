/* Shares handles as descriptors, and maps them. */
#include "handles.h"

#include <unistd.h>

static ferry_status pass_descriptor(const topology *all, int root,
                                    CUmemGenericAllocationHandle handle, int *descriptor)
{
    TRY(core->vote(all->view, all->rank == root ? CUDA(cuMemExportToShareableHandle, descriptor,
                                                       handle, BY_DESCRIPTOR, 0)
                                                : FERRY_OK));
    return core->share_descriptor(all->view, root, descriptor);
}

ferry_status handle_share(const topology *all, int root, CUmemGenericAllocationHandle *handle)
{
    if (all->size == 1)
        return FERRY_OK;
    int descriptor = -1;
    ferry_status status = pass_descriptor(all, root, *handle, &descriptor);
    bool imported = false;
    if (status == FERRY_OK) {
        if (all->rank != root)
            status = CUDA(cuMemImportFromShareableHandle, handle, (void *)(intptr_t)descriptor,
                          BY_DESCRIPTOR);
        imported = all->rank != root && status == FERRY_OK;
        status = core->vote(all->view, status);
    }
    if (descriptor >= 0)
        close(descriptor);
    if (imported && status != FERRY_OK)
        (void)driver.cuMemRelease(*handle);
    return status;
}

ferry_status handle_map(CUmemGenericAllocationHandle handle, CUdeviceptr at, size_t bytes,
                        CUdevice gpu)
{
    const CUmemAccessDesc access = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu},
                                    .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    TRY(CUDA(cuMemMap, at, bytes, 0, handle, 0));
    const ferry_status status = CUDA(cuMemSetAccess, at, bytes, &access, 1);
    if (status != FERRY_OK)
        (void)driver.cuMemUnmap(at, bytes);
    return status;
}
