/* Endpoints, made on first use, and what becomes of the peers behind them. */
#ifndef UCX_PEERS_H
#define UCX_PEERS_H

#include "transport.h"

/* After an error, and in the end, peers_free() cleans up. */
ferry_status peers_open(transport *t);
/* Ends every connection at once, with whatever it still carries. */
void peers_disconnect(transport *t);
void peers_free(transport *t);

ucp_ep_h peers_connect(transport *t, int peer);

/* NULL if it cannot be made. The world is then about to fail, so leave the task pending. */
static inline ucp_ep_h peers_endpoint(transport *t, int peer)
{
    return t->endpoints[peer] ? t->endpoints[peer] : peers_connect(t, peer);
}

/* Sees to it that the core hears when nobody is left to send what this receive or probe wants. */
void peers_expect(transport *t, const ferry_transfer *receive);
/* UCX has failed at something with `peer`, which may be FERRY_ANY_SOURCE. This fails the world, but
 * only after a while: the cause is usually elsewhere, and the watch about to name it. */
void peers_suspect(transport *t, int peer, ucs_status_t status, const char *detail);
/* This rank has finalized. */
void peers_leave(transport *t);

/* Does the chores that are due, and returns whether there were any. Not from a callback of UCX. */
bool peers_attend(transport *t);
/* When the next is due, or INT64_MAX. */
int64_t peers_next_chore(const transport *t);

#endif
