/* Defines nccl, the device plugin that hands collectives and groups to NCCL. It serves in part:
 * what it declines, and all other messages and windows, go to the last resort. */
#include "device.h"

#include <stdio.h>
#include <stdlib.h>

enum { NAP_NANOSECONDS = 20000000 };

static const ferry_setting settings[SETTING_COUNT] = {
    [SETTING_TIMEOUT] = {.name = "timeout",
                         .type = FERRY_SETTING_DURATION,
                         .default_value = "600s",
                         .help =
                             "How long a call on NCCL waits for a rank, where `timeout` is off."},
};

static ferry_status available(const ferry_instance *instance)
{
    return library_load(instance->core);
}

/* NCCL launches from a thread of its own, to which that handle means another stream. */
static ferry_status check_stream(void *stream, ferry_status refusal)
{
    if (stream != CU_STREAM_PER_THREAD)
        return FERRY_OK;
    return core->error(refusal, "NCCL cannot use the per-thread default stream here: give one from "
                                "cudaStreamCreate()");
}

static ferry_status accepts(const ferry_view *view)
{
    TRY(available(view->instance));
    return check_stream(view->stream, FERRY_DECLINED);
}

/* ---- Life cycle. An instance serves one communicator. --------------------------------------- */

static ferry_status open_instance(ferry_view *view)
{
    CUcontext context = NULL;
    TRY(driver_find_context(view->stream, &context));
    device *const self = calloc(1, sizeof *self);
    ferry_group_entry *const shares = calloc(2 * (size_t)view->size, sizeof *shares);
    if (!self || !shares) {
        free(self);
        free(shares);
        return core->error(FERRY_ERR_RESOURCE, "out of memory for a device communicator");
    }
    *self = (device){.view = view, .context = context, .shares = shares};
    view->instance->state = self;
    return FERRY_OK;
}

static ferry_status close_instance(ferry_instance *instance, bool failed)
{
    device *const self = instance->state;
    communicator_end(self, failed);
    if (!communicator_has_ended(self))
        return FERRY_AGAIN;
    WITHIN(self->context);
    order_close(&self->order);
    comparer_close(&self->comparer);
    free(self->shares);
    free(self);
    return FERRY_OK;
}

static ferry_status attach(ferry_view *view)
{
    device *const self = device_of(view);
    WITHIN(self->context);
    call_turn turn;
    TRY(order_begin(&self->order, view->stream, "making of a communicator", &turn));
    TRY(order_open(&self->order));
    TRY(comparer_open(&self->comparer, view->size));
    const ferry_status status = communicator_open(self);
    view->direct = status == FERRY_OK;
    if (status == FERRY_OK)
        return FERRY_OK;

    char reason[sizeof(ferry_failure)];
    (void)snprintf(reason, sizeof reason, "%s", ferry_last_error());
    TRY(ferry_comm_status(view->host, NULL));
    if (view->rank == 0)
        core->log(view->instance, FERRY_LOG_WARNING, "NCCL does not start: %s", reason);
    return core->error(FERRY_DECLINED, "NCCL does not start: %s", reason);
}

static void detach(ferry_view *view)
{
    device *const self = device_of(view);
    communicator_end(self, !watch_drain(self));
}

/* The calls have all ended for the core, so it need not wait for their kernels. */
static void abort_instance(ferry_instance *instance)
{
    communicator_end(instance->state, true);
}

static ferry_status set_stream(ferry_view *view, void *stream)
{
    device *const self = device_of(view);
    WITHIN(self->context);
    TRY(check_stream(stream, FERRY_ERR_ARGUMENT));
    TRY(driver_check_context(stream, self->context));
    return order_change_stream(&self->order, view->stream, stream);
}

/* Neither NCCL nor the GPU has a descriptor to sleep on. */
static bool before_sleep(ferry_instance *instance, ferry_wakeup *wakeup)
{
    (void)instance;
    wakeup->nanoseconds = NAP_NANOSECONDS;
    return true;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof ferry_plugin,
    .name = "nccl",
    .kind = FERRY_PLUGIN_DEVICE,
    .traits = FERRY_SERVES_IN_PART,
    .setting_count = SETTING_COUNT,
    .settings = settings,

    .available = available,
    .accepts = accepts,
    .open = open_instance,
    .close = close_instance,
    .attach = attach,
    .detach = detach,
    .abort = abort_instance,
    .set_stream = set_stream,
    .progress = watch_progress,
    .wait = before_sleep,
    .confirm = watch_confirm,

    .enqueue_group = calls_enqueue_group,
    .is_capturing = watch_is_capturing,
    .explain = calls_explain,
    .barrier = calls_start,
    .bcast = calls_start,
    .iallreduce = calls_start,
    .reduce = calls_start,
    .reduce_scatter = calls_start,
    .reduce_scatterv = calls_start,
    .scan = calls_start,
    .exscan = calls_start,
    .allgather = calls_start,
    .allgatherv = calls_start,
    .gather = calls_start,
    .gatherv = calls_start,
    .scatter = calls_start,
    .scatterv = calls_start,
    .alltoall = calls_start,
    .alltoallv = calls_start,
};
