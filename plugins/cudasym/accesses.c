/* Keeps puts and gets, and runs those of windows that the ranks share. */
#include "windows.h"

#include <stdio.h>
#include <stdlib.h>

ferry_status accesses_note(noted_access **list, const ferry_access *access, bool puts,
                           bool mirrored)
{
    const size_t room = mirrored ? access->bytes : 0;
    noted_access *const noted = malloc(sizeof *noted + room);
    if (!noted)
        return core->error(FERRY_ERR_RESOURCE, "out of host memory for an access of %zu bytes",
                           access->bytes);
    *noted =
        (noted_access){*list, access->buffer, access->bytes, access->offset, access->rank, puts};
    *list = noted;
    return FERRY_OK;
}

void accesses_forget(noted_access **list)
{
    while (*list) {
        noted_access *const first = *list;
        *list = first->next;
        free(first);
    }
}

static ferry_status copy_all(const noted_access *list, CUstream stream, const CUdeviceptr *parts)
{
    ferry_status status = FERRY_OK;
    for (const noted_access *each = list; each && status == FERRY_OK; each = each->next) {
        const CUdeviceptr here = (uintptr_t)each->on_device;
        const CUdeviceptr there = parts[each->rank] + each->offset;
        status = CUDA(cuMemcpyAsync, each->puts ? there : here, each->puts ? here : there,
                      each->bytes, stream);
    }
    const CUresult ended = driver.cuStreamSynchronize(stream); /* after an error too */
    return status == FERRY_OK ? driver_check(ended, "cuStreamSynchronize") : status;
}

static ferry_status miss(const ferry_view *view, int rank)
{
    TRY(ferry_comm_status(view->host, NULL)); /* a rank that fails says why before it goes */
    ferry_failure failure = {.status = FERRY_ERR_PEER_LOST,
                             .rank = view->instance->world_ranks[view->peers[rank]]};
    (void)snprintf(failure.text, sizeof failure.text,
                   "fence on the GPU: rank %d died, failed or finalized without making the call",
                   failure.rank);
    core->fail(view->instance, &failure);
    return core->error(failure.status, "%s", failure.text);
}

ferry_status accesses_run(const noted_access *list, device *owner, const CUdeviceptr *parts)
{
    const int gone = monitor_begin_access(&owner->monitor);
    const ferry_status status = gone < 0 ? copy_all(list, owner->copier.stream, parts) : FERRY_OK;
    monitor_end_access(&owner->monitor);
    return gone < 0 ? status : miss(owner->view, gone);
}
