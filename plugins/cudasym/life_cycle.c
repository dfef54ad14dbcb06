/* Attaches, aborts and detaches a device communicator, and changes its stream. */
#include "staging.h"

#include <stdlib.h>

static ferry_status set_up(device *self)
{
    ferry_view *const view = self->view;
    WITHIN(self->context);
    call_turn turn;
    TRY(order_begin(&self->order, view->stream, "making of a communicator", &turn));
    /* What follows may wait for running kernels. Once all ranks are here, all of those can end. */
    TRY(core->allgather(view, NULL, NULL, 0));
    deferred_free_flush(self->context);
    TRY(order_open(&self->order));
    TRY(bounce_open(&self->copier));
    TRY(core->allgather(view, NULL, NULL, 0));
    TRY(direct_open(self, context_gpu_sharers(self->context)));
    return pacing_open(self);
}

static void end(device *self)
{
    ferry_instance *const instance = self->view->instance;
    const bool shared = instance->threads || topology_shares_a_context(&self->all);
    instance->state = NULL;
    self->view = NULL;
    deferred_free(self, shared);
}

ferry_status device_attach(ferry_view *view)
{
    CUcontext context = NULL;
    TRY(driver_find_context(view->stream, &context));
    device *const self = calloc(1, sizeof *self);
    if (!self)
        return core->error(FERRY_ERR_RESOURCE, "out of memory for a device communicator");
    *self = (device){.view = view, .context = context};
    view->instance->state = self;
    deferred_free_track(self);
    const ferry_status status = set_up(self);
    if (status != FERRY_OK)
        end(self);
    return status;
}

ferry_status device_set_stream(ferry_view *view, void *stream)
{
    device *const self = device_of(view);
    WITHIN(self->context);
    TRY(driver_check_context(stream, self->context));
    TRY(staging_await_kernels(self));
    return order_change_stream(&self->order, view->stream, stream);
}

/* A peer that is stalled for longer than `timeout` may yet write this rank's windows. */
static void await_accesses(const device *self)
{
    enum { MILLISECONDS_IN_SILENCE = 1000 };
    const ferry_view *const view = self->view;
    const int64_t timeout = core->timeout(view), start = core->now();
    int rank = monitor_find_accessor(&self->monitor);
    for (uint64_t waited = 0; rank >= 0; rank = monitor_find_accessor(&self->monitor)) {
        if (timeout > 0 && core->now() - start > timeout)
            return;
        if (++waited == MILLISECONDS_IN_SILENCE)
            core->log(view->instance, FERRY_LOG_WARNING,
                      "the world has failed, but rank %d is stopped or slow in its puts and gets "
                      "on the GPU; this call returns once it goes on or ends%s",
                      view->instance->world_ranks[view->peers[rank]],
                      timeout > 0 ? ", or after `timeout`" : "");
    }
}

/* The peers' kernels are the concern of this rank's kernels. */
void device_abort(ferry_instance *instance)
{
    device *const self = instance->state;
    if (!self)
        return;
    self->aborted = true;
    if (self->alarm)
        atomic_store(&self->alarm->stop, 1);
    monitor_leave(&self->monitor);
    await_accesses(self);
    WITHIN(self->context);
    if (self->copier.stream) /* an output may be on its way to a buffer that is about to go back */
        (void)driver.cuStreamSynchronize(self->copier.stream);
}

/* The peers need this rank's kernels to finish, and the kernels need their memory. */
static void drain(device *self)
{
    WITHIN(self->context);
    while (driver.cuEventQuery(self->order.done) == CUDA_ERROR_NOT_READY)
        if (device_idle(self) != FERRY_OK)
            device_abort(self->view->instance);
    (void)device_check_alarm(self);
    staging_drop_all(self);
    multicast_leave(self->group);
    monitor_stop(&self->monitor); /* a peer's own mapping keeps the window alive */
}

void device_detach(ferry_view *view)
{
    drain(device_of(view));
    end(device_of(view));
}
