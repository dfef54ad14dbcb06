/* The offload example, but it declines on one rank what it takes on the others. */
#include <ferry/plugin.h>

/* The example's descriptor, which the build has renamed. */
extern const ferry_plugin_descriptor sound_plugin;

/* Not const, unlike the one that plugin.h declares: it is filled in when the file is loaded. */
FERRY_API ferry_plugin_descriptor fickle_plugin __asm__("ferry_plugin");

static ferry_status fickle_allreduce(ferry_call *call)
{
    return call->task.view->rank == 1 ? FERRY_DECLINED : sound_plugin.iallreduce(call);
}

__attribute__((constructor)) static void describe(void)
{
    fickle_plugin = sound_plugin;
    fickle_plugin.name = "fickle";
    fickle_plugin.iallreduce = fickle_allreduce;
}
