/* Peers that have gone, and the waits that they leave without hope. */
#ifndef FAULT_DEPARTURE_H
#define FAULT_DEPARTURE_H

#include "base/clock.h"
#include "runtime/request.h"

/* A goodbye can overtake the last of a transfer, such as its acknowledgement. So a wait is given up
 * only once nothing has moved for this long. */
#define DEPARTURE_GRACE (200 * MILLISECOND)

/* The services left() and lost() of plugin.h. */
void departure_left(ferry_instance *face, int peer);
void departure_lost(ferry_instance *face, int peer, const char *reason);

/* Fails the world for a lost peer, now that a goodbye ahead of the loss would have been heard. */
void departure_confirm_losses(world *w);

/* Whether none but this rank itself can still match a transfer. */
bool departure_leaves_to_self(const ferry_request *request);

/* Whether a closing waits for a rank that is still there. */
bool departure_lets_closings_end(const world *w);

/* Fails the world if ranks that have finalized are needed by all of these requests (some may be
 * NULL), or by any collective. */
void departure_check(world *w, size_t n, ferry_request *const *requests);

#endif
