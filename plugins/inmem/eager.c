/* Starts sends and receives, reads this rank's inbox, and delivers or keeps what it finds there. */
#include "message.h"

#include <stdlib.h>

/* What an unexpected message counts besides its bytes, as on the other transports. */
enum { MESSAGE_BYTES = 128 };

/* An EAGER or an RTS that no receive was waiting for. The newest leaves its payload in the inbox
 * until that is read again, so a program that probes and then receives has it copied only once. */
typedef struct unexpected_message {
    ferry_early early;
    cell_header header;
    alignas(rendezvous_header) char payload[];
} unexpected_message;

static INLINED bool is_eager(const inmem *self, const ferry_transfer *send)
{
    return send->bytes <= self->eager_limit && !send->synchronous && !outbox_holds_back(self, send);
}

static OUT_OF_LINE ferry_status send_by_outbox(inmem *self, ferry_transfer *send)
{
    outgoing *const out = &state_of(send)->out;
    *out = (outgoing){
        .transfer = send,
        .kind = is_eager(self, send) ? EAGER : RTS,
        .peer = send->peer,
        .control = {send, (uintptr_t)send->buffer, send->bytes, .awaited = send->awaited}};
    if (send->bytes > self->eager_limit)
        rendezvous_advise(self, send->peer, &out->control);
    outbox_send(self, out);
    return FERRY_AGAIN;
}

ferry_status inmem_isend(ferry_transfer *send)
{
    inmem *const self = inmem_of(&send->task);
    self->read_since_send = 0;
    if (UNLIKELY(stores_are_tuned(send->bytes) || !is_eager(self, send) ||
                 self->peers[send->peer].first))
        return send_by_outbox(self, send);
    cell_header header = {.kind = EAGER, .bytes = (uint32_t)send->bytes};
    envelope_copy(&header.envelope, &send->envelope);
    return outbox_put(self, send->peer, &header, send->buffer) ? FERRY_OK
                                                               : send_by_outbox(self, send);
}

/* Gives a receive the EAGER or RTS that it has matched, and returns whether that ends it. */
static INLINED bool deliver(inmem *self, ferry_transfer *receive, const cell_header *header,
                            const void *payload)
{
    if (UNLIKELY(header->kind == RTS)) {
        rendezvous_answer(self, receive, header, payload);
        return false;
    }
    if (LIKELY(receive->length <= receive->bytes))
        copy_bytes(receive->buffer, payload, receive->length);
    return true;
}

static void set_unexpected_bytes(inmem *self, size_t bytes)
{
    if ((bytes > self->early_limit) != (self->unexpected_bytes > self->early_limit))
        atomic_store_explicit(&self->own->over_limit, bytes > self->early_limit,
                              memory_order_relaxed);
    self->unexpected_bytes = bytes;
}

static void drop_uncopied(inmem *self)
{
    inbox_drop(self->inbox, inbox_first(self->inbox));
    self->uncopied = NULL;
    wake_waiters(self);
}

static OUT_OF_LINE ferry_status receive_unexpected(inmem *self, ferry_transfer *receive,
                                                   unexpected_message *message)
{
    const bool in_inbox = message == self->uncopied;
    const bool ended =
        deliver(self, receive, &message->header,
                in_inbox ? inbox_payload(self->inbox, self->ring, inbox_first(self->inbox))
                         : message->payload);
    if (in_inbox)
        drop_uncopied(self);
    set_unexpected_bytes(self, self->unexpected_bytes - MESSAGE_BYTES - message->header.bytes);
    if (UNLIKELY(self->spare))
        free(self->spare);
    self->spare = message;
    return ended ? FERRY_OK : FERRY_AGAIN;
}

ferry_status inmem_irecv(ferry_transfer *receive)
{
    inmem *const self = inmem_of(&receive->task);
    unexpected_message *const message = (unexpected_message *)self->core->post(receive);
    if (message)
        return receive_unexpected(self, receive, message);
    self->expected += is_limited(&receive->envelope);
    return FERRY_AGAIN;
}

static INLINED void expect_one_less(inmem *self, const ferry_transfer *receive)
{
    self->expected -= self->expected > 0 && is_limited(&receive->envelope);
}

bool inmem_cancel(ferry_transfer *receive)
{
    inmem *const self = inmem_of(&receive->task);
    if (!self->core->withdraw(receive))
        return false;
    expect_one_less(self, receive);
    return true;
}

static unexpected_message *make_room(inmem *self, size_t bytes)
{
    unexpected_message *const spare = self->spare;
    if (!spare || spare->header.bytes != bytes)
        return malloc(sizeof *spare + bytes);
    self->spare = NULL;
    return spare;
}

static OUT_OF_LINE void keep(inmem *self, const cell_header *header, size_t length)
{
    unexpected_message *const message = make_room(self, header->bytes);
    if (!message) {
        const int peer = self->instance->peer;
        inmem_fail(self, FERRY_ERR_RESOURCE, peer,
                   "rank %d is out of memory for a message that came before its receive",
                   self->instance->world_ranks[peer]);
        return;
    }
    message->early.envelope = header->envelope;
    message->early.length = length;
    message->header = *header;
    self->uncopied = message;
    set_unexpected_bytes(self, self->unexpected_bytes + MESSAGE_BYTES + header->bytes);
    self->core->keep(self->instance, &message->early);
}

/* Returns whether the program should now get its turn, since it may be about to post the receive
 * for the next cell, which would otherwise be copied twice. While other receives wait, that cell is
 * likely to be theirs. */
static INLINED bool arrive(inmem *self, const cell_header *header, const void *payload)
{
    const size_t length = UNLIKELY(header->kind == RTS)
                              ? ((const rendezvous_header *)payload)->length
                              : header->bytes;
    ferry_transfer *const receive = self->core->match(self->instance, &header->envelope, length);
    if (UNLIKELY(!receive)) {
        keep(self, header, length);
        return false;
    }
    expect_one_less(self, receive);
    if (!deliver(self, receive, header, payload))
        return true;
    self->core->complete(&receive->task, FERRY_OK);
    return self->expected == 0;
}

/* Returns whether the program should now get its turn, as after a FIN, which ends a send. */
static OUT_OF_LINE bool go_on_with_rendezvous(inmem *self, const cell_header *header,
                                              const void *payload)
{
    const rendezvous_header *const control = payload;
    if (header->kind == FRAGMENT)
        rendezvous_take_fragment(self, header, payload);
    else if (header->kind == CTS)
        rendezvous_send_fragments(self, control);
    else if (header->kind == HELP)
        rendezvous_help(self, header, control);
    else
        rendezvous_end_send(self, control->send);
    return header->kind == FIN;
}

/* Starts at once the misses that would else follow one another: this payload's, and those of the
 * cells that other receives wait for. */
static INLINED void look_ahead(const inmem *self, const cell *first, const void *payload)
{
    enum { CELLS_AHEAD = 4 };
    if (!fits_cell(first->header.bytes))
        prefetch_to_read(payload, smaller(first->header.bytes, PREFETCHED_MAX));
    if (self->expected > 1)
        inbox_prefetch_cell(self->inbox, 1);
    if (self->expected > CELLS_AHEAD)
        inbox_prefetch_cell(self->inbox, CELLS_AHEAD);
}

static OUT_OF_LINE void copy_uncopied(inmem *self)
{
    copy_bytes(self->uncopied->payload,
               inbox_payload(self->inbox, self->ring, inbox_first(self->inbox)),
               self->uncopied->header.bytes);
    drop_uncopied(self);
}

/* An unexpected cell may be what a probe waits for, or what the program receives next, and a look
 * at the one after would cost a cache miss. So that gives the program its turn too, but never twice
 * running. */
OUT_OF_LINE void eager_progress(inmem *self)
{
    inbox *const own = self->inbox;
    const bool may_pause = !self->uncopied;
    for (unsigned i = 0; i < INBOX_CELLS && !self->halted; i++) {
        if (UNLIKELY(self->uncopied))
            copy_uncopied(self);
        const cell *const first = inbox_first(own);
        if (!first)
            break;
        const cell_header *const header = &first->header;
        const void *const payload = inbox_payload(own, self->ring, first);
        look_ahead(self, first, payload);
        self->last_bytes = header->bytes;
        self->read_since_send++;
        const bool enough = LIKELY(header->kind <= RTS)
                                ? arrive(self, header, payload)
                                : go_on_with_rendezvous(self, header, payload);
        if (LIKELY(!self->uncopied))
            inbox_drop(own, first);
        if (enough || (self->uncopied && may_pause))
            break;
    }
    wake_waiters(self);
}
