/* Makes symmetric memory with the driver's calls for virtual memory and multicast. Each step ends
 * in a vote, because some block until every rank has done the one before. */
#include "symmetric.h"

#include <string.h>

static const CUmemAllocationHandleType BY_DESCRIPTOR = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

static CUmemAllocationProp memory_properties(CUdevice gpu)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .requestedHandleTypes = BY_DESCRIPTOR,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu}};
}

static CUmulticastObjectProp group_properties(const topology *all, size_t bytes)
{
    return (CUmulticastObjectProp){
        .numDevices = (unsigned)all->size, .size = bytes, .handleTypes = BY_DESCRIPTOR};
}

static ferry_status own_granularity(const topology *all, size_t bytes, bool for_multicast,
                                    size_t *unit)
{
    const CUmemAllocationProp memory = memory_properties(all->gpu);
    TRY(CUDA(cuMemGetAllocationGranularity, unit, &memory, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    const CUmulticastObjectProp group = group_properties(all, bytes);
    size_t group_unit = 0; /* if it is not known, making the group will fail and say why */
    if (for_multicast)
        (void)driver.cuMulticastGetGranularity(&group_unit, &group,
                                               CU_MULTICAST_GRANULARITY_MINIMUM);
    *unit = group_unit > *unit ? group_unit : *unit;
    return FERRY_OK;
}

/* Granularities are powers of two, so the largest suits every GPU. */
static ferry_status agree_granularity(const topology *all, size_t bytes, bool for_multicast,
                                      size_t *unit)
{
    size_t units[RANKS_MAX];
    TRY(core->vote(all->view, own_granularity(all, bytes, for_multicast, unit)));
    TRY(core->allgather(all->view, unit, units, sizeof *unit));
    for (int rank = 0; rank < all->size; rank++)
        *unit = units[rank] > *unit ? units[rank] : *unit;
    return FERRY_OK;
}

static ferry_status allocate(symmetric *self, const topology *all, size_t unit)
{
    const CUmemAllocationProp properties = memory_properties(self->gpu);
    TRY(CUDA(cuMemCreate, &self->memory, self->stride, &properties, 0));
    self->has_memory = true;
    TRY(CUDA(cuMemAddressReserve, &self->all, self->stride * (size_t)self->ranks, unit, 0, 0));
    self->own = self->all + self->stride * (size_t)all->rank;
    return FERRY_OK;
}

static ferry_status share(const topology *all, CUmemGenericAllocationHandle handle, int givers,
                          int descriptors[RANKS_MAX])
{
    memset(descriptors, -1, RANKS_MAX * sizeof *descriptors);
    ferry_status status = FERRY_OK;
    if (all->rank < givers)
        status =
            CUDA(cuMemExportToShareableHandle, &descriptors[all->rank], handle, BY_DESCRIPTOR, 0);
    status = core->vote(all->view, status);
    if (status == FERRY_OK)
        status = topology_share_descriptors(all, givers, descriptors);
    if (status != FERRY_OK)
        topology_close_descriptors(descriptors);
    return status;
}

static ferry_status import(int descriptor, CUmemGenericAllocationHandle *handle)
{
    return CUDA(cuMemImportFromShareableHandle, handle, (void *)(intptr_t)descriptor,
                BY_DESCRIPTOR);
}

static ferry_status allow_access(const symmetric *self, CUdeviceptr at)
{
    const CUmemAccessDesc access = {
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = self->gpu},
        .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return CUDA(cuMemSetAccess, at, self->stride, &access, 1);
}

/* Threads import each other's memory too, since a rank that fails releases its own handle at once.
 * A mapping outlives the handle that it was made from. */
static ferry_status map_parts(symmetric *self, const topology *all, const int *descriptors)
{
    for (int rank = 0; rank < all->size; rank++) {
        const CUdeviceptr at = self->all + self->stride * (size_t)rank;
        CUmemGenericAllocationHandle handle = self->memory;
        if (rank != all->rank)
            TRY(import(descriptors[rank], &handle));
        const ferry_status mapped = CUDA(cuMemMap, at, self->stride, 0, handle, 0);
        if (rank != all->rank)
            (void)driver.cuMemRelease(handle);
        TRY(mapped);
        self->mapped++;
        TRY(allow_access(self, at));
    }
    return FERRY_OK;
}

ferry_status symmetric_create(symmetric *self, const topology *all, size_t bytes,
                              bool for_multicast)
{
    *self = (symmetric){.ranks = all->size, .gpu = all->gpu};
    size_t unit = 0;
    TRY(agree_granularity(all, bytes, for_multicast, &unit));
    self->stride = ((bytes - 1) / unit + 1) * unit;
    TRY(core->vote(all->view, allocate(self, all, unit)));

    int descriptors[RANKS_MAX];
    TRY(share(all, self->memory, all->size > 1 ? all->size : 0, descriptors));
    const ferry_status status = map_parts(self, all, descriptors);
    topology_close_descriptors(descriptors);
    TRY(core->vote(all->view, status));
    const CUdeviceptr mine = self->all;
    TRY(core->allgather(all->view, &mine, self->seen_by, sizeof mine));
    for (int rank = 0; rank < all->size; rank++)
        self->seen_by[rank] += self->own - self->all;
    return FERRY_OK;
}

/* ---- Multicast ------------------------------------------------------------------------------ */

static ferry_status create_group(symmetric *self, const topology *all)
{
    const CUmulticastObjectProp properties = group_properties(all, self->stride);
    TRY(CUDA(cuMulticastCreate, &self->group, &properties));
    self->has_group = true;
    return FERRY_OK;
}

/* Threads import the group too: each needs a reference of its own, to unbind when it likes. */
static ferry_status join_group(symmetric *self, int descriptor)
{
    if (!self->has_group)
        TRY(import(descriptor, &self->group));
    self->has_group = true;
    return CUDA(cuMulticastAddDevice, self->group, self->gpu);
}

static ferry_status bind_and_map(symmetric *self, const topology *all)
{
    TRY(CUDA(cuMulticastBindMem, self->group, 0, self->memory, 0, self->stride, 0));
    self->bound = true;
    size_t unit = 0;
    TRY(own_granularity(all, self->stride, true, &unit));
    TRY(CUDA(cuMemAddressReserve, &self->group_range, self->stride, unit, 0, 0));
    TRY(CUDA(cuMemMap, self->group_range, self->stride, 0, self->group, 0));
    self->group_mapped = true;
    return allow_access(self, self->group_range);
}

static ferry_status form_group(symmetric *self, const topology *all)
{
    int descriptors[RANKS_MAX];
    TRY(core->vote(all->view, all->rank == 0 ? create_group(self, all) : FERRY_OK));
    TRY(share(all, self->group, 1, descriptors));
    const ferry_status joined = join_group(self, descriptors[0]);
    topology_close_descriptors(descriptors);
    TRY(core->vote(all->view, joined));
    return core->vote(all->view, bind_and_map(self, all));
}

static void leave_group(symmetric *self)
{
    if (self->group_mapped)
        (void)driver.cuMemUnmap(self->group_range, self->stride);
    if (self->group_range)
        (void)driver.cuMemAddressFree(self->group_range, self->stride);
    if (self->bound)
        (void)driver.cuMulticastUnbind(self->group, self->gpu, 0, self->stride);
    if (self->has_group)
        (void)driver.cuMemRelease(self->group);
    self->group_mapped = self->bound = self->has_group = false;
    self->group_range = self->multicast = 0;
}

ferry_status symmetric_add_multicast(symmetric *self, const topology *all)
{
    const ferry_status status = form_group(self, all);
    if (status == FERRY_OK)
        self->multicast = self->group_range;
    else
        leave_group(self);
    return status;
}

void symmetric_free(symmetric *self)
{
    leave_group(self);
    for (int rank = 0; rank < self->mapped; rank++)
        (void)driver.cuMemUnmap(self->all + self->stride * (size_t)rank, self->stride);
    if (self->all)
        (void)driver.cuMemAddressFree(self->all, self->stride * (size_t)self->ranks);
    if (self->has_memory)
        (void)driver.cuMemRelease(self->memory);
    *self = (symmetric){0};
}

symmetric_address symmetric_at(const symmetric *self, size_t offset)
{
    return (symmetric_address){self->own + offset, self->stride,
                               self->multicast ? self->multicast + offset : 0};
}
