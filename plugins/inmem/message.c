/* Messages, by the protocols that protocol.h draws. */
#include "message.h"

#include "copy.h"
#include "outbox.h"
#include "presence.h"
#include "reach.h"
#include "stream.h"

#include <stdlib.h>

/* An EAGER or an OFFER that no receive was waiting for. */
typedef struct {
    ferry_early early;
    label about;
    alignas(terms) char payload[];
} early_message;

ferry_status inmem_isend(ferry_transfer *send)
{
    hub *const self = hub_of(&send->task);
    const bool eager =
        send->bytes <= self->eager_limit && !send->synchronous && !outbox_holds_back(self, send);
    const label about = {.kind = EAGER, .bytes = (uint32_t)send->bytes, .envelope = send->envelope};
    if (eager && !self->peers[send->peer].first &&
        outbox_try(self, send->peer, about, send->buffer))
        return FERRY_OK;

    outgoing *const out = &passage_of(send)->out;
    *out =
        (outgoing){.transfer = send,
                   .kind = eager ? EAGER : OFFER,
                   .peer = send->peer,
                   .said = {send, (uintptr_t)send->buffer, send->bytes, .awaited = send->awaited}};
    outbox_send(self, out);
    return FERRY_AGAIN;
}

static lap choose_route(hub *self, int peer, const terms *offer)
{
    const remote source = {.peer = peer, .address = offer->address, .bytes = offer->length};
    const reach how = reach_of(self, source);
    /* The receiver can end a direct copy alone, so only a sender that waits is asked for pieces. */
    const route_set open =
        how == BY_KERNEL && !offer->awaited ? ONLY(DIRECT) : reach_routes(self, how);
    pace *const received = &self->peers[peer].received[how == BY_POINTER];
    return lap_start(received, offer->length, open, pace_choose(received, offer->length, open));
}

static void answer_offer(hub *self, ferry_transfer *receive, int peer, const terms *offer)
{
    passage *const mine = passage_of(receive);
    mine->out = (outgoing){.transfer = receive,
                           .kind = DONE,
                           .peer = peer,
                           .said = {.send = offer->send, .address = (uintptr_t)receive}};
    if (receive->length > 0 && receive->length <= receive->bytes) {
        mine->timing = choose_route(self, peer, offer);
        mine->out.said.streamed = mine->timing.taken & STREAMED;
        if (!(mine->timing.taken & STAGED)) {
            copy_start(self, mine, offer->address);
            return;
        }
        mine->out.kind = ASK;
    }
    outbox_send(self, &mine->out);
}

/* Gives a receive the EAGER or OFFER that it has matched, and returns whether that ends it. */
static bool deliver(hub *self, ferry_transfer *receive, const label *about, const void *payload)
{
    if (about->kind == OFFER)
        answer_offer(self, receive, about->peer, payload);
    else if (receive->length <= receive->bytes)
        copy_bytes(receive->buffer, payload, receive->length);
    return about->kind == EAGER;
}

static void set_early_bytes(hub *self, size_t bytes)
{
    if ((bytes > self->early_limit) != (self->early_bytes > self->early_limit))
        atomic_store_explicit(&self->own->crowded, bytes > self->early_limit, memory_order_relaxed);
    self->early_bytes = bytes;
}

ferry_status inmem_irecv(ferry_transfer *receive)
{
    hub *const self = hub_of(&receive->task);
    early_message *const message = (early_message *)self->core->post(receive);
    if (!message)
        return FERRY_AGAIN;
    const bool ended = deliver(self, receive, &message->about, message->payload);
    set_early_bytes(self, self->early_bytes - sizeof *message - message->about.bytes);
    free(message);
    return ended ? FERRY_OK : FERRY_AGAIN;
}

static void keep(hub *self, const label *about, const void *payload, size_t length)
{
    early_message *const message = malloc(sizeof *message + about->bytes);
    if (!message) {
        const int peer = self->instance->peer;
        presence_fail(self, FERRY_ERR_RESOURCE, peer,
                      "rank %d is out of memory for a message that came before its receive",
                      self->instance->world_ranks[peer]);
        return;
    }
    message->early.envelope = about->envelope;
    message->early.length = length;
    message->about = *about;
    copy_bytes(message->payload, payload, about->bytes);
    set_early_bytes(self, self->early_bytes + sizeof *message + about->bytes);
    self->core->keep(self->instance, &message->early);
}

/* Returns whether a receive was waiting for it. */
static bool arrive(hub *self, const label *about, const void *payload)
{
    const size_t length = about->kind == OFFER ? ((const terms *)payload)->length : about->bytes;
    ferry_transfer *const receive = self->core->match(self->instance, &about->envelope, length);
    if (!receive)
        keep(self, about, payload, length);
    else if (deliver(self, receive, about, payload))
        self->core->complete(&receive->task, FERRY_OK);
    return receive != NULL;
}

static void start_pieces(hub *self, const terms *ask)
{
    outgoing *const out = &passage_of(ask->send)->out;
    out->kind = PIECE;
    out->said = *ask;
    outbox_send(self, out);
}

static void take_piece(const hub *self, const label *about, const void *payload)
{
    ferry_transfer *const receive = outbox_receive_of(about);
    passage *const mine = passage_of(receive);
    copy_or_stream(receive->length > self->cached_limit, (char *)receive->buffer + mine->out.moved,
                   payload, about->bytes);
    mine->out.moved += about->bytes;
    if (mine->out.moved < receive->length)
        return;
    lap_end(&mine->timing);
    self->core->complete(&receive->task, FERRY_OK);
}

/* Returns whether the program may now have something to do. It then gets its turn, since it may be
 * about to post the receive for the next cell, which would otherwise be copied twice. */
static bool act_on(hub *self, const label *about, const void *payload)
{
    const terms *const said = payload;
    switch ((cell_kind)about->kind) {
    case EAGER:
    case OFFER:
        return arrive(self, about, payload);
    case HELP:
        copy_help(self, about, said);
        return false;
    case DONE:
        self->core->complete(&said->send->task, FERRY_OK);
        return true;
    case ASK:
        start_pieces(self, said);
        return false;
    case PIECE:
        take_piece(self, about, payload);
        return false;
    }
    return false;
}

void message_progress(hub *self)
{
    inbox *const own = &self->own->inbox;
    for (unsigned i = 0; i < INBOX_CELLS && !self->halted; i++) {
        const cell *const first = inbox_first(own);
        if (!first)
            break;
        const bool enough = act_on(self, &first->about, inbox_payload(own, first));
        inbox_drop(own, first);
        if (enough)
            break;
    }
    if (atomic_load_explicit(&self->own->starving, memory_order_relaxed) &&
        atomic_exchange(&self->own->starving, false))
        hub_wake_all(self);
}
