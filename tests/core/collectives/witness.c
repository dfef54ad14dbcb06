/* A plugin that watches the calls it is offered, as an offload plugin or as a device.
 *
 * It fails a call whose sequence number is not the next. It serves barriers, at once and without
 * meeting anyone; answers an allreduce of one int32 with MARK; and declines other allreduces. */
#include "witness.h"

#include <ferry/plugin.h>

#include <stdlib.h>

static ferry_status open_instance(ferry_view *view)
{
    (void)view;
    return FERRY_OK;
}

static ferry_status close_instance(ferry_instance *instance, bool failed)
{
    (void)instance, (void)failed;
    return FERRY_OK;
}

static void abort_instance(ferry_instance *instance)
{
    (void)instance;
}

static ferry_status attach(ferry_view *view)
{
    view->state = calloc(1, sizeof(uint64_t));
    return view->state ? FERRY_OK : view->instance->core->error(FERRY_ERR_RESOURCE, "no memory");
}

static void detach(ferry_view *view)
{
    free(view->state);
}

static ferry_status count_call(const ferry_call *call)
{
    uint64_t *calls = call->task.view->state;
    if (call->sequence == ++*calls)
        return FERRY_OK;
    return call->task.view->instance->core->error(FERRY_ERR_PLUGIN, "a call came out of order");
}

static ferry_status barrier(ferry_call *call)
{
    return count_call(call);
}

static ferry_status explain(const ferry_call *call, ferry_choice *choice)
{
    (void)choice;
    if (call->collective == FERRY_BARRIER || (call->count == 1 && call->type == FERRY_INT32))
        return FERRY_OK;
    return call->task.view->instance->core->error(FERRY_DECLINED, "it takes one int32");
}

static ferry_status allreduce(ferry_call *call)
{
    const ferry_view *view = call->task.view;
    const ferry_status answer = explain(call, NULL);
    if (view->host && answer != FERRY_OK)
        return answer;
    if (view->host && call->in == call->out)
        return view->instance->core->error(FERRY_ERR_ARGUMENT, "not in place");
    if (answer == FERRY_OK)
        *(int32_t *)call->out = MARK;
    const ferry_status order = count_call(call);
    return order == FERRY_OK ? answer : order;
}

#ifdef WITNESS_DEVICE
static ferry_status no_transfer(ferry_transfer *transfer)
{
    return transfer->task.view->instance->core->error(FERRY_DECLINED, "it has no messages");
}

static bool nothing_there(ferry_transfer *transfer)
{
    (void)transfer;
    return false;
}

static bool nothing_to_do(ferry_instance *instance)
{
    (void)instance;
    return false;
}
#endif

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof ferry_plugin,
#ifdef WITNESS_DEVICE
    .name = "witness_device",
    .kind = FERRY_PLUGIN_DEVICE,
    .isend = no_transfer,
    .irecv = no_transfer,
    .probe = nothing_there,
    .cancel = nothing_there,
    .progress = nothing_to_do,
#else
    .name = "witness",
    .kind = FERRY_PLUGIN_OFFLOAD,
#endif
    .open = open_instance,
    .close = close_instance,
    .attach = attach,
    .detach = detach,
    .abort = abort_instance,
    .barrier = barrier,
    .iallreduce = allreduce,
    .explain = explain,
};
