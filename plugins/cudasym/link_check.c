/* Tries the links between the GPUs, since some hosts advertise peer access and drop the writes. */
#include "kernels/link_check.h"
#include "device.h"

extern const unsigned char link_check_image[];

static ferry_status store_to_all(const device *self, CUmodule module)
{
    CUfunction function = NULL;
    TRY(driver_load_kernel(module, "ferry_link_check", &function));
    link_check_arguments arguments = {0};
    for (int rank = 0; rank < self->all.size; rank++)
        arguments.words[rank] = symmetric_part(&self->control, rank) + self->scratch_offset +
                                (size_t)self->all.rank * sizeof(uint32_t);
    TRY(CUDA(cuLaunchKernel, function, 1, 1, 1, (unsigned)self->all.size, 1, 1, 0,
             self->copier.stream, (void *[]){&arguments}, NULL));
    return CUDA(cuStreamSynchronize, self->copier.stream);
}

static ferry_status run_kernel(const device *self)
{
    CUmodule module = NULL;
    TRY(CUDA(cuModuleLoadData, &module, link_check_image));
    const ferry_status status = store_to_all(self, module);
    (void)driver.cuModuleUnload(module);
    return status;
}

static ferry_status expect_all(const device *self, CUdeviceptr at)
{
    uint32_t words[RANKS_MAX];
    TRY(bounce_to_host(&self->copier, words, (void *)(uintptr_t)at, sizeof words));
    for (int rank = 0; rank < self->all.size; rank++)
        if (words[rank] == 0)
            return core->error(FERRY_DECLINED,
                               "what rank %d's GPU writes does not reach its GPU, despite peer "
                               "access; the host's IOMMU or PCIe ACS may be dropping it",
                               rank);
    return FERRY_OK;
}

ferry_status link_check(device *self)
{
    if (topology_most_on_a_gpu(&self->all) == self->all.size)
        return FERRY_OK;
    const CUdeviceptr own = self->control.own + self->scratch_offset;
    TRY(core->vote(self->view, bounce_zero(&self->copier, own, RANKS_MAX * sizeof(uint32_t))));
    TRY(core->vote(self->view, run_kernel(self)));
    return core->vote(self->view, expect_all(self, own));
}
