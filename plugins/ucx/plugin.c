/* Declares the ucx transport and its settings, and opens an instance. */
#include "transport.h"

#include <stdlib.h>

static const ferry_setting settings[] = {
    [SETTING_TRANSPORTS] = {.name = "transports",
                            .type = FERRY_SETTING_TEXT,
                            .default_value = "",
                            .help =
                                "The transports that UCX may use, such as rc,sm,self. If empty, "
                                "UCX_TLS applies."},
    [SETTING_DEVICES] = {.name = "devices",
                         .type = FERRY_SETTING_TEXT,
                         .default_value = "",
                         .help = "The network devices that UCX may use, such as mlx5_0:1 or eth0. "
                                 "If empty, UCX_NET_DEVICES applies, or else all that reach the "
                                 "other hosts."},
    [SETTING_WATCH_INTERFACE] = {.name = "watch_interface",
                                 .type = FERRY_SETTING_TEXT,
                                 .default_value = "",
                                 .help =
                                     "The IP interface through which ranks on other hosts watch "
                                     "this one. If empty, any that they can reach."},
    [SETTING_LINK_TIMEOUT] = {.name = "link_timeout",
                              .type = FERRY_SETTING_DURATION,
                              .default_value = "6s",
                              .help = "How long another host may be silent before its ranks count "
                                      "as lost, or off."},
};

/* The detector comes first, since it finds out which interfaces reach the other hosts. */
static ferry_status start(transport *t, ferry_view *view)
{
    const ferry_value *const values = t->instance->settings;
    ferry_detector_terms terms = {.interface = values[SETTING_WATCH_INTERFACE].text,
                                  .link_timeout = values[SETTING_LINK_TIMEOUT].number,
                                  .setting_names = "ucx.watch_interface and ucx.link_timeout",
                                  .stays = true};
    ferry_status status = t->core->detector_open(view, &terms, &t->detector);
    if (status == FERRY_OK)
        status = config_start_ucx(t, terms.usable);
    if (status != FERRY_OK)
        return status;

    ucp_worker_attr_t own = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    const ucs_status_t queried = ucp_worker_query(t->worker, &own);
    if (queried != UCS_OK)
        return error_from_ucx(t, "tell its address", queried, "");
    status = records_exchange(view, own.address, own.address_length, &t->addresses);
    ucp_worker_release_address(t->worker, own.address);
    return status;
}

static ferry_status ucx_open(ferry_view *view)
{
    ferry_instance *const instance = view->instance;
    transport *const t = calloc(1, sizeof *t);
    peer_state *const peers = calloc((size_t)instance->peer_count, sizeof *peers);
    ferry_status status =
        t && peers ? close_count_instance(instance) : error_memory(instance, "the ucx transport");
    if (!t || !peers || status != FERRY_OK) {
        free(t);
        free(peers);
        return status;
    }
    *t = (transport){.instance = instance, .core = instance->core, .peers = peers};
    instance->state = t;

    status = start(t, view);
    if (status != FERRY_OK)
        (void)close_instance(instance, true);
    return status;
}

/* The detector tells of a failure. */
static void ucx_announce(ferry_instance *instance, ferry_failure *failure)
{
    if (!failure)
        wireup_leave(instance->state);
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "ucx",
    .kind = FERRY_PLUGIN_TRANSPORT,
    .traits = FERRY_UNEQUAL_WINDOWS,
    .setting_count = sizeof settings / sizeof *settings,
    .settings = settings,

    .open = ucx_open,
    .close = close_instance,
    .announce = ucx_announce,
    .abort = close_abort,

    .isend = tag_send,
    .irecv = tag_receive,
    .probe = tag_probe,
    .cancel = tag_cancel,
    .progress = progress_make,
    .wait = progress_wait,

    .window_create = rma_create,
    .window_attach = rma_attach,
    .window_free = rma_free,
    .put = rma_put,
    .get = rma_get,
    .flush = rma_flush,
    .flush_to = rma_flush_to,
    .fetch_op = rma_fetch_op,
    .compare_swap = rma_compare_swap,

    .register_memory = memory_register,
    .deregister_memory = memory_deregister,
};
