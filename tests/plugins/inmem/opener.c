/* A plugin whose open() runs a function of the test, which can then call the core's services. */
#include <ferry/plugin.h>

#include <dlfcn.h>
#include <string.h>

static ferry_status open_instance(ferry_view *view)
{
    void *const symbol = dlsym(RTLD_DEFAULT, "while_opening");
    ferry_status (*while_opening)(ferry_view *) = NULL;
    memcpy(&while_opening, &symbol, sizeof symbol);
    return while_opening(view);
}

static ferry_status close_instance(ferry_instance *instance, bool failed)
{
    (void)instance, (void)failed;
    return FERRY_OK;
}

const ferry_plugin_descriptor ferry_plugin = {.abi = FERRY_PLUGIN_ABI,
                                              .size = sizeof(ferry_plugin_descriptor),
                                              .name = "opener",
                                              .kind = FERRY_PLUGIN_OFFLOAD,
                                              .open = open_instance,
                                              .close = close_instance};
