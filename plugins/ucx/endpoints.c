/* Makes endpoints on first use, and says hello and goodbye through them.
 *
 * A rank says hello through each endpoint that it makes, and makes one to whoever says hello. Once
 * it has finalized it says goodbye to all that have said hello, and stays for latecomers. So a
 * rank hears of every peer that it waits for, behind that peer's last message, and strangers never
 * connect. */
#include "transport.h"

#include <stdlib.h>
#include <string.h>

#define DISCONNECT_PATIENCE (200 * MILLISECOND)

/* ---- Addresses ------------------------------------------------------------------------------ */

ferry_status records_exchange(ferry_view *view, const void *mine, size_t bytes, records *got)
{
    const ferry_services *const core = view->instance->core;
    size_t *const lengths = calloc((size_t)view->size, sizeof *lengths);
    if (!lengths)
        return error_memory(view->instance, "UCX's addresses");
    ferry_status status = core->allgather(view, &bytes, lengths, sizeof bytes);
    got->stride = bytes;
    for (int rank = 0; rank < view->size; rank++)
        if (lengths[rank] > got->stride)
            got->stride = lengths[rank];
    free(lengths);
    if (status != FERRY_OK)
        return status;

    got->all = calloc((size_t)view->size + 1, got->stride); /* the last is this rank's, padded */
    if (!got->all)
        return error_memory(view->instance, "UCX's addresses");
    const void *const padded = memcpy(got->all + (size_t)view->size * got->stride, mine, bytes);
    return core->allgather(view, padded, got->all, got->stride);
}

/* ---- Endpoints ------------------------------------------------------------------------------ */

static void on_endpoint_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    transport *const t = argument;
    for (int peer = 0; peer < t->instance->peer_count && t->deferred.status == FERRY_OK; peer++)
        if (t->peers[peer].endpoint == endpoint)
            error_defer(t, peer, status, "");
}

static void print_endpoint(void *endpoint, FILE *stream)
{
    ucp_ep_print_info(endpoint, stream);
}

/* Each lane is a line "# lane[0]: 1:tcp/eth0.0 md[1] -> ... am am_bw#0", where "am" marks the one
 * for messages. Without the print, TCP is the answer that is safe to act on. */
static void read_lanes(peer_state *peer)
{
    char *const text = printed(print_endpoint, peer->endpoint);
    peer->over_tcp = !text;
    for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n"));) {
        char lane[64];
        if (sscanf(line, "# lane[%*[0-9]]: %*[0-9]:%63s", lane) != 1 || !strrchr(lane, '.'))
            continue;
        *strrchr(lane, '.') = '\0';
        const char *const role = strstr(line, " am");
        peer->over_tcp |= strncmp(lane, "tcp/", 4) == 0 && role && role[strlen(" am")] != '_';
        const size_t length = strlen(peer->lanes);
        if (!strstr(peer->lanes, lane))
            (void)snprintf(peer->lanes + length, sizeof peer->lanes - length, "%s%.46s",
                           length ? " " : "", lane);
    }
    free(text);
}

/* Without UCP's mode for peer errors, a peer's death can end this process. The path from a worker
 * to itself cannot handle errors, and has none. */
void endpoint_connect(transport *t, int peer)
{
    if (t->deferred.status != FERRY_OK || !t->worker)
        return;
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
    log_scope scope;
    log_begin(&scope, t, FERRY_LOG_WARNING);
    const ucs_status_t status = ucp_ep_create(t->worker, &wanted, &endpoint);
    log_end();
    if (status != UCS_OK) {
        error_defer(t, peer, status, scope.first_error);
        return;
    }

    peer_state *const state = &t->peers[peer];
    state->endpoint = endpoint;
    state->ready = is_self;
    read_lanes(state);
    const bool is_news = !t->logged_lanes || strcmp(t->logged_lanes, state->lanes) != 0;
    t->logged_lanes = state->lanes;
    t->core->log(t->instance, is_news ? FERRY_LOG_INFO : FERRY_LOG_DEBUG,
                 "made an endpoint to rank %d over %s", t->instance->world_ranks[peer],
                 state->lanes);
    if (!is_self)
        wireup_say(t, peer, HELLO);
}

/* UCX defers part of a close, and 1.22 crashes if the worker ends before that is done. 1.13 does it
 * then, and crashes instead if progress meets a peer that still calls. */
static void finish_closing(transport *t, ucs_status_ptr_t request, int64_t deadline)
{
    if (release_is_before(14))
        return;
    while (ucp_worker_progress(t->worker) != 0 ||
           (UCS_PTR_IS_PTR(request) && ucp_request_check_status(request) == UCS_INPROGRESS &&
            t->core->now() < deadline))
        continue;
}

/* A forced close needs nothing from the peer. The endpoint to self ends with the worker. */
void endpoints_close(transport *t)
{
    const ucp_request_param_t forced = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_EP_CLOSE_FLAG_FORCE};
    const int64_t deadline = t->core->now() + DISCONNECT_PATIENCE;
    for (int peer = 0; peer < t->instance->peer_count; peer++) {
        peer_state *const state = &t->peers[peer];
        ucp_ep_h endpoint = state->endpoint;
        state->endpoint = NULL;
        /* 1.22 can crash in closing a TCP connection that is half made. It carries nothing yet. */
        if (!endpoint || peer == t->instance->peer || (!state->ready && state->over_tcp))
            continue;
        void *const request = ucp_ep_close_nbx(endpoint, &forced);
        finish_closing(t, request, deadline);
        if (UCS_PTR_IS_PTR(request))
            ucp_request_free(request);
    }
}

/* ---- Wireup --------------------------------------------------------------------------------- */

void wireup_say(transport *t, int peer, wireup_kind kind)
{
    const ferry_envelope said = {WIREUP_CONTEXT, t->instance->peer, (int)kind};
    const ucp_request_param_t plain = {.op_attr_mask = 0};
    void *const request = ucp_tag_send_nbx(t->peers[peer].endpoint, NULL, 0, tag_of(said), &plain);
    if (UCS_PTR_IS_ERR(request))
        error_defer(t, peer, UCS_PTR_STATUS(request), "");
    else if (request)
        ucp_request_free(request);
}

void wireup_leave(transport *t)
{
    for (int peer = 0; peer < t->instance->peer_count && !t->leaving; peer++)
        if (t->peers[peer].ready && peer != t->instance->peer)
            wireup_say(t, peer, GOODBYE);
    t->leaving = true;
}

/* A wildcard is hopeless only when all other ranks have gone, so it follows one that has not, on
 * another host if it can. The core's own wildcards wait for nobody, and would connect all ranks. */
void wireup_expect(transport *t, const ferry_transfer *receive)
{
    if (receive->rank != FERRY_ANY_SOURCE) {
        endpoint_to(t, receive->peer);
        return;
    }
    if (receive->envelope.context % FERRY_TRAFFIC_KINDS >= FERRY_UNLIMITED_KINDS)
        return;
    const ferry_view *const view = receive->task.view;
    int followed = -1;
    for (int step = 1; step < view->size; step++) {
        const int rank = (view->rank + step) % view->size;
        if (t->peers[view->peers[rank]].gone)
            continue;
        followed = view->peers[rank];
        if (view->host_count == 1 || view->hosts[rank] != view->hosts[view->rank])
            break;
    }
    if (followed >= 0)
        endpoint_to(t, followed);
}
