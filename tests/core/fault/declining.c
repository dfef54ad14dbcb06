/* A transport whose open() asks for the failure detector, and then declines on its last rank. */
#include <ferry/plugin.h>

static ferry_status declining_open(ferry_view *view)
{
    const ferry_services *const core = view->instance->core;
    ferry_detector_terms terms = {.interface = "", .setting_names = "nothing"};
    ferry_detector *detector = NULL;
    const ferry_status status = core->detector_open(view, &terms, &detector);
    view->instance->state = detector;
    if (status != FERRY_OK || view->rank < view->size - 1)
        return status;
    core->detector_close(detector, NULL);
    return core->error(FERRY_DECLINED, "it always does");
}

static ferry_status declining_close(ferry_instance *instance, bool failed)
{
    (void)failed;
    instance->core->detector_close(instance->state, NULL);
    return FERRY_OK;
}

static ferry_status never_starts(ferry_transfer *transfer)
{
    return transfer->task.view->instance->core->error(FERRY_ERR_PLUGIN, "it has declined");
}

static bool never_finds(ferry_transfer *transfer)
{
    (void)transfer;
    return false;
}

static bool never_works(ferry_instance *instance)
{
    (void)instance;
    return false;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "declining",
    .kind = FERRY_PLUGIN_TRANSPORT,
    .open = declining_open,
    .close = declining_close,
    .isend = never_starts,
    .irecv = never_starts,
    .probe = never_finds,
    .cancel = never_finds,
    .progress = never_works,
};
