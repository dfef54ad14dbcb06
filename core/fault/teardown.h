/* Makes a world's failure safe to return. */
#ifndef FAULT_TEARDOWN_H
#define FAULT_TEARDOWN_H

#include "runtime/world.h"

/* Tells the peers of the failure, takes all buffers back from the plugins, and ends the requests
 * that they had. Only progress calls it. */
RARE void teardown_settle(world *w);

#endif
