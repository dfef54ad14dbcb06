/* Reads packets and repeats, and brings each message to its receive. */
#include "receive.h"

#include "finalize.h"
#include "packets.h"

#include <stdlib.h>
#include <string.h>

/* Bounds one turn at the inbox, which many peers may fill faster than this rank empties it. */
enum { PACKETS_AT_ONCE = 256 };

/* A message that came before its receive. */
typedef struct early_message {
    ferry_early early;
    body *body; /* NULL if the data is here */
    char data[];
} early_message;

static ferry_status deliver_data(ferry_transfer *receive, const void *data)
{
    if (receive->length > 0 && receive->length <= receive->bytes)
        memcpy(receive->buffer, data, receive->length);
    return FERRY_OK;
}

static ferry_status deliver_early(mpi_link *link, ferry_transfer *receive, early_message *message)
{
    ferry_status status = FERRY_AGAIN;
    task_begin(&receive->task, NULL);
    if (!message->body)
        status = deliver_data(receive, message->data);
    else if (link_is_usable(link))
        bodies_receive_claimed(link, receive, message->body);
    free(message);
    return status;
}

ferry_status receiving_start(ferry_transfer *receive)
{
    mpi_link *link = link_of(receive->task.view);
    runs_note_receive(link, receive);
    early_message *message = (early_message *)matching_post(link, receive);
    if (message)
        return deliver_early(link, receive, message);
    runs_guess(link, receive);
    return FERRY_AGAIN;
}

bool receiving_probe(ferry_transfer *probe)
{
    mpi_link *link = link_of(probe->task.view);
    return link->core->peek(probe) ||
           (link->runs.open > 0 && link_is_usable(link) &&
            receiving_read(link, READ_UNWANTED_TOO) && link->core->peek(probe));
}

bool receiving_cancel(ferry_transfer *receive)
{
    mpi_link *link = link_of(receive->task.view);
    if (receive->rank != FERRY_ANY_SOURCE && link->lines.peers[receive->peer].first == receive &&
        link_is_usable(link))
        runs_retract(link, receive->peer);
    return !link->failed && matching_withdraw(link, receive);
}

static early_message *early_create(mpi_link *link, ferry_envelope envelope, size_t length,
                                   size_t room)
{
    early_message *message = link_allocate(link, sizeof *message + room);
    if (message) {
        message->early.envelope = envelope;
        message->early.length = length;
        message->body = NULL;
    }
    return message;
}

static void drop(mpi_link *link, early_message *message)
{
    if (message->body)
        bodies_refuse(link, message->body);
    free(message);
}

/* Those that begin with on_ return whether a receive has matched. */
static bool on_whole(mpi_link *link, int peer, ferry_envelope envelope, const whole_packet *whole)
{
    const size_t length = whole->length;
    ferry_transfer *receive = matching_find(link, peer, &envelope, length);
    if (receive) {
        link->core->complete(&receive->task, deliver_data(receive, whole->data));
        return true;
    }
    early_message *message = link->instance ? early_create(link, envelope, length, length) : NULL;
    if (message) {
        memcpy(message->data, whole->data, length);
        link->core->keep(link->instance, &message->early);
    }
    return false;
}

static bool on_offer(mpi_link *link, int peer, ferry_envelope envelope, body_shape shape)
{
    ferry_transfer *receive = matching_find(link, peer, &envelope, shape.length);
    if (receive) {
        task_begin(&receive->task, NULL);
        bodies_receive(link, receive, peer, shape);
        return true;
    }
    early_message *message = early_create(link, envelope, shape.length, 0);
    if (message)
        message->body = bodies_expect(link, peer, shape);
    if (message && message->body)
        link->claiming = message;
    else
        free(message);
    return false;
}

static bool on_repeat(mpi_link *link, int peer)
{
    const run *heard = runs_take(link, peer);
    return !heard ||
           on_offer(link, peer, heard->envelope, bodies_in_one_piece(heard->length, heard->tag));
}

static bool on_packet(mpi_link *link, const packet *got)
{
    const run_news news = packet_news(got);
    const int kind = packet_kind(got);
    if (runs_are_behind(link, got->peer, news))
        return on_repeat(link, got->peer);

    inbox_pass(&link->inbox);
    if (kind == PACKET_WHOLE) {
        const whole_packet *whole = got->data;
        const ferry_envelope envelope = envelope_unpack(whole->envelope);
        runs_hear(link, got->peer, news, &envelope, whole->length);
        return on_whole(link, got->peer, envelope, whole);
    }
    if (kind == PACKET_OFFER) {
        const offer_packet *offer = got->data;
        const ferry_envelope envelope = envelope_unpack(offer->envelope);
        runs_hear(link, got->peer, news, &envelope, offer->shape.length);
        return on_offer(link, got->peer, envelope, offer->shape);
    }
    runs_hear(link, got->peer, news, NULL, 0);
    link->has_stopped[got->peer] = true;
    link->stopped_count++;
    link->peer_failed |= kind == PACKET_FAILED;
    return false;
}

/* An early offer holds up later packets until its body, which was sent with it, has been claimed.
 * Its receive may be posted meanwhile. */
static bool finish_claim(mpi_link *link)
{
    early_message *message = link->claiming;
    if (!bodies_claim(link, message->body))
        return false;
    link->claiming = NULL;
    ferry_transfer *receive = matching_find(link, bodies_sender(message->body),
                                            &message->early.envelope, message->early.length);
    if (receive)
        deliver_early(link, receive, message);
    else if (link->instance)
        link->core->keep(link->instance, &message->early);
    else
        drop(link, message);
    return true;
}

bool receiving_read(mpi_link *link, reading how)
{
    bool any = false;
    for (int i = 0; i < PACKETS_AT_ONCE; i++) {
        packet got;
        bool awaited = false;
        if (link->claiming) {
            if (!finish_claim(link))
                break;
        } else if (inbox_look(link, &got)) {
            awaited = on_packet(link, &got);
        } else {
            const int peer = runs_look(link, how == READ_UNWANTED_TOO);
            if (peer < 0)
                break;
            awaited = on_repeat(link, peer);
        }
        any = true;
        if (awaited && how == READ_UNTIL_AWAITED)
            break;
    }
    return any;
}

bool receiving_progress(mpi_link *link)
{
    inbox_refill(link);
    /* A rank that has stopped gives the senders their buffers back while it is still here. */
    const bool any = receiving_read(link, link->instance ? READ_UNTIL_AWAITED : READ_UNWANTED_TOO);
    if (link->refused)
        bodies_discard_refused(link);
    return any;
}

void receiving_stop(mpi_link *link, ferry_instance *instance)
{
    for (int peer = 0; peer < link->peer_count && !ending_is_finalized(); peer++)
        runs_retract(link, peer);
    for (ferry_early *early; (early = link->core->leftover(instance));)
        drop(link, (early_message *)early);
}
