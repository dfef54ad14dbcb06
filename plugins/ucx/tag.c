/* Sends and receives UCP's tagged messages.
 *
 * UCX looks through a whole queue for each wildcard. So it gets only receives that name their
 * source and tag, and matches those by a hash. All other receives wait in the core's queue, and so
 * do the messages that UCX has not matched, as handles. A receive must not overtake an older one,
 * so it goes to UCX only while none of its kind of traffic waits in the core's queue. */
#include "transport.h"

#include <stdlib.h>

_Static_assert(FERRY_CONTEXT_BITS + FERRY_RANK_BITS + FERRY_TAG_BITS == 64, "an envelope is a tag");

/* A send that asks for fast completion is eager below UCX_RNDV_SEND_NBR_THRESH, 256 KiB, and makes
 * a rendezvous from there on. Over TCP the first saves a round trip. The second keeps a long
 * message at its sender: by its own estimates, UCX 1.18 sends any length eagerly where it must
 * copy. */
enum { EAGER_OVER_TCP_BYTES = 128 << 10, RENDEZVOUS_BYTES = 256 << 10 };

/* In the send's room, until it starts. */
typedef struct held_send {
    ferry_transfer *send;
    struct held_send *next;
} held_send;

typedef struct {
    ferry_early early;
    ucp_tag_message_h handle;
} unexpected;

/* ---- Sends ---------------------------------------------------------------------------------- */

static ferry_status start_send(ferry_transfer *send, const peer_state *peer)
{
    operation *const sending = send->task.room;
    ucp_request_param_t parameters;
    operation_prepare(sending, &send->task, send->peer, send->buffer, send->bytes, &parameters);
    if (send->bytes >= RENDEZVOUS_BYTES || (peer->over_tcp && send->bytes <= EAGER_OVER_TCP_BYTES))
        parameters.op_attr_mask |= UCP_OP_ATTR_FLAG_FAST_CMPL;
    void *const result = (send->synchronous ? ucp_tag_send_sync_nbx : ucp_tag_send_nbx)(
        peer->endpoint, send->buffer, send->bytes, tag_of(send->envelope), &parameters);
    return operation_started(sending, result);
}

/* A long or synchronous send makes UCX ask the peer for its endpoint. If the peer has none yet, its
 * answer is queued, and UCX 1.13 built with assertions ends the process if the world fails just
 * then. It does so too if a second message waits for a TCP connection whose peer goes away. So such
 * a send, and all behind it, are held until the peer has said hello. */
ferry_status tag_send(ferry_transfer *send)
{
    transport *const t = transport_of(send->task.view);
    const bool is_connected = endpoint_to(t, send->peer);
    peer_state *const peer = &t->peers[send->peer];
    if (is_connected && (peer->ready || (!peer->over_tcp && !peer->first_held &&
                                         !send->synchronous && send->bytes <= t->eager_bytes))) {
        const bool is_to_self = send->peer == t->instance->peer; /* and so arrives at once */
        const ferry_status status = start_send(send, peer);
        if (is_to_self)
            tag_take_unexpected(t);
        return status;
    }

    held_send *const held = send->task.room;
    *held = (held_send){.send = send};
    *(peer->first_held ? &peer->last_held->next : &peer->first_held) = held;
    peer->last_held = held;
    return FERRY_AGAIN;
}

/* ---- Receives ------------------------------------------------------------------------------- */

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *message,
                        void *argument)
{
    const operation *const receiving = argument;
    if (status == UCS_OK || status == UCS_ERR_MESSAGE_TRUNCATED)
        ((ferry_transfer *)receiving->task)->length = message->length;
    operation_ended(request, status, argument);
}

/* Of this message, or with NULL of the next that has the receive's envelope. */
static ferry_status start_receive(transport *t, ferry_transfer *receive, ucp_tag_message_h message)
{
    operation *const receiving = receive->task.room;
    ucp_request_param_t parameters;
    const int peer = receive->rank == FERRY_ANY_SOURCE ? FERRY_ANY_SOURCE : receive->peer;
    operation_prepare(receiving, &receive->task, peer, receive->buffer, receive->bytes,
                      &parameters);
    /* UCX 1.13 does not describe a message that was already there, except to the callback. */
    parameters.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    parameters.cb.recv = on_received;
    return operation_started(
        receiving, message ? ucp_tag_msg_recv_nbx(t->worker, receive->buffer, receive->bytes,
                                                  message, &parameters)
                           : ucp_tag_recv_nbx(t->worker, receive->buffer, receive->bytes,
                                              tag_of(receive->envelope), UINT64_MAX, &parameters));
}

ferry_status tag_receive(ferry_transfer *receive)
{
    transport *const t = transport_of(receive->task.view);
    wireup_expect(t, receive);
    operation **const queue = &t->queued[receive->envelope.context % FERRY_TRAFFIC_KINDS];
    if (!*queue && receive->envelope.source != FERRY_ANY_SOURCE &&
        receive->envelope.tag != FERRY_ANY_TAG && !t->core->peek(receive))
        return start_receive(t, receive, NULL);

    unexpected *const message = (unexpected *)t->core->post(receive);
    if (message) {
        ucp_tag_message_h handle = message->handle;
        free(message);
        return start_receive(t, receive, handle);
    }
    operation *const waiting = receive->task.room;
    waiting->task = &receive->task;
    operation_link(queue, waiting);
    return FERRY_AGAIN;
}

bool tag_probe(ferry_transfer *probe)
{
    transport *const t = transport_of(probe->task.view);
    if (t->core->peek(probe))
        return true;
    wireup_expect(t, probe);
    return false;
}

bool tag_cancel(ferry_transfer *receive)
{
    if (!transport_of(receive->task.view)->core->withdraw(receive))
        return operation_cancel(receive->task.room);
    operation_unlink(receive->task.room);
    return true;
}

/* ---- Messages that UCX has not matched ------------------------------------------------------ */

static void hear_hello(transport *t, int peer)
{
    if (!endpoint_to(t, peer))
        return;
    peer_state *const state = &t->peers[peer];
    state->ready = true;
    if (t->leaving)
        wireup_say(t, peer, GOODBYE);
    while (state->first_held && !t->leaving) {
        ferry_transfer *const send = state->first_held->send;
        state->first_held = state->first_held->next;
        if (start_send(send, state) == FERRY_OK)
            t->core->complete(&send->task, FERRY_OK);
    }
}

static void hear_goodbye(transport *t, int peer)
{
    t->peers[peer].gone = true;
    t->core->left(t->instance, peer);
    for (int kind = 0; kind < FERRY_UNLIMITED_KINDS; kind++)
        for (const operation *waiting = t->queued[kind]; waiting; waiting = waiting->next)
            wireup_expect(t, (const ferry_transfer *)waiting->task);
}

static void hear_wireup(transport *t, const ferry_envelope *said, ucp_tag_message_h handle)
{
    void *const request =
        ucp_tag_msg_recv_nbx(t->worker, NULL, 0, handle, &(ucp_request_param_t){.op_attr_mask = 0});
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
    if (said->tag == HELLO)
        hear_hello(t, said->source);
    else if (!t->leaving)
        hear_goodbye(t, said->source);
}

static void match_or_keep(transport *t, const ferry_envelope *envelope, size_t length,
                          ucp_tag_message_h handle)
{
    ferry_transfer *const receive = t->core->match(t->instance, envelope, length);
    if (receive) {
        operation_unlink(receive->task.room);
        if (start_receive(t, receive, handle) == FERRY_OK)
            t->core->complete(&receive->task, FERRY_OK);
        return;
    }
    unexpected *const message = malloc(sizeof *message);
    if (!message) {
        error_defer(t, FERRY_ANY_SOURCE, UCS_ERR_NO_MEMORY, "");
        return;
    }
    message->early.envelope = *envelope;
    message->early.length = length;
    message->handle = handle;
    t->core->keep(t->instance, &message->early);
}

/* A rank that is leaving has no views any more, and its tasks are only there to be dropped. */
bool tag_take_unexpected(transport *t)
{
    bool any = false;
    ucp_tag_recv_info_t message;
    for (ucp_tag_message_h handle = NULL; t->deferred.status == FERRY_OK &&
                                          (handle = ucp_tag_probe_nb(t->worker, 0, 0, 1, &message));
         any = true) {
        const ferry_envelope envelope = {
            .context = (uint32_t)(message.sender_tag >> (FERRY_RANK_BITS + FERRY_TAG_BITS)),
            .source = (int)(message.sender_tag >> FERRY_TAG_BITS & ((1U << FERRY_RANK_BITS) - 1)),
            .tag = (int)(message.sender_tag & ((1U << FERRY_TAG_BITS) - 1))};
        if (envelope.context == WIREUP_CONTEXT)
            hear_wireup(t, &envelope, handle);
        else if (!t->leaving && t->closing_since == 0)
            match_or_keep(t, &envelope, message.length, handle);
    }
    return any;
}

void tag_drop_unexpected(transport *t)
{
    for (ferry_early *early; (early = t->core->leftover(t->instance));)
        free(early);
}
