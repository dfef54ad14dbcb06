/* Tells the peers that this rank has finalized or that the world has failed: through a plugin's
 * announce(), or else as messages. */
#ifndef FAULT_NOTICE_H
#define FAULT_NOTICE_H

#include "runtime/instance.h"

/* Starts to listen for the peers' notices, if the instance needs that. Its home is whole. */
ferry_status notice_listen(instance *self);

/* For a rank that is idle: takes in a goodbye that no receive listens for, and returns
 * whether there was one. */
bool notice_look(world *w);

/* Says goodbye, and waits until all that this rank has sent is on its way. */
void notice_goodbye(world *w);
/* Tells of the world's failure. It waits for no peer. */
void notice_failure(world *w);

#endif
