/* Endpoints are in UCP's mode for peer errors, without which a peer's death can end this process.
 */
#include "peers.h"

#include "clock.h"
#include "worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SUSPICION_GRACE (500 * MILLISECOND)
#define DISCONNECT_PATIENCE (200 * MILLISECOND)

void peers_suspect(transport *t, int peer, ucs_status_t status, const char *detail)
{
    if (t->suspicion.status != FERRY_OK)
        return;
    const int *world_ranks = t->instance->world_ranks;
    const int own_rank = world_ranks[t->instance->peer];
    ferry_failure *failure = &t->suspicion;

    t->suspicion_due = now() + SUSPICION_GRACE;
    if (status == UCS_ERR_NO_MEMORY || is_short(t)) {
        worker_describe_shortage(t, detail, failure);
        t->suspicion_due = 0; /* the cause is here */
    } else if (peer == FERRY_ANY_SOURCE) {
        *failure = (ferry_failure){.status = FERRY_ERR_TRANSPORT, .rank = own_rank};
        (void)snprintf(failure->text, sizeof failure->text, "UCX failed a receive on rank %d: %s",
                       own_rank, ucs_status_string(status));
    } else {
        const bool lost = status == UCS_ERR_CONNECTION_RESET || status == UCS_ERR_ENDPOINT_TIMEOUT;
        *failure = (ferry_failure){.status = lost ? FERRY_ERR_PEER_LOST : FERRY_ERR_TRANSPORT,
                                   .rank = world_ranks[peer]};
        (void)snprintf(failure->text, sizeof failure->text,
                       "rank %d cannot reach rank %d through UCX: %s%s; check the network, "
                       "ucx.transports and ucx.devices",
                       own_rank, failure->rank, ucs_status_string(status), detail);
    }
}

static void on_endpoint_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    transport *t = argument;
    for (int peer = 0; peer < t->instance->peer_count && t->suspicion.status == FERRY_OK; peer++)
        if (t->peers[peer].endpoint == endpoint)
            peers_suspect(t, peer, status, "");
}

/* UCX 1.13 tells only in print: "lane[0]: 1:tcp/eth0.0 md[1] -> ... am am_bw#0". Returns that for
 * the caller to free, or NULL if memory is short. */
static char *print_lanes(ucp_ep_h endpoint)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    ucp_ep_print_info(endpoint, stream);
    if (fclose(stream) == 0)
        return text;
    free(text);
    return NULL;
}

/* Without the print, this gives the answer that is safe to act on. */
static bool has_lane(const char *lanes, const char *name, bool for_messages)
{
    if (!lanes)
        return true;
    char wanted[16];
    (void)snprintf(wanted, sizeof wanted, ":%s/", name);
    for (const char *lane = lanes; (lane = strstr(lane, wanted)); lane++) {
        const char *role = memmem(lane, strcspn(lane, "\n"), " am", strlen(" am"));
        if (!for_messages || (role && role[strlen(" am")] != '_'))
            return true;
    }
    return false;
}

bool peers_over(ucp_ep_h endpoint, const char *name)
{
    char *lanes = print_lanes(endpoint);
    const bool found = has_lane(lanes, name, true);
    free(lanes);
    return found;
}

bool peers_connect(transport *t, int peer)
{
    t->foreseen = shortage_find(DESCRIPTORS_TO_CONNECT);
    if (is_short(t))
        peers_suspect(t, peer, UCS_ERR_EXCEEDS_LIMIT, "");
    if (t->suspicion.status != FERRY_OK)
        return false;
    /* UCX's path from a worker to itself cannot handle errors, and has none. */
    const bool is_self = peer == t->instance->peer;
    const ucp_ep_params_t wanted = {
        .field_mask =
            UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
            (is_self ? 0 : UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER),
        .address = record_of(&t->addresses, peer),
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {.cb = on_endpoint_error, .arg = t},
    };
    ucp_ep_h endpoint = NULL;
    chatter heard;
    chatter_begin(&heard, t->instance, FERRY_LOG_WARNING);
    const ucs_status_t status = ucp_ep_create(t->worker, &wanted, &endpoint);
    chatter_end();
    if (status != UCS_OK) {
        peers_suspect(t, peer, heard.lacks_memory ? UCS_ERR_NO_MEMORY : status, heard.first_error);
        return false;
    }
    t->instance->core->log(t->instance, FERRY_LOG_DEBUG, "made an endpoint to rank %d",
                           t->instance->world_ranks[peer]);
    t->peers[peer].endpoint = endpoint;
    t->peers[peer].ready = is_self;
    char *lanes = print_lanes(endpoint);
    t->peers[peer].over_tcp = has_lane(lanes, "tcp", true);
    t->peers[peer].single_copy = t->alarm.page && has_lane(lanes, "cma", false);
    free(lanes);
    return true;
}

static bool is_release_1_13(void)
{
    unsigned major = 0;
    unsigned minor = 0;
    unsigned patch = 0;
    ucp_get_version(&major, &minor, &patch);
    return major == 1 && minor == 13;
}

/* UCX defers part of a close, and 1.22 crashes if the worker ends before that is done. 1.13 does it
 * then, and crashes instead if progress meets a peer that still calls. */
static void finish_closing(transport *t, ucs_status_ptr_t request, int64_t deadline)
{
    while (ucp_worker_progress(t->worker) != 0 ||
           (UCS_PTR_IS_PTR(request) && ucp_request_check_status(request) == UCS_INPROGRESS &&
            now() < deadline))
        continue;
}

/* A forced close needs nothing from the peer. The endpoint to self ends with the worker. */
void peers_disconnect(transport *t)
{
    const ucp_request_param_t forced = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_EP_CLOSE_FLAG_FORCE};
    const int64_t deadline = now() + DISCONNECT_PATIENCE;
    for (int peer = 0; peer < t->instance->peer_count; peer++) {
        if (!t->peers[peer].endpoint || peer == t->instance->peer)
            continue;
        /* 1.22 can crash in closing a TCP connection that is half made. It carries nothing yet. */
        if (!t->peers[peer].ready && t->peers[peer].over_tcp)
            continue;
        void *request = ucp_ep_close_nbx(t->peers[peer].endpoint, &forced);
        t->peers[peer].endpoint = NULL;
        if (!is_release_1_13())
            finish_closing(t, request, deadline);
        if (UCS_PTR_IS_PTR(request))
            ucp_request_free(request);
    }
}
