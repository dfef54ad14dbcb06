/* Sends cells, and queues those that find no room. Each peer has a queue of its own, so that a full
 * inbox holds up no other. */
#include "message.h"

_Static_assert(offsetof(ferry_envelope, tag) >= sizeof(uintptr_t),
               "an envelope can hold an address");

ferry_transfer *outbox_receive_of(const cell_header *piece)
{
    ferry_transfer *receive = NULL;
    memcpy(&receive, &piece->envelope, sizeof(uintptr_t));
    return receive;
}

bool outbox_try(const inmem *self, int peer, cell_header *header, const void *payload)
{
    store_tuner *const stores = &self->peers[peer].stores;
    const size_t tuned = header->kind == FRAGMENT ? 0 : header->bytes; /* their route has decided */
    header->nontemporal |= stores_begin(stores, self->core, tuned);
    if (!outbox_put(self, peer, header, payload))
        return false;
    stores_end(stores, self->core, tuned);
    return true;
}

/* Its receiver would only drop the FRAGMENTs, and if that is away, they would fill its inbox. */
static bool is_revoked(const inmem *self, const outgoing *out)
{
    return out->control.epoch != 0 && out->control.epoch != epoch_of(mailbox_of(self, out->peer));
}

static bool send_fragments(const inmem *self, outgoing *out)
{
    const ferry_transfer *const send = out->transfer;
    cell_header header = {.kind = FRAGMENT,
                          .nontemporal = out->control.nontemporal,
                          .envelope.tag = (int)out->control.epoch};
    memcpy(&header.envelope, &out->control.address, sizeof(uintptr_t));
    while (out->moved < send->bytes && !is_revoked(self, out)) {
        header.bytes = (uint32_t)smaller(header.nontemporal ? NONTEMPORAL_PIECE : INBOX_PAYLOAD_MAX,
                                         send->bytes - out->moved);
        if (!outbox_try(self, out->peer, &header, (const char *)send->buffer + out->moved))
            return false;
        out->moved += header.bytes;
    }
    return true;
}

static bool send_rts_with_data(const inmem *self, const outgoing *out)
{
    const ferry_transfer *const send = out->transfer;
    char payload[sizeof out->control + RTS_DATA_MAX];
    memcpy(payload, &out->control, sizeof out->control);
    copy_bytes(payload + sizeof out->control, send->buffer, send->bytes);
    cell_header header = {.kind = RTS,
                          .bytes = (uint32_t)(sizeof out->control + send->bytes),
                          .envelope = send->envelope};
    return outbox_try(self, out->peer, &header, payload);
}

static bool send_all(const inmem *self, outgoing *out)
{
    const ferry_transfer *const transfer = out->transfer;
    if (out->kind == FRAGMENT)
        return send_fragments(self, out);
    if (out->kind == EAGER && outbox_holds_back(self, transfer)) /* by now */
        out->kind = RTS;
    if (out->kind == RTS && transfer->bytes <= smaller(self->eager_limit, RTS_DATA_MAX) &&
        !outbox_holds_back(self, transfer))
        return send_rts_with_data(self, out);
    const bool eager = out->kind == EAGER;
    cell_header header = {.kind = (uint16_t)out->kind,
                          .bytes = (uint32_t)(eager ? transfer->bytes : sizeof out->control),
                          .envelope = transfer->envelope};
    return outbox_try(self, out->peer, &header, eager ? transfer->buffer : &out->control);
}

static void finish(const inmem *self, const outgoing *out)
{
    if (out->kind == EAGER || out->kind == FIN || (out->kind == FRAGMENT && !out->control.epoch))
        self->core->complete(&out->transfer->task, FERRY_OK);
}

void outbox_send(inmem *self, outgoing *out)
{
    peer_record *const queue = &self->peers[out->peer];
    if (!queue->first && send_all(self, out)) {
        finish(self, out);
        return;
    }
    out->next = NULL;
    out->queued = true;
    if (queue->first) {
        queue->last->next = out;
    } else {
        queue->first = out;
        queue->next_backed = self->backed_up;
        self->backed_up = queue;
        wake_to_arm(self);
    }
    queue->last = out;
}

static bool advance(const inmem *self, peer_record *queue)
{
    bool worked = false;
    for (outgoing *out = queue->first; out; out = queue->first) {
        const size_t before = out->moved;
        if (!send_all(self, out))
            return worked || out->moved != before;
        queue->first = out->next;
        out->queued = false;
        finish(self, out);
        worked = true;
    }
    return worked;
}

OUT_OF_LINE bool outbox_progress(inmem *self)
{
    bool worked = false;
    for (peer_record **link = &self->backed_up; *link;) {
        peer_record *const queue = *link;
        worked |= advance(self, queue);
        if (queue->first)
            link = &queue->next_backed;
        else
            *link = queue->next_backed;
    }
    return worked;
}

bool outbox_arm(const inmem *self)
{
    bool any_new = false;
    for (const peer_record *queue = self->backed_up; queue; queue = queue->next_backed)
        any_new |= ask_to_be_woken(self, queue->first->peer);
    return any_new;
}
