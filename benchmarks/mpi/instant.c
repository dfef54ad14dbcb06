/* An offload plugin for timing what comes before a plugin: it ends each collective that has arrays
 * of counts at once, and moves nothing. */
#include <ferry/plugin.h>

static ferry_status instant_open(ferry_view *view)
{
    (void)view;
    return FERRY_OK;
}

static ferry_status instant_close(ferry_instance *instance, bool failed)
{
    (void)instance, (void)failed;
    return FERRY_OK;
}

static ferry_status end_at_once(ferry_call *call)
{
    (void)call;
    return FERRY_OK;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "instant",
    .kind = FERRY_PLUGIN_OFFLOAD,
    .open = instant_open,
    .close = instant_close,
    .reduce_scatterv = end_at_once,
    .allgatherv = end_at_once,
    .gatherv = end_at_once,
    .scatterv = end_at_once,
    .alltoallv = end_at_once,
};
