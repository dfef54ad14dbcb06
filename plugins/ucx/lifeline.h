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

/* A connection to another rank's. */
typedef struct {
    int socket; /* or -1 */
    bool was_reset;
} grasp;

#define NO_GRASP ((grasp){.socket = -1})

/* Does not wait. Returns NO_GRASP with errno set if it fails. */
grasp lifeline_grasp(const struct in6_addr *host, uint16_t port);
/* Again does no harm. */
void lifeline_let_go(grasp *held);
/* Whenever the socket is readable. This lets go of it, unless there is more to learn. */
bool lifeline_was_dropped(grasp *held);

#endif
