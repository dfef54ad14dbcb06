/* An offload plugin whose work can be told from the core's: it takes allreduces of one int32, and
 * answers with a mark. */
#include <ferry/plugin.h>

static ferry_status marker_open(ferry_view *view)
{
    (void)view;
    return FERRY_OK;
}

static ferry_status marker_close(ferry_instance *instance, bool failed)
{
    (void)instance, (void)failed;
    return FERRY_OK;
}

static ferry_status marker_accepts(const ferry_view *view)
{
    return view->size == 2 ? view->instance->core->error(FERRY_DECLINED, "not for pairs")
                           : FERRY_OK;
}

static ferry_status marker_allreduce(ferry_call *call)
{
    if (call->type != FERRY_INT32 || call->count != 1)
        return FERRY_DECLINED;
    *(int32_t *)call->out = 4711;
    return FERRY_OK;
}

const ferry_plugin_descriptor ferry_plugin = {.abi = FERRY_PLUGIN_ABI,
                                              .size = sizeof(ferry_plugin_descriptor),
                                              .name = "marker",
                                              .kind = FERRY_PLUGIN_OFFLOAD,
                                              .accepts = marker_accepts,
                                              .open = marker_open,
                                              .close = marker_close,
                                              .iallreduce = marker_allreduce};
