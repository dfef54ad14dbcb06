/* Flow control: it bounds a rank's unexpected messages, on a transport that does not itself.
 *
 * The core cannot see a transport's unexpected queue, so it keeps accounts. A sender reports the
 * bytes of the sends that have ended, a unit or more at a time. A receiver adds up the reports and
 * takes off what it has received, which leaves what it holds, give or take a unit for each sender.
 * Above `early_limit` it tells whoever reports that it is crowded, and their sends are synchronous
 * until it tells them that it has room again. */
#ifndef RUNTIME_FLOW_H
#define RUNTIME_FLOW_H

#include "runtime/world.h"

/* What it is taken to cost to hold a message, besides its bytes. */
enum { FLOW_MESSAGE_BYTES = 128 };

typedef struct {
    size_t unreported; /* of this rank's sends to it */
    bool crowded;      /* it has said so to this rank */
    bool held_back;    /* this rank has said so to it */
} flow_peer;

/* An instance's accounts. */
typedef struct flow {
    world *world;
    size_t unit;
    int64_t held, room_again; /* the second is where those held back are let go */
    int held_back_count;
    flow_peer peers[];
} flow;

/* These two run inside plugins, so they leave the notices to flow_progress(). */
static inline void flow_count_send(flow *self, int peer, size_t bytes)
{
    self->peers[peer].unreported += bytes + FLOW_MESSAGE_BYTES;
    self->world->flow_due |= self->peers[peer].unreported >= self->unit;
}

static inline void flow_count_receive(flow *self, size_t bytes)
{
    self->held -= (int64_t)(bytes + FLOW_MESSAGE_BYTES);
    self->world->flow_due |= self->held_back_count > 0 && self->held <= self->room_again;
}

/* NULL, with the error set, if there is no memory. It is freed with free(). */
flow *flow_create(world *w, int peer_count);

/* Sends the notices that are due. */
void flow_progress(world *w);

struct instance;
/* A peer has reported so many KiB. */
void flow_hear_report(struct instance *self, int peer, int kibibytes);

#endif
