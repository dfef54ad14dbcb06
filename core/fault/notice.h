/* Hears the peers' notices, and tells them that this rank has finalized or that the world has
 * failed: through a plugin's announce(), or else as notices. */
#ifndef FAULT_NOTICE_H
#define FAULT_NOTICE_H

#include "runtime/instance.h"

/* Starts to listen, and sets up flow control, if the instance needs those. Its home is whole. */
ferry_status notice_listen(instance *self);

/* A goodbye has two steps. Between them, the caller waits while this rank is sending. */
void notice_begin_goodbye(world *w);
bool notice_is_sending(const world *w);
void notice_end_goodbye(world *w);

/* Tells of the world's failure. It waits for no peer. */
void notice_failure(world *w);

#endif
