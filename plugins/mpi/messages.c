/* Ferry's messages over MPI's. The core matches them, and MPI only moves bytes.
 *
 * A short message travels whole, in one packet. A long or synchronous one is offered; the receive
 * that matches it grants as many bytes as it has room for, and only then does the body follow, from
 * buffer to buffer. So MPI never truncates, which some libraries get wrong, needs few tags, and
 * never holds a send that no one will receive, which it could not give back after a failure. */
#include "messages.h"

#include "ending.h"

#include <stdlib.h>
#include <string.h>

/* A packet's kind is its MPI tag. */
enum { PACKET_WHOLE, PACKET_OFFER, PACKET_GRANT };

typedef struct {
    uint64_t envelope;
    char data[];
} whole_packet;

typedef struct {
    uint64_t envelope, length;
    ferry_transfer *send; /* the sender's; the receiver only hands it back */
} offer_packet;

typedef struct {
    ferry_transfer *send;
    uint64_t bytes, tag;
} grant_packet;

/* Every MPI has the tags up to this one. The pieces of bodies take them in turn, from 1. */
enum { TAG_MAX = 32767 };

/* What a message holds: its data, or else the offer of a send. */
typedef struct {
    int peer;
    ferry_transfer *send; /* NULL if the data is here */
    const void *data;
} content;

/* A message that came before its receive. */
typedef struct {
    ferry_early early;
    content what;
    char copy[];
} early_message;

size_t messages_packet_bytes(size_t eager_limit)
{
    return sizeof(offer_packet) + eager_limit;
}

static uint64_t pack(const ferry_envelope *envelope)
{
    const uint64_t from =
        (uint64_t)envelope->context << FERRY_RANK_BITS | (uint64_t)envelope->source;
    return from << FERRY_TAG_BITS | (uint64_t)envelope->tag;
}

static ferry_envelope unpack(uint64_t bits)
{
    return (ferry_envelope){
        .context = (uint32_t)(bits >> (FERRY_RANK_BITS + FERRY_TAG_BITS)),
        .source = (int)(bits >> FERRY_TAG_BITS & ((1U << FERRY_RANK_BITS) - 1)),
        .tag = (int)(bits & ((1U << FERRY_TAG_BITS) - 1)),
    };
}

/* Takes over `memory`, and returns whether the packet has already left. */
static bool send_packet(mpi_link *link, ferry_task *task, int peer, int kind, void *memory,
                        size_t bytes)
{
    MPI_Request *request = operations_add(link, &(operation){.task = task, .memory = memory});
    if (!request ||
        !link_check(link, "MPI_Isend",
                    MPI_Isend(memory, (int)bytes, MPI_BYTE, peer, kind, link->packets, request)))
        return false;
    link->sent[peer].packets++;
    return operations_last_has_ended(link);
}

static int tag_after(int tag)
{
    return tag % TAG_MAX + 1;
}

/* ---- Sending -------------------------------------------------------------------------------- */

static ferry_status send_whole(mpi_link *link, ferry_transfer *send)
{
    const size_t bytes = sizeof(whole_packet) + send->bytes;
    whole_packet *whole = link_allocate(link, bytes);
    if (!whole)
        return FERRY_AGAIN;
    whole->envelope = pack(&send->envelope);
    if (send->bytes > 0)
        memcpy(whole->data, send->buffer, send->bytes);
    return send_packet(link, &send->task, send->peer, PACKET_WHOLE, whole, bytes) ? FERRY_OK
                                                                                  : FERRY_AGAIN;
}

ferry_status messages_send(ferry_transfer *send)
{
    mpi_link *link = link_of(send->task.view);
    if (!link_is_usable(link))
        return FERRY_AGAIN;
    task_begin(&send->task, NULL);
    if (send->bytes <= link->eager_limit && !send->synchronous)
        return send_whole(link, send);

    offer_packet *offer = link_allocate(link, sizeof *offer);
    if (offer) {
        *offer = (offer_packet){pack(&send->envelope), send->bytes, send};
        send_packet(link, NULL, send->peer, PACKET_OFFER, offer, sizeof *offer);
    }
    return FERRY_AGAIN;
}

/* With no send, the pieces are empty: they only free the receiver from waiting. */
static void send_body(mpi_link *link, ferry_transfer *send, int peer, size_t bytes, int tag)
{
    link_expect_traffic(link, bytes);
    for (size_t offset = 0; offset < bytes; offset += PIECE_BYTES, tag = tag_after(tag)) {
        const int length = send ? piece_at(offset, bytes) : 0;
        const void *from = send ? (const char *)send->buffer + offset : NULL;
        operation piece = {.task = send ? &send->task : NULL, .exposed = send && !link->staged};
        if (send && link->staged) {
            piece.memory = link_allocate(link, (size_t)length);
            if (!piece.memory)
                return;
            from = memcpy(piece.memory, from, (size_t)length);
        }
        MPI_Request *request = operations_add(link, &piece);
        if (request)
            link_check(link, "MPI_Isend",
                       MPI_Isend(from, length, MPI_BYTE, peer, tag, link->bodies, request));
    }
}

/* The body waits for the next progress. If the receiver has failed since it granted, its notice is
 * right behind, and the buffer is then better kept from MPI. */
static void on_grant(mpi_link *link, int peer, const grant_packet *grant)
{
    if (!link->instance) {
        send_body(link, NULL, peer, grant->bytes, (int)grant->tag);
    } else if (grant->bytes == 0) {
        link->core->complete(&grant->send->task, FERRY_OK);
    } else {
        task_state *state = grant->send->task.room;
        *state = (task_state){.bytes = grant->bytes, .tag = (int)grant->tag};
        *link->granted_end = grant->send;
        link->granted_end = &state->next;
    }
}

static void send_granted(mpi_link *link)
{
    while (link->granted) {
        ferry_transfer *send = link->granted;
        const task_state *state = send->task.room;
        link->granted = state->next;
        send_body(link, link->instance ? send : NULL, send->peer, state->bytes, state->tag);
    }
    link->granted_end = &link->granted;
}

/* ---- Receiving ------------------------------------------------------------------------------ */

static bool receive_body(mpi_link *link, ferry_transfer *receive, int peer, size_t bytes)
{
    task_begin(&receive->task, NULL);
    link_expect_traffic(link, bytes);
    for (size_t offset = 0; offset < bytes; offset += PIECE_BYTES) {
        char *to = (char *)receive->buffer + offset;
        link->last_tag = tag_after(link->last_tag);
        operation piece = {.task = &receive->task,
                           .bytes = piece_at(offset, bytes),
                           .exposed = !link->staged,
                           .receive = true,
                           .peer = peer,
                           .tag = link->last_tag};
        if (link->staged) {
            piece.destination = to;
            piece.memory = link_allocate(link, (size_t)piece.bytes);
            if (!piece.memory)
                return false;
        }
        operations_receive(link, &piece, to);
    }
    return !link->failed;
}

/* Gives a matched receive its message. */
static ferry_status deliver(mpi_link *link, ferry_transfer *receive, content what)
{
    const size_t bytes = receive->length < receive->bytes ? receive->length : receive->bytes;
    if (!what.send) {
        if (bytes > 0)
            memcpy(receive->buffer, what.data, bytes);
        return FERRY_OK;
    }
    const int first_tag = tag_after(link->last_tag);
    if (!link_is_usable(link) || !receive_body(link, receive, what.peer, bytes))
        return FERRY_AGAIN;
    grant_packet *grant = link_allocate(link, sizeof *grant);
    if (!grant)
        return FERRY_AGAIN;
    *grant = (grant_packet){what.send, bytes, (uint64_t)first_tag};
    send_packet(link, NULL, what.peer, PACKET_GRANT, grant, sizeof *grant);
    return bytes > 0 ? FERRY_AGAIN : FERRY_OK;
}

ferry_status messages_receive(ferry_transfer *receive)
{
    mpi_link *link = link_of(receive->task.view);
    early_message *message = (early_message *)link->core->post(receive);
    if (!message)
        return FERRY_AGAIN;
    const ferry_status status = deliver(link, receive, message->what);
    free(message);
    return status;
}

/* Returns whether the message has completed a receive. */
static bool on_message(mpi_link *link, uint64_t packed, size_t length, content what)
{
    const ferry_envelope envelope = unpack(packed);
    ferry_transfer *receive = link->core->match(link->instance, &envelope, length);
    if (receive) {
        if (deliver(link, receive, what) == FERRY_AGAIN)
            return false;
        link->core->complete(&receive->task, FERRY_OK);
        return true;
    }
    early_message *message = link_allocate(link, sizeof *message + (what.send ? 0 : length));
    if (message) {
        message->early.envelope = envelope;
        message->early.length = length;
        message->what = what;
        if (!what.send)
            message->what.data = memcpy(message->copy, what.data, length);
        link->core->keep(link->instance, &message->early);
    }
    return false;
}

/* Returns whether the packet has completed a receive. */
static bool on_packet(mpi_link *link, const packet *got)
{
    if (got->kind == PACKET_GRANT) {
        on_grant(link, got->peer, got->data);
        return false;
    }
    if (!link->instance)
        return false;
    if (got->kind == PACKET_OFFER) {
        const offer_packet *offer = got->data;
        return on_message(link, offer->envelope, offer->length,
                          (content){got->peer, offer->send, ""});
    }
    const whole_packet *whole = got->data;
    return on_message(link, whole->envelope, got->bytes - sizeof *whole,
                      (content){got->peer, NULL, whole->data});
}

/* It stops at a completed receive, for which somebody is probably waiting. */
bool messages_progress(mpi_link *link)
{
    bool any = link->granted != NULL;
    if (any)
        send_granted(link);
    packet got;
    for (int i = 0; i < 4 * INBOX_SLOTS && inbox_take(link, &got); i++) {
        any = true;
        if (on_packet(link, &got))
            break;
    }
    return any;
}

bool messages_probe(ferry_transfer *probe)
{
    return probe->task.view->instance->core->peek(probe);
}

bool messages_cancel(ferry_transfer *receive)
{
    return receive->task.view->instance->core->withdraw(receive);
}

void messages_stop(mpi_link *link, ferry_instance *instance)
{
    if (!ending_is_finalized())
        send_granted(link);
    for (ferry_early *early; (early = link->core->leftover(instance));)
        free(early);
}
