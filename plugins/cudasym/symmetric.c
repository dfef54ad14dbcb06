/* Makes symmetric memory with the driver's calls for virtual memory. Each step ends in a vote, so
 * that all ranks give up together. */
#include "symmetric.h"

#include "handles.h"

static CUmemAllocationProp memory_properties(CUdevice gpu)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .requestedHandleTypes = BY_DESCRIPTOR,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu}};
}

/* Granularities are powers of two, so the largest suits every GPU. */
static ferry_status agree_granularity(const topology *all, size_t *unit)
{
    const CUmemAllocationProp memory = memory_properties(all->gpu);
    size_t own = 0, units[RANKS_MAX];
    TRY(core->vote(all->view, CUDA(cuMemGetAllocationGranularity, &own, &memory,
                                   CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)));
    own = own > *unit ? own : *unit;
    TRY(core->allgather(all->view, &own, units, sizeof own));
    for (int rank = 0; rank < all->size; rank++)
        *unit = units[rank] > *unit ? units[rank] : *unit;
    return FERRY_OK;
}

static ferry_status allocate(symmetric *self, const topology *all, size_t unit)
{
    const CUmemAllocationProp properties = memory_properties(all->gpu);
    TRY(CUDA(cuMemCreate, &self->memory, self->stride, &properties, 0));
    self->has_memory = true;
    TRY(CUDA(cuMemAddressReserve, &self->all, self->stride * (size_t)self->ranks, unit, 0, 0));
    self->own = symmetric_part(self, all->rank);
    return FERRY_OK;
}

/* Threads import each other's memory too, since a rank that fails releases its handle at once. */
static ferry_status map_parts(symmetric *self, const topology *all)
{
    for (int rank = 0; rank < all->size; rank++) {
        const CUdeviceptr at = symmetric_part(self, rank);
        CUmemGenericAllocationHandle handle = self->memory;
        TRY(handle_share(all, rank, &handle));
        const ferry_status mapped = handle_map(handle, at, self->stride, all->gpu);
        if (rank != all->rank)
            (void)driver.cuMemRelease(handle);
        self->mapped += mapped == FERRY_OK;
        TRY(core->vote(all->view, mapped));
    }
    return FERRY_OK;
}

ferry_status symmetric_create(symmetric *self, const topology *all, size_t bytes, size_t unit)
{
    *self = (symmetric){.ranks = all->size};
    TRY(agree_granularity(all, &unit));
    self->stride = ((bytes - 1) / unit + 1) * unit;
    TRY(core->vote(all->view, allocate(self, all, unit)));
    return map_parts(self, all);
}

void symmetric_free(symmetric *self)
{
    for (int rank = 0; rank < self->mapped; rank++)
        (void)driver.cuMemUnmap(symmetric_part(self, rank), self->stride);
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
