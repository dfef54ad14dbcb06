/* Carries a device window's puts and gets through the host. */
#include "staging.h"
#include "windows.h"

ferry_status mirror_open(device *owner, const ferry_region *region, ferry_window **mirror)
{
    TRY(staging_settle(owner));
    return ferry_window_allocate(owner->view->host, region->bytes, mirror);
}

static ferry_status await_stream(device *owner)
{
    call_turn turn;
    TRY(order_begin(&owner->order, owner->view->stream, "fence", &turn));
    TRY(order_end(&owner->order, &turn));
    TRY(device_await_calls(owner));
    return staging_settle(owner);
}

static ferry_status start_on_host(ferry_window *mirror, const device *owner, noted_access *access)
{
    if (!access->puts)
        return ferry_get(mirror, access->on_host, access->bytes, access->rank, access->offset);
    TRY(bounce_to_host(&owner->copier, access->on_host, access->on_device, access->bytes));
    return ferry_put(mirror, access->on_host, access->bytes, access->rank, access->offset);
}

ferry_status mirror_exchange(ferry_window *mirror, noted_access *noted, device *owner,
                             const ferry_region *region)
{
    /* A fence flushes twice, and the second time no rank has anything. */
    int32_t any = noted != NULL;
    TRY(await_stream(owner));
    TRY(ferry_allreduce(owner->view->host, &any, &any, 1, FERRY_INT32, FERRY_MAX));
    if (!any)
        return FERRY_OK;

    void *const copy = ferry_window_base(mirror);
    TRY(bounce_to_host(&owner->copier, copy, region->base, region->bytes));
    TRY(ferry_fence(mirror));
    for (noted_access *access = noted; access; access = access->next)
        TRY(start_on_host(mirror, owner, access));
    TRY(ferry_fence(mirror));
    /* The window goes back first, since a get may land in it. */
    TRY(bounce_to_device(&owner->copier, region->base, copy, region->bytes));
    for (const noted_access *access = noted; access; access = access->next)
        if (!access->puts)
            TRY(bounce_to_device(&owner->copier, access->on_device, access->on_host,
                                 access->bytes));
    return FERRY_OK;
}
