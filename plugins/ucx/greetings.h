/* Hello and goodbye between the ranks that talk to each other. */
#ifndef UCX_GREETINGS_H
#define UCX_GREETINGS_H

#include "transport.h"

void greetings_listen(transport *t);
void greetings_stop(transport *t);
/* Call it when `greeted` is set, but not from a callback of UCX. */
void greetings_read(transport *t);

void greetings_meet(transport *t, int peer);

/* NULL if it cannot be made. The world is then about to fail, so leave the task pending. */
static inline ucp_ep_h endpoint_to(transport *t, int peer)
{
    if (!t->peers[peer].endpoint)
        greetings_meet(t, peer);
    return t->peers[peer].endpoint;
}

/* Sees to it that the core hears when nobody is left to send what this receive or probe wants. */
void greetings_expect(transport *t, const ferry_transfer *receive);
/* This rank has finalized. Again does no harm. */
void greetings_leave(transport *t);

#endif
