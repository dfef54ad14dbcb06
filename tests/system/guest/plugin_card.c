/* An offload plugin that works as a card would: it combines a blocking allreduce's inputs once they
 * are gathered, and completes the call only in a later progress(). */
#include <ferry/plugin.h>

static ferry_status card_open(ferry_view *view)
{
    (void)view;
    return FERRY_OK;
}

static ferry_status card_close(ferry_instance *instance, bool failed)
{
    (void)instance, (void)failed;
    return FERRY_OK;
}

static ferry_status start(ferry_call *call, const void *const *inputs)
{
    const ferry_view *view = call->task.view;
    view->instance->state = call;
    *(ferry_status *)call->task.room =
        view->instance->core->reduce(call, inputs, view->size, call->out, call->count);
    return FERRY_AGAIN;
}

static ferry_status card_allreduce(ferry_call *call)
{
    if (call->form != FERRY_BLOCKING)
        return FERRY_DECLINED;
    const ferry_services *core = call->task.view->instance->core;
    return core->iallgather(call, call->in, call->count * call->element_bytes, start);
}

static bool card_progress(ferry_instance *instance)
{
    ferry_call *call = instance->state;
    instance->state = NULL;
    if (call)
        instance->core->complete(&call->task, *(ferry_status *)call->task.room);
    return call != NULL;
}

const ferry_plugin_descriptor ferry_plugin = {.abi = FERRY_PLUGIN_ABI,
                                              .size = sizeof(ferry_plugin_descriptor),
                                              .name = "card",
                                              .kind = FERRY_PLUGIN_OFFLOAD,
                                              .open = card_open,
                                              .close = card_close,
                                              .progress = card_progress,
                                              .iallreduce = card_allreduce};
