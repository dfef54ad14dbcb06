/* The lines of cells that wait for room, one for each peer so that a full inbox holds up no other.
 */
#include "outbox.h"

#include "stream.h"

_Static_assert(sizeof(ferry_envelope) >= sizeof(uintptr_t), "an envelope can hold an address");

ferry_transfer *outbox_receive_of(const label *piece)
{
    ferry_transfer *receive = NULL;
    memcpy(&receive, &piece->envelope, sizeof(uintptr_t));
    return receive;
}

static bool send_pieces(const hub *self, outgoing *out)
{
    const ferry_transfer *const send = out->transfer;
    label about = {.kind = PIECE, .streamed = out->said.streamed};
    memcpy(&about.envelope, &out->said.address, sizeof(uintptr_t));
    while (out->moved < send->bytes) {
        about.bytes = (uint32_t)smaller(about.streamed ? STREAMED_PIECE : INBOX_PAYLOAD_MAX,
                                        send->bytes - out->moved);
        if (!outbox_try(self, out->peer, about, (const char *)send->buffer + out->moved))
            return false;
        out->moved += about.bytes;
    }
    return true;
}

static bool send_all(const hub *self, outgoing *out)
{
    const ferry_transfer *const transfer = out->transfer;
    if (out->kind == PIECE)
        return send_pieces(self, out);
    if (out->kind == EAGER && outbox_holds_back(self, transfer)) /* by now */
        out->kind = OFFER;
    const bool eager = out->kind == EAGER;
    const label about = {.kind = (uint16_t)out->kind,
                         .bytes = (uint32_t)(eager ? transfer->bytes : sizeof out->said),
                         .envelope = transfer->envelope};
    return outbox_try(self, out->peer, about, eager ? transfer->buffer : &out->said);
}

static void finish(const hub *self, const outgoing *out)
{
    if (out->kind == EAGER || out->kind == PIECE || out->kind == DONE)
        self->core->complete(&out->transfer->task, FERRY_OK);
}

void outbox_send(hub *self, outgoing *out)
{
    peer_record *const line = &self->peers[out->peer];
    if (!line->first && send_all(self, out)) {
        finish(self, out);
        return;
    }
    out->next = NULL;
    if (line->first) {
        line->last->next = out;
    } else {
        line->first = out;
        line->next_backed = self->backed_up;
        self->backed_up = line;
    }
    line->last = out;
}

static bool advance(const hub *self, peer_record *line)
{
    bool worked = false;
    for (outgoing *out = line->first; out; out = line->first) {
        const size_t before = out->moved;
        if (!send_all(self, out))
            return worked || out->moved != before;
        line->first = out->next;
        finish(self, out);
        worked = true;
    }
    return worked;
}

bool outbox_progress(hub *self)
{
    bool worked = false;
    for (peer_record **link = &self->backed_up; *link;) {
        peer_record *const line = *link;
        worked |= advance(self, line);
        if (line->first)
            link = &line->next_backed;
        else
            *link = line->next_backed;
    }
    return worked;
}

bool outbox_arm(const hub *self)
{
    bool any_new = false;
    for (const peer_record *line = self->backed_up; line; line = line->next_backed)
        any_new |= !atomic_exchange(&mailbox_of(self, line->first->peer)->starving, true);
    return any_new;
}
