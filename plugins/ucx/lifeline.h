/* Tells a rank's neighbors that it has died, although a child still holds its connections.
 *
 * A child that is made behind libc's back, by clone() or _Fork(), gets every descriptor. So the
 * lifeline is a listening socket that has none: only a mapping keeps it open, and no child inherits
 * that. Neighbors connect and are never accepted. When the rank's memory ends, the kernel resets
 * them all. */
#ifndef UCX_LIFELINE_H
#define UCX_LIFELINE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    void *mapping; /* or NULL */
    int listener;  /* where sockets cannot be mapped; or -1 */
} lifeline;

#define NO_LIFELINE ((lifeline){.listener = -1})

/* Takes over an unshared listener. */
lifeline lifeline_hold(int listener);
/* Again does no harm. */
void lifeline_drop(lifeline *own);

/* Connects to the lifeline of the rank at the other end of `link`, and does not wait. Returns an
 * unshared socket, or -1 with errno set. */
int lifeline_grasp(int link, uint16_t port);
/* Once that socket is readable: whether the rank let go. Any other trouble is the network's, even a
 * refusal: the link may have come through a proxy. */
bool lifeline_was_dropped(int socket);

#endif
