/* Endpoints, made on first use, and the trouble that UCX reports on them. */
#ifndef UCX_PEERS_H
#define UCX_PEERS_H

#include "transport.h"

/* Makes the endpoint, or returns false after peers_suspect(). */
bool peers_connect(transport *t, int peer);
/* Ends every connection at once, with whatever it still carries. */
void peers_disconnect(transport *t);
/* Whether UCX chose this transport, such as "tcp", for the messages of an endpoint. */
bool peers_over(ucp_ep_h endpoint, const char *name);

/* UCX has failed at something with `peer`, which may be FERRY_ANY_SOURCE. This fails the world, but
 * only after a while: the cause is usually elsewhere, and the watch about to name it. Whoever calls
 * it leaves its task pending. */
void peers_suspect(transport *t, int peer, ucs_status_t status, const char *detail);

#endif
