/* Who is still there: peers that have finalized or died, and the world's failure. */
#ifndef INMEM_PRESENCE_H
#define INMEM_PRESENCE_H

#include "hub.h"

/* How often a rank that waits makes sure that its peers are alive, in nanoseconds. */
#define ROLL_CALL_PERIOD INT64_C(100000000)

/* Collective: signs in, and finds the peers' processes. */
ferry_status presence_open(hub *self, ferry_view *view);

bool presence_is_alive(const hub *self, int peer);

/* Tells the core what has changed in the shared `news`. */
void presence_read_news(hub *self);
/* Looks for dead peers, if that is due. */
void presence_roll_call(hub *self);

/* Each halts the hub and fails the world. `peer` is the one concerned. */
void presence_lose(hub *self, int peer);
void presence_fail(hub *self, ferry_status status, int peer, const char *format, ...)
    FERRY_PRINTF(4);

void inmem_announce(ferry_instance *instance, ferry_failure *failure);

#endif
