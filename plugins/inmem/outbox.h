/* Puts cells into peers' inboxes, and keeps in line those for which there is no room yet. */
#ifndef INMEM_OUTBOX_H
#define INMEM_OUTBOX_H

#include "protocol.h"

/* Sends what `out` describes, now or later. If that is its transfer's last part (EAGER, the PIECEs
 * or DONE) the transfer is then completed. */
void outbox_send(hub *self, outgoing *out);

/* Sends one cell now, ahead of any line, or returns false. */
static inline bool outbox_try(const hub *self, int peer, label about, const void *payload)
{
    about.peer = self->instance->peer;
    if (!inbox_put(&mailbox_of(self, peer)->inbox, &about, payload))
        return false;
    hub_wake(self, peer);
    return true;
}

/* Sends what waits and now has room, and returns whether that was anything. */
bool outbox_progress(hub *self);

/* Asks to be woken when there is room, and returns whether any such request is new. */
bool outbox_arm(const hub *self);

/* A PIECE has no envelope, and carries the address of its receive in that place. */
ferry_transfer *outbox_receive_of(const label *piece);

/* A receiver that holds too much gets messages as offers, which hold the sender back and cannot
 * deadlock as a closed inbox would. */
static inline bool outbox_holds_back(const hub *self, const ferry_transfer *send)
{
    return send->envelope.context % FERRY_TRAFFIC_KINDS < FERRY_UNLIMITED_KINDS &&
           atomic_load_explicit(&mailbox_of(self, send->peer)->crowded, memory_order_relaxed);
}

#endif
