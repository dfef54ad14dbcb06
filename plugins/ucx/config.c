/* UCX reads its own configuration from the environment. Ferry changes only what its promises
 * need, and what the [ucx] settings say. */
#include "worker.h"

#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void worker_describe_shortage(const transport *t, const char *detail, ferry_failure *failure)
{
    const int rank = t->instance->world_ranks[t->instance->peer];
    *failure = (ferry_failure){.status = FERRY_ERR_RESOURCE, .rank = rank};
    if (is_short(t) &&
        (t->foreseen != NO_SHORTAGE ? t->foreseen : shortage_latest) == OF_DESCRIPTORS)
        (void)snprintf(failure->text, sizeof failure->text,
                       "UCX is out of descriptors on rank %d: raise `ulimit -n`", rank);
    else
        (void)snprintf(failure->text, sizeof failure->text,
                       "UCX is out of memory on rank %d%s: it needs %d MiB to spare; check `ulimit "
                       "-v` and `ulimit -d`",
                       rank, detail, SPARE_MEBIBYTES);
}

ferry_status worker_error(const transport *t, const char *doing, ucs_status_t status,
                          const chatter *heard)
{
    const char *detail = heard ? heard->first_error : "";
    if (status != UCS_ERR_NO_MEMORY && !is_short(t) && !(heard && heard->lacks_memory)) {
        t->instance->core->error(FERRY_ERR_TRANSPORT, "UCX cannot %s: %s%s", doing,
                                 ucs_status_string(status), detail);
        return FERRY_ERR_TRANSPORT;
    }
    ferry_failure lack;
    worker_describe_shortage(t, detail, &lack);
    t->instance->core->error(lack.status, "%s", lack.text);
    return FERRY_ERR_RESOURCE;
}

/* Older releases know a transport's key only without its prefix, and newer ones refuse that. */
static ucs_status_t modify_transport(ucp_config_t *config, const char *key, const char *value)
{
    if (ucp_config_modify(config, strchr(key, '_') + 1, value) == UCS_OK)
        return UCS_OK;
    return ucp_config_modify(config, key, value);
}

/* Cross-memory attach saves a copy on a host, and UCX shuns it because an access cannot be revoked.
 * It is safe where peers only read, and only under the alarm's claims. */
static ucs_status_t choose_single_copy(const transport *t, ucp_config_t *config)
{
    const bool safe = t->alarm.page && !getenv("UCX_RNDV_SCHEME");
    /* A UCX that lacks the key does without. */
    if (modify_transport(config, "CMA_MEMORY_INVALIDATE", safe ? "y" : "n") != UCS_OK || !safe)
        return UCS_OK;
    return ucp_config_modify(config, "RNDV_SCHEME", "get_zcopy");
}

/* Endpoints that handle errors send everything over TCP in pieces, at a system call each: of the
 * first size if they are copied, and else of the second. */
static ucs_status_t enlarge_segments(ucp_config_t *config)
{
    if (getenv("UCX_TCP_TX_SEG_SIZE") || getenv("UCX_TCP_RX_SEG_SIZE"))
        return UCS_OK;
    ucs_status_t status = modify_transport(config, "TCP_TX_SEG_SIZE", "128K");
    if (status == UCS_OK)
        status = modify_transport(config, "TCP_RX_SEG_SIZE", "512K");
    /* Every early message of over 1 KiB would otherwise be kept in a buffer for a whole piece. */
    if (status == UCS_OK && !getenv("UCX_RX_MPOOL_SIZES"))
        status = ucp_config_modify(config, "RX_MPOOL_SIZES", "64,1kb,8kb,64kb");
    return status;
}

/* As UCX has read it from its files and the environment. Returns false if memory is short. */
static bool find_transports(const ucp_config_t *config, char *names, size_t capacity)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return false;
    ucp_config_print(config, stream, "", UCS_CONFIG_PRINT_CONFIG);
    const char *key = "\nUCX_TLS=";
    char *line = fclose(stream) == 0 && text ? strstr(text, key) : NULL;
    if (line) {
        line += strlen(key);
        (void)snprintf(names, capacity, "%.*s", (int)strcspn(line, "\n"), line);
    }
    free(text);
    return line != NULL;
}

/* UCX's POSIX shared memory fills each file before it unlinks it, which a killed rank would leave.
 * Its System V kind is as fast. So the first is used only if it is asked for by its own name. */
static ucs_status_t shun_files(ucp_config_t *config)
{
    char given[512];
    char wanted[3 * sizeof given] = "^posix";
    if (!find_transports(config, given, sizeof given))
        return UCS_ERR_NO_MEMORY;
    if (given[0] == '^') {
        (void)snprintf(wanted, sizeof wanted, "%s,posix", given);
    } else if (strcmp(given, "all") != 0) {
        char *end = wanted;
        char *rest = given;
        for (const char *name = NULL; (name = strsep(&rest, ","));) {
            const bool is_memory = !strcmp(name, "sm") || !strcmp(name, "shm");
            end = stpcpy(end, is_memory ? "sysv,cma" : strcmp(name, "mm") == 0 ? "sysv" : name);
            end = stpcpy(end, rest ? "," : "");
        }
    }
    return ucp_config_modify(config, "TLS", wanted);
}

static ucs_status_t configure(const transport *t, ucp_config_t *config)
{
    const ferry_value *settings = t->instance->settings;
    /* A receive that the adapter matches cannot be cancelled on the spot. */
    ucs_status_t status = ucp_config_modify(config, "TM_THRESH", "inf");
    /* Endpoints that survive a peer's death would otherwise shun shared memory. */
    if (status == UCS_OK && !getenv("UCX_MM_ERROR_HANDLING"))
        status = ucp_config_modify(config, "MM_ERROR_HANDLING", "y");
    /* As in shun_files(). */
    if (status == UCS_OK && !getenv("UCX_ALLOC_PRIO"))
        status = ucp_config_modify(config, "ALLOC_PRIO", "md:sysv,huge,thp,mmap,heap");
    /* A connect() over a cut link would otherwise hold the rank for minutes. */
    if (status == UCS_OK && !getenv("UCX_TCP_CONN_NB"))
        status = modify_transport(config, "TCP_CONN_NB", "y");
    /* UCX crashes on an event for a connection that an earlier one of the same batch has closed. */
    if (status == UCS_OK && !getenv("UCX_TCP_MAX_POLL"))
        status = modify_transport(config, "TCP_MAX_POLL", "1");
    if (status == UCS_OK)
        status = enlarge_segments(config);
    /* Messages of up to 8 KiB then lie in the queue itself, which saves a miss on either side. */
    if (status == UCS_OK && !getenv("UCX_MM_FIFO_ELEM_SIZE") && !getenv("UCX_SYSV_FIFO_ELEM_SIZE"))
        status = ucp_config_modify(config, "MM_FIFO_ELEM_SIZE", "8256");
    /* An idle transport is otherwise woken by UCX's thread. */
    if (status == UCS_OK && t->doorman)
        status = ucp_config_modify(config, "ADAPTIVE_PROGRESS", "n");
    if (status == UCS_OK)
        status = choose_single_copy(t, config);

    if (status == UCS_OK && settings[SETTING_TRANSPORTS].text[0])
        status = ucp_config_modify(config, "TLS", settings[SETTING_TRANSPORTS].text);
    if (status == UCS_OK && settings[SETTING_DEVICES].text[0])
        status = ucp_config_modify(config, "NET_DEVICES", settings[SETTING_DEVICES].text);
    return status == UCS_OK ? shun_files(config) : status;
}

static ucs_status_t make_context(transport *t)
{
    const ucp_params_t wanted = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
        .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
        .estimated_num_eps = (size_t)t->instance->peer_count,
    };
    ucp_config_t *config = NULL;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    status = configure(t, config);
    if (status == UCS_OK)
        status = ucp_init(&wanted, config, &t->context);
    ucp_config_release(config);
    return status;
}

ferry_status worker_open(transport *t)
{
    t->earlier_shortages = shortage_count;
    t->foreseen = shortage_find(DESCRIPTORS_TO_START);
    if (is_short(t))
        return worker_error(t, "start", UCS_ERR_EXCEEDS_LIMIT, NULL);
    t->eager_bytes = getenv("UCX_RNDV_THRESH") ? 0 : SURELY_EAGER_BYTES;
    const ucp_worker_params_t wanted = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    if (!ports_begin(&t->ports))
        return out_of_memory(t->instance, "the list of ports");
    chatter heard;
    chatter_begin(&heard, t->instance, FERRY_LOG_WARNING);
    ucs_status_t status = make_context(t);
    if (status == UCS_OK)
        status = ucp_worker_create(t->context, &wanted, &t->worker);
    if (status == UCS_OK)
        status = ucp_worker_get_efd(t->worker, &t->event_descriptor);
    if (!ports_end(&t->ports) && status == UCS_OK)
        status = UCS_ERR_NO_MEMORY;
    chatter_end();

    if (status == UCS_OK && is_short(t)) /* it would do without a transport */
        status = UCS_ERR_EXCEEDS_LIMIT;
    if ((status == UCS_ERR_NO_DEVICE || status == UCS_ERR_INVALID_PARAM) && !is_short(t))
        return t->instance->core->error(
            FERRY_ERR_CONFIG,
            "UCX cannot start: %s%s; check ucx.transports, ucx.devices and the UCX_ variables "
            "against `ucx_info -d`",
            ucs_status_string(status), heard.first_error);
    if (status != UCS_OK)
        return worker_error(t, "start", status, &heard);
    t->instance->core->log(t->instance, FERRY_LOG_INFO, "UCX %s", ucp_get_version_string());
    return FERRY_OK;
}

ferry_status worker_publish(transport *t, ferry_view *view)
{
    ucp_worker_attr_t own = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    const ucs_status_t queried = ucp_worker_query(t->worker, &own);
    if (queried != UCS_OK)
        return worker_error(t, "tell its address", queried, NULL);
    const ferry_status status =
        exchange_records(view, own.address, own.address_length, &t->addresses);
    ucp_worker_release_address(t->worker, own.address);
    return status;
}
