/* What the kernels need: code, control memory, an alarm and a model. */
#ifndef CUDASYM_DIRECT_H
#define CUDASYM_DIRECT_H

#include "device.h"

/* Collective. Sets view->direct, or leaves the communicator to go through the host. It fails if the
 * settings insist on what is not to be had. */
ferry_status direct_open(device *self);
void direct_close(device *self);

#endif
