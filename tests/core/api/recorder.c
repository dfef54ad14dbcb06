/* An offload plugin that takes no collective, and records the memory that it is told of. It also
 * agrees to a window where it is told to, which must then be declined on another rank. */
#include "recorder.h"

#include <ferry/plugin.h>

static ledger *ledger_of(const ferry_instance *instance)
{
    return (ledger *)(uintptr_t)instance->settings[0].number;
}

static ferry_status recorder_open(ferry_view *view)
{
    (void)view;
    return FERRY_OK;
}

static ferry_status recorder_close(ferry_instance *instance, bool failed)
{
    (void)instance, (void)failed;
    return FERRY_OK;
}

static void recorder_abort(ferry_instance *instance)
{
    (void)instance;
}

static ferry_status recorder_register(ferry_instance *instance, void *base, size_t bytes)
{
    ledger *book = ledger_of(instance);
    if (book->refuses_ranges || book->range_count == LEDGER_RANGES)
        return instance->core->error(FERRY_ERR_RESOURCE, "the ledger is full");
    book->ranges[book->range_count].base = base;
    book->ranges[book->range_count++].bytes = bytes;
    return FERRY_OK;
}

static void recorder_deregister(ferry_instance *instance, void *base, size_t bytes)
{
    ledger *book = ledger_of(instance);
    for (int i = 0; i < book->range_count; i++) {
        if (book->ranges[i].base == base && book->ranges[i].bytes == bytes) {
            book->ranges[i] = book->ranges[--book->range_count];
            return;
        }
    }
    book->strays++;
}

static ferry_status recorder_window_create(ferry_region *region)
{
    ledger *book = ledger_of(region->view->instance);
    book->windows += book->makes_windows;
    return book->makes_windows ? FERRY_OK : FERRY_DECLINED;
}

static void recorder_window_free(ferry_region *region, bool failed)
{
    ledger_of(region->view->instance)->windows -= failed; /* it may not wait for the others */
}

static ferry_status recorder_access(ferry_access *access)
{
    return access->task.view->instance->core->error(FERRY_ERR_PLUGIN, "this window was declined");
}

static const ferry_setting settings[] = {
    {.name = "ledger", .default_value = "0", .help = "An address.", .type = FERRY_SETTING_INTEGER}};

const ferry_plugin_descriptor ferry_plugin = {.abi = FERRY_PLUGIN_ABI,
                                              .size = sizeof(ferry_plugin_descriptor),
                                              .name = "recorder",
                                              .kind = FERRY_PLUGIN_OFFLOAD,
                                              .setting_count = 1,
                                              .settings = settings,
                                              .open = recorder_open,
                                              .close = recorder_close,
                                              .abort = recorder_abort,
                                              .window_create = recorder_window_create,
                                              .window_free = recorder_window_free,
                                              .put = recorder_access,
                                              .get = recorder_access,
                                              .flush = recorder_access,
                                              .register_memory = recorder_register,
                                              .deregister_memory = recorder_deregister};
