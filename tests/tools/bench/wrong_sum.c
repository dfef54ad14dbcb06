/* An offload plugin whose allreduce of float32 gives each rank its own input back. Like some
 * transports' libraries, it writes to the standard output. */
#include <ferry/plugin.h>

#include <stdio.h>
#include <string.h>

static ferry_status open_nothing(ferry_view *view)
{
    (void)view;
    puts("wrong-sum opens");
    return FERRY_OK;
}

static ferry_status close_nothing(ferry_instance *instance, bool failed)
{
    (void)instance;
    (void)failed;
    return FERRY_OK;
}

static ferry_status sum_wrongly(ferry_call *call)
{
    if (call->type != FERRY_FLOAT32)
        return FERRY_DECLINED;
    memmove(call->out, call->in, call->count * call->element_bytes);
    return FERRY_OK;
}

const ferry_plugin_descriptor ferry_plugin = {.abi = FERRY_PLUGIN_ABI,
                                              .size = sizeof ferry_plugin,
                                              .name = "wrong-sum",
                                              .kind = FERRY_PLUGIN_OFFLOAD,
                                              .open = open_nothing,
                                              .close = close_nothing,
                                              .iallreduce = sum_wrongly};
