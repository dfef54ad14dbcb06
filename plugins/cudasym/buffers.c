/* Finds the addresses at which this rank's kernels and its peers' see a buffer. */
#include "windows.h"

#include <string.h>

/* Another context of the process reaches it only if the program has enabled peer access. */
static bool is_reached_by(const topology *all, int rank, CUdeviceptr at)
{
    const member *const me = &all->members[all->rank], *const peer = &all->members[rank];
    if (memcmp(me->process, peer->process, sizeof me->process) != 0)
        return false;
    if (peer->context == me->context)
        return true;
    driver_visit visit = driver_enter((CUcontext)(uintptr_t)peer->context);
    CUdeviceptr seen = 0;
    uint64_t access = 0; /* cuda.h does not say how wide the answer is */
    const bool asked =
        visit.entered &&
        !driver.cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, at) &&
        !driver.cuPointerGetAttribute(&access, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, at);
    driver_leave(&visit);
    return asked && seen == at && access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
}

ferry_status buffer_locate(const device *self, const call_turn *turn, const void *buffer,
                           size_t bytes, const char *name, uint32_t peers, kernel_buffer *found)
{
    *found = (kernel_buffer){0};
    if (bytes == 0 || windows_locate(self, buffer, bytes, found))
        return FERRY_OK;
    TRY(driver_locate(buffer, name, turn->capturing, &found->local));
    for (int rank = 0; rank < self->all.size; rank++)
        if (peers >> rank & 1 && !is_reached_by(&self->all, rank, found->local))
            return FERRY_OK;
    for (int rank = 0; rank < self->all.size; rank++)
        found->seen_by[rank] = peers >> rank & 1 ? found->local : UNREACHABLE;
    return FERRY_OK;
}
