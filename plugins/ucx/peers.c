/* A rank says hello through each endpoint that it makes. Once it has finalized, it says goodbye to
 * whoever has said hello or still does, and it stays until all have finalized. So a rank hears of
 * every peer that it waits for, behind that peer's last message, and strangers never connect. */
#include "peers.h"

#include "clock.h"
#include "operation.h"
#include "worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SUSPICION_GRACE (500 * MILLISECOND)
#define DISCONNECT_PATIENCE SECOND

/* The ids of active messages, whose header is the sender's peer number. */
typedef enum { HELLO, GOODBYE } word;

/* ---- Trouble -------------------------------------------------------------------------------- */

void peers_suspect(transport *t, int peer, ucs_status_t status, const char *detail)
{
    if (t->suspicion.status != FERRY_OK)
        return;
    const int *world_ranks = t->instance->world_ranks;
    const int own_rank = world_ranks[t->instance->peer];
    ferry_failure *failure = &t->suspicion;

    if (peer == FERRY_ANY_SOURCE) {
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
    if (status == UCS_ERR_NO_MEMORY) {
        *failure = (ferry_failure){.status = FERRY_ERR_RESOURCE, .rank = own_rank};
        (void)snprintf(failure->text, sizeof failure->text, "UCX is out of memory on rank %d%s",
                       own_rank, detail);
    }
    t->suspicion_due = now() + SUSPICION_GRACE;
    t->chores = true;
}

static void on_endpoint_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    transport *t = argument;
    for (int peer = 0; peer < t->instance->peer_count && t->suspicion.status == FERRY_OK; peer++)
        if (t->endpoints[peer] == endpoint)
            peers_suspect(t, peer, status, "");
}

/* ---- Hello and goodbye ---------------------------------------------------------------------- */

static void say(transport *t, int peer, word what)
{
    const int *own = &t->instance->peer;
    const ucp_request_param_t plain = {.op_attr_mask = 0};
    void *request = ucp_am_send_nbx(t->endpoints[peer], what, own, sizeof *own, NULL, 0, &plain);
    if (UCS_PTR_IS_ERR(request))
        peers_suspect(t, peer, UCS_PTR_STATUS(request), "");
    else if (request)
        ucp_request_free(request);
}

static void enqueue(transport *t, peer_queue *queue, const void *header, size_t header_bytes)
{
    int peer = -1;
    if (header_bytes == sizeof peer)
        memcpy(&peer, header, sizeof peer);
    if (peer < 0 || peer >= t->instance->peer_count || queue->count == t->instance->peer_count)
        return;
    queue->peers[queue->count++] = peer;
    t->chores = true;
}

static ucs_status_t on_hello(void *argument, const void *header, size_t header_bytes, void *data,
                             size_t bytes, const ucp_am_recv_param_t *how)
{
    (void)data, (void)bytes, (void)how;
    transport *t = argument;
    enqueue(t, &t->hellos, header, header_bytes);
    return UCS_OK;
}

static ucs_status_t on_goodbye(void *argument, const void *header, size_t header_bytes, void *data,
                               size_t bytes, const ucp_am_recv_param_t *how)
{
    (void)data, (void)bytes, (void)how;
    transport *t = argument;
    enqueue(t, &t->goodbyes, header, header_bytes);
    return UCS_OK;
}

/* A wildcard is hopeless only when all other ranks have gone, so it follows one that has not. */
void peers_expect(transport *t, const ferry_transfer *receive)
{
    if (receive->rank != FERRY_ANY_SOURCE) {
        peers_endpoint(t, receive->peer);
        return;
    }
    const ferry_view *view = receive->task.view;
    for (int step = 1; step < view->size; step++) {
        const int peer = view->peers[(view->rank + step) % view->size];
        if (!t->gone[peer]) {
            peers_endpoint(t, peer);
            return;
        }
    }
}

void peers_leave(transport *t)
{
    t->leaving = t->chores = true;
    watch_leave(t->watch);
}

/* ---- Chores --------------------------------------------------------------------------------- */

static bool has_unhandled(const peer_queue *queue)
{
    return queue->handled < queue->count;
}

static void answer_hellos(transport *t)
{
    while (has_unhandled(&t->hellos)) {
        const int peer = t->hellos.peers[t->hellos.handled++];
        if (peers_endpoint(t, peer))
            say(t, peer, GOODBYE);
    }
}

static void report_goodbyes(transport *t)
{
    while (has_unhandled(&t->goodbyes)) {
        const int peer = t->goodbyes.peers[t->goodbyes.handled++];
        t->gone[peer] = true;
        t->instance->core->left(t->instance, peer);
    }
    for (const operation *pending = t->operations; pending; pending = pending->next)
        if (pending->peer == FERRY_ANY_SOURCE)
            peers_expect(t, (const ferry_transfer *)pending->task);
}

int64_t peers_next_chore(const transport *t)
{
    return has_unhandled(t->leaving ? &t->hellos : &t->goodbyes) ? 0 : t->suspicion_due;
}

bool peers_attend(transport *t)
{
    const int64_t due = peers_next_chore(t);
    const int64_t time = now();
    t->chores = due != INT64_MAX;
    if (due > time)
        return false;

    if (t->leaving)
        answer_hellos(t);
    else
        report_goodbyes(t);
    if (t->suspicion_due <= time) {
        t->suspicion_due = INT64_MAX;
        t->instance->core->fail(t->instance, &t->suspicion);
    }
    return true;
}

/* ---- Endpoints ------------------------------------------------------------------------------ */

ucp_ep_h peers_connect(transport *t, int peer)
{
    if (t->suspicion.status != FERRY_OK)
        return NULL;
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
        peers_suspect(t, peer, status, heard.first_error);
        return NULL;
    }
    t->instance->core->log(t->instance, FERRY_LOG_DEBUG, "made an endpoint to rank %d",
                           t->instance->world_ranks[peer]);
    t->endpoints[peer] = endpoint;
    if (!is_self && !t->leaving)
        say(t, peer, HELLO);
    return endpoint;
}

/* A forced close needs nothing from the peer. The endpoint to self ends with the worker. */
void peers_disconnect(transport *t)
{
    const ucp_request_param_t forced = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_EP_CLOSE_FLAG_FORCE};
    const int64_t deadline = now() + DISCONNECT_PATIENCE;
    for (int peer = 0; t->endpoints && peer < t->instance->peer_count; peer++) {
        if (!t->endpoints[peer] || peer == t->instance->peer)
            continue;
        void *request = ucp_ep_close_nbx(t->endpoints[peer], &forced);
        t->endpoints[peer] = NULL;
        if (!UCS_PTR_IS_PTR(request))
            continue;
        while (ucp_request_check_status(request) == UCS_INPROGRESS && now() < deadline)
            ucp_worker_progress(t->worker);
        ucp_request_free(request);
    }
}

static ucs_status_t listen_for(transport *t, word what, ucp_am_recv_callback_t callback)
{
    const ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                          UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                          UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                            .id = what,
                                            .cb = callback,
                                            .arg = t};
    return ucp_worker_set_am_recv_handler(t->worker, &handler);
}

ferry_status peers_open(transport *t)
{
    const size_t count = (size_t)t->instance->peer_count;
    t->suspicion_due = INT64_MAX;
    t->endpoints = calloc(count, sizeof(ucp_ep_h));
    t->gone = calloc(count, sizeof *t->gone);
    t->hellos.peers = calloc(count, sizeof *t->hellos.peers);
    t->goodbyes.peers = calloc(count, sizeof *t->goodbyes.peers);
    if (!t->endpoints || !t->gone || !t->hellos.peers || !t->goodbyes.peers)
        return out_of_memory(t->instance, "the table of peers");

    ucs_status_t status = listen_for(t, HELLO, on_hello);
    if (status == UCS_OK)
        status = listen_for(t, GOODBYE, on_goodbye);
    return status == UCS_OK ? FERRY_OK : worker_error(t, "take active messages", status, NULL);
}

void peers_free(transport *t)
{
    free(t->endpoints);
    free(t->gone);
    free(t->hellos.peers);
    free(t->goodbyes.peers);
    free(t->addresses.all);
}
