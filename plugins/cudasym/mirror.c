/* Carries a device window's puts and gets through the host. */
#include "mirror.h"

#include "staging.h"

#include <stdlib.h>

typedef struct noted_access {
    struct noted_access *next;
    void *on_device;
    size_t bytes, offset;
    int rank;
    bool puts;
    char on_host[];
} noted_access;

ferry_status mirror_open(mirror *self, device *owner, const ferry_region *region)
{
    TRY(staging_settle(owner));
    return ferry_window_create(owner->view->host, region->bytes, &self->window);
}

static void forget_all(mirror *self)
{
    while (self->noted) {
        noted_access *const first = self->noted;
        self->noted = first->next;
        free(first);
    }
}

void mirror_close(mirror *self, bool failed)
{
    if (!failed) /* else it ends with the world */
        (void)ferry_window_free(self->window);
    forget_all(self);
}

ferry_status mirror_note(mirror *self, const ferry_access *access, bool puts)
{
    noted_access *const noted = malloc(sizeof *noted + access->bytes);
    if (!noted)
        return core->error(FERRY_ERR_RESOURCE, "out of host memory for staging %zu bytes",
                           access->bytes);
    *noted = (noted_access){self->noted,    access->buffer, access->bytes,
                            access->offset, access->rank,   puts};
    self->noted = noted;
    return FERRY_OK;
}

static ferry_status await_stream(device *owner)
{
    call_turn turn;
    TRY(order_begin(&owner->order, owner->view->stream, "fence", &turn));
    TRY(order_end(&owner->order, &turn));
    CUresult result = CUDA_SUCCESS;
    while ((result = driver.cuEventQuery(owner->order.done)) == CUDA_ERROR_NOT_READY)
        TRY(device_idle(owner));
    TRY(driver_check(result, "cuEventQuery"));
    return staging_settle(owner);
}

static ferry_status start_on_host(const mirror *self, const device *owner, noted_access *access)
{
    if (!access->puts)
        return ferry_get(self->window, access->on_host, access->bytes, access->rank,
                         access->offset);
    TRY(bounce_to_host(&owner->copier, access->on_host, access->on_device, access->bytes));
    return ferry_put(self->window, access->on_host, access->bytes, access->rank, access->offset);
}

ferry_status mirror_exchange(mirror *self, device *owner, const ferry_region *region)
{
    /* A fence flushes twice, and the second time no rank has anything. */
    int32_t any = self->noted != NULL;
    TRY(await_stream(owner));
    TRY(ferry_allreduce(owner->view->host, &any, &any, 1, FERRY_INT32, FERRY_MAX));
    if (!any)
        return FERRY_OK;

    void *const copy = ferry_window_base(self->window);
    TRY(bounce_to_host(&owner->copier, copy, region->base, region->bytes));
    TRY(ferry_fence(self->window));
    for (noted_access *access = self->noted; access; access = access->next)
        TRY(start_on_host(self, owner, access));
    TRY(ferry_fence(self->window));
    /* The window goes back first, since a get may land in it. */
    TRY(bounce_to_device(&owner->copier, region->base, copy, region->bytes));
    for (const noted_access *access = self->noted; access; access = access->next)
        if (!access->puts)
            TRY(bounce_to_device(&owner->copier, access->on_device, access->on_host,
                                 access->bytes));
    forget_all(self);
    return FERRY_OK;
}
