/* Defines cudasym, the device plugin whose collectives are kernels over symmetric memory. */
#include "settings.h"
#include "staging.h"
#include "windows.h"

enum { STREAM_NAP_NANOSECONDS = 50000, ALARM_NAP_NANOSECONDS = 20000000 };

static ferry_status available(const ferry_instance *instance)
{
    return driver_load(instance->core);
}

static ferry_status accepts(const ferry_view *view)
{
    TRY(settings_check(view->instance));
    return available(view->instance);
}

/* An instance serves one communicator, so attach and detach do it all. */
static ferry_status open_instance(ferry_view *view)
{
    view->instance->state = NULL;
    return FERRY_OK;
}

static ferry_status close_instance(ferry_instance *instance, bool failed)
{
    (void)instance, (void)failed;
    return FERRY_OK;
}

static bool progress(ferry_instance *instance)
{
    device *const self = instance->state;
    return device_check_alarm(self) != FERRY_OK || staging_progress(self);
}

/* A GPU has no descriptor to sleep on. */
static bool before_sleep(ferry_instance *instance, ferry_wakeup *wakeup)
{
    const device *const self = instance->state;
    if (staging_awaits_stream(self) || bounce_is_delivering(&self->copier))
        wakeup->nanoseconds = STREAM_NAP_NANOSECONDS;
    else if (self->alarm || self->staged)
        wakeup->nanoseconds = ALARM_NAP_NANOSECONDS;
    return true;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof ferry_plugin,
    .name = "cudasym",
    .kind = FERRY_PLUGIN_DEVICE,
    .setting_count = SETTING_COUNT,
    .settings = declared_settings,
    .traits = FERRY_UNEQUAL_WINDOWS,

    .available = available,
    .accepts = accepts,
    .open = open_instance,
    .close = close_instance,
    .attach = device_attach,
    .detach = device_detach,
    .abort = device_abort,
    .set_stream = device_set_stream,
    .progress = progress,
    .wait = before_sleep,

    .barrier = launch_collective,
    .bcast = launch_collective,
    .iallreduce = launch_collective,
    .reduce = launch_collective,
    .reduce_scatter = launch_collective,
    .allgather = launch_collective,
    .allgatherv = launch_collective,
    .gather = launch_collective,
    .gatherv = launch_collective,
    .scatter = launch_collective,
    .scatterv = launch_collective,
    .alltoall = launch_collective,
    .alltoallv = launch_collective,
    .explain = launch_explain,
    .enqueue_group = launch_group,
    .is_capturing = launch_is_capturing,

    .isend = staged_send,
    .irecv = staged_receive,
    .probe = staged_probe,
    .cancel = staged_cancel,
    .download = staged_download,
    .upload = staged_upload,
    .reduce_scatterv = staged_collective,
    .scan = staged_collective,
    .exscan = staged_collective,

    .window_create = windows_create,
    .window_attach = windows_attach,
    .window_free = windows_free,
    .put = windows_put,
    .get = windows_get,
    .flush = windows_flush,
};
