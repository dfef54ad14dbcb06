/* Messages move by one of three protocols.
 *
 *   eager                EAGER ->
 *   rendezvous, direct   RTS ->   <- HELP (if it pays)   both copy   <- FIN
 *   rendezvous, staged   RTS ->   <- CTS   FRAGMENT -> FRAGMENT -> ...
 *
 * A sender that is not waiting for its send may go off to compute. So its CTS is revocable: if the
 * FRAGMENTs stop coming, the receiver copies the rest directly, and drops any that come late. Such
 * a send ends only with a FIN, since the receiver may read its buffer until then.
 *
 * A direct copy that the kernel refuses ends with CTS in place of FIN, and so is staged after all.
 * A synchronous send goes by rendezvous, and if it is short, its data follows in the RTS. A receive
 * that wants no data answers an RTS with FIN. */
#ifndef INMEM_MESSAGE_H
#define INMEM_MESSAGE_H

#include "single_copy.h"

/* The most data that an RTS carries. */
#define RTS_DATA_MAX (16 * KIB)

/* A cell's kind. */
typedef enum { EAGER, RTS, HELP, FIN, CTS, FRAGMENT } cell_kind;

/* The payload of RTS, HELP, FIN and CTS. A pointer means something only to the rank whose it is.
 */
typedef struct {
    ferry_transfer *send;
    uintptr_t address; /* of the buffer of whoever wrote this; in a CTS, of the receive itself */
    size_t length;     /* in a HELP, of what remains */
    uint32_t epoch;    /* of a revocable CTS, and else 0 */
    bool awaited;      /* of an RTS: its sender stays until the end */
    uint8_t advice[2]; /* of an RTS: a route_set or 0, for no pointer and for one */
    bool nontemporal;  /* of a HELP or a CTS: the sender is to write past the cache */
} rendezvous_header;

/* A transfer's place in the queue for a peer's inbox. */
struct outgoing {
    outgoing *next;
    ferry_transfer *transfer;
    cell_kind kind;
    int peer;
    bool queued;
    rendezvous_header control;
    size_t moved; /* the bytes of a message in FRAGMENTs so far, on either side */
};

/* What a transfer keeps in its room. */
typedef struct request_state {
    outgoing out;
    sample timing;
    /* Of a long receive, which is copied directly or has sent a revocable CTS. */
    struct request_state *next, **link;
    uintptr_t source;
    int copy; /* which of the mailbox's, or -1 if it copies alone */
    uint32_t chunks, chunks_read;
} request_state;

_Static_assert(sizeof(request_state) <= FERRY_ROOM_BYTES, "the state fits a task's room");

static inline request_state *state_of(const ferry_transfer *transfer)
{
    return transfer->task.room;
}

/* Never 0. Whoever has read a CTS sees its epoch here, or a later one. */
static inline uint32_t epoch_of(const mailbox *receiver)
{
    return atomic_load_explicit(&receiver->epoch, memory_order_relaxed);
}

/* ---- eager.c ---- */

ferry_status inmem_isend(ferry_transfer *send);
ferry_status inmem_irecv(ferry_transfer *receive);
bool inmem_cancel(ferry_transfer *receive);

/* Reads the inbox, which is not empty. */
void eager_progress(inmem *self);

/* ---- rendezvous.c ---- */

/* The receiver's side. The first takes an RTS that `receive` has matched. */
void rendezvous_answer(inmem *self, ferry_transfer *receive, const cell_header *header,
                       const rendezvous_header *rts);
void rendezvous_take_fragment(inmem *self, const cell_header *header, const void *payload);
bool rendezvous_progress(inmem *self);

/* The sender's side: for an RTS, and on a HELP, a CTS and a FIN. */
void rendezvous_advise(inmem *self, int peer, rendezvous_header *rts);
void rendezvous_help(inmem *self, const cell_header *header, const rendezvous_header *control);
void rendezvous_send_fragments(inmem *self, const rendezvous_header *cts);
void rendezvous_end_send(const inmem *self, ferry_transfer *send);

/* ---- outbox.c ---- */

/* Sends what `out` describes, now or later. If that is its transfer's last part (EAGER, FIN,
 * or the FRAGMENTs for a CTS that is not revocable) the transfer is then completed. */
void outbox_send(inmem *self, outgoing *out);

/* Completes the header, and sends one cell now, ahead of any that wait, or returns false. */
static INLINED bool outbox_put(const inmem *self, int peer, cell_header *header,
                               const void *payload)
{
    header->peer = self->instance->peer;
    if (UNLIKELY(!inbox_put(self->peers[peer].inbox, self->peers[peer].ring, header, payload)))
        return false;
    wake_peer(self, peer);
    return true;
}
/* The same, for a payload that may be long enough to be better written past the cache. */
bool outbox_try(const inmem *self, int peer, cell_header *header, const void *payload);

/* Sends what waits and now has room, and returns whether that was anything. */
bool outbox_progress(inmem *self);

/* Asks to be woken when there is room, and returns whether any such request is new. */
bool outbox_arm(const inmem *self);

/* A FRAGMENT has no envelope. It carries the address of its receive in that place, and the epoch of
 * its CTS as the tag. */
ferry_transfer *outbox_receive_of(const cell_header *piece);

/* Of the program's messages or its collectives, and not one of the core's notices. */
static inline bool is_limited(const ferry_envelope *envelope)
{
    return envelope->context % FERRY_TRAFFIC_KINDS < FERRY_UNLIMITED_KINDS;
}

/* A receiver that holds too much gets messages by rendezvous, which holds the sender back and
 * cannot deadlock as a closed inbox would. */
static inline bool outbox_holds_back(const inmem *self, const ferry_transfer *send)
{
    return atomic_load_explicit(&mailbox_of(self, send->peer)->over_limit, memory_order_relaxed) &&
           is_limited(&send->envelope);
}

#endif
