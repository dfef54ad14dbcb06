/* Tells a rank's neighbors that it has died, although a child still holds its connections.
 *
 * A child that is made behind libc's back, by clone() or _Fork(), gets every descriptor. So the
 * lifeline is a listening socket that has none: only a mapping keeps it open, and no child inherits
 * that. Neighbors connect and are never accepted. When the rank's memory ends, the kernel resets
 * them all. */
#ifndef UCX_LIFELINE_H
#define UCX_LIFELINE_H

#include "routes.h"

/* Well above the number of neighbors. What a stranger sends is never read, so few may get in. */
enum { LIFELINE_GRASPS_MAX = 128 };

typedef struct {
    void *mapping; /* or NULL */
    int listener;  /* where sockets cannot be mapped; or -1 */
} lifeline;

#define NO_LIFELINE ((lifeline){.listener = -1})

/* Takes over an unshared listener. */
lifeline lifeline_hold(int listener);
/* Again does no harm. */
void lifeline_drop(lifeline *own);

/* Connects to another rank's, and does not wait. Returns an unshared socket, or -1 with errno set.
 */
int lifeline_grasp(const struct in6_addr *host, uint16_t port);
/* Once that socket is readable: whether the rank let go. Any other trouble is the network's, even a
 * refusal, which may be a firewall's. */
bool lifeline_was_dropped(int socket);

#endif
