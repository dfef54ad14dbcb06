/* Sends and receives with UCP's tag matching. An envelope is its 64-bit tag: context, source and
 * tag, from the top down. A wildcard is a field that the mask leaves out. */
#include "transport.h"

_Static_assert(FERRY_CONTEXT_BITS + FERRY_RANK_BITS + FERRY_TAG_BITS == 64, "an envelope is a tag");

#define TAG_FIELD ((UINT64_C(1) << FERRY_TAG_BITS) - 1)
#define SOURCE_FIELD (((UINT64_C(1) << FERRY_RANK_BITS) - 1) << FERRY_TAG_BITS)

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

static ucp_tag_t tag_of(const ferry_envelope *envelope)
{
    return (ucp_tag_t)envelope->context << (FERRY_RANK_BITS + FERRY_TAG_BITS) |
           ((ucp_tag_t)envelope->source << FERRY_TAG_BITS & SOURCE_FIELD) |
           ((ucp_tag_t)envelope->tag & TAG_FIELD);
}

static ucp_tag_t mask_of(const ferry_envelope *envelope)
{
    return ~((envelope->source == FERRY_ANY_SOURCE ? SOURCE_FIELD : 0) |
             (envelope->tag == FERRY_ANY_TAG ? TAG_FIELD : 0));
}

static void describe(ferry_transfer *receive, const ucp_tag_recv_info_t *message)
{
    receive->envelope.source = (int)((message->sender_tag & SOURCE_FIELD) >> FERRY_TAG_BITS);
    receive->envelope.tag = (int)(message->sender_tag & TAG_FIELD);
    receive->length = message->length;
}

static ferry_status start_send(ferry_transfer *send, const peer_state *peer)
{
    operation *const sending = send->task.room;
    ucp_request_param_t parameters;
    operation_prepare(sending, &send->task, send->peer, send->buffer, send->bytes, &parameters);
    if (send->bytes >= RENDEZVOUS_BYTES || (peer->over_tcp && send->bytes <= EAGER_OVER_TCP_BYTES))
        parameters.op_attr_mask |= UCP_OP_ATTR_FLAG_FAST_CMPL;
    void *const result = (send->synchronous ? ucp_tag_send_sync_nbx : ucp_tag_send_nbx)(
        peer->endpoint, send->buffer, send->bytes, tag_of(&send->envelope), &parameters);
    /* A rank whose sends all end at once polls nothing, and must still count as active. */
    (void)sending->transport->core->detector_outcome(sending->transport->detector, false);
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
                                         !send->synchronous && send->bytes <= t->eager_bytes)))
        return start_send(send, peer);

    held_send *const held = send->task.room;
    *held = (held_send){.send = send};
    *(peer->first_held ? &peer->last_held->next : &peer->first_held) = held;
    peer->last_held = held;
    return FERRY_AGAIN;
}

void tag_release(transport *t, int peer)
{
    peer_state *const state = &t->peers[peer];
    state->ready = true;
    while (state->first_held) {
        ferry_transfer *const send = state->first_held->send;
        state->first_held = state->first_held->next;
        if (start_send(send, state) == FERRY_OK)
            t->core->complete(&send->task, FERRY_OK);
    }
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *message,
                        void *argument)
{
    const operation *const receiving = argument;
    if (status == UCS_OK || status == UCS_ERR_MESSAGE_TRUNCATED)
        describe((ferry_transfer *)receiving->task, message);
    operation_ended(request, status, argument);
}

ferry_status tag_receive(ferry_transfer *receive)
{
    transport *const t = transport_of(receive->task.view);
    wireup_expect(t, receive);

    operation *const receiving = receive->task.room;
    ucp_request_param_t parameters;
    const int peer = receive->rank == FERRY_ANY_SOURCE ? FERRY_ANY_SOURCE : receive->peer;
    operation_prepare(receiving, &receive->task, peer, receive->buffer, receive->bytes,
                      &parameters);
    /* UCX 1.13 does not describe a message that was already there, except to the callback. */
    parameters.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    parameters.cb.recv = on_received;
    return operation_started(receiving, ucp_tag_recv_nbx(t->worker, receive->buffer, receive->bytes,
                                                         tag_of(&receive->envelope),
                                                         mask_of(&receive->envelope), &parameters));
}

bool tag_probe(ferry_transfer *probe)
{
    transport *const t = transport_of(probe->task.view);
    ucp_tag_recv_info_t message;
    if (ucp_tag_probe_nb(t->worker, tag_of(&probe->envelope), mask_of(&probe->envelope), 0,
                         &message)) {
        describe(probe, &message);
        return true;
    }
    wireup_expect(t, probe);
    return false;
}

bool tag_cancel(ferry_transfer *receive)
{
    return operation_cancel(receive->task.room);
}
