/* A communicator has one multicast group, since a host has only about 128. It is as large as a
 * GPU's memory, and the control memory and each window are bound at offsets of their own.
 *
 * A GPU's membership is permanent, so a peer's store would fault where this rank has unbound.
 * Memory is therefore unbound only once no rank's kernel can use it. */
#ifndef CUDASYM_MULTICAST_H
#define CUDASYM_MULTICAST_H

#include "symmetric.h"

typedef struct multicast_group multicast_group;

/* The unit of the symmetric memory that can be bound. */
size_t multicast_granularity(const topology *all);

/* Both are collective, with the same outcome on all ranks, and set memory->multicast. After an
 * error all is as it was. */
ferry_status multicast_open(multicast_group **group, const topology *all, symmetric *memory);
ferry_status multicast_bind(multicast_group *group, const topology *all, symmetric *memory);

/* These are local, and ignore NULL. */

/* Every rank calls it, once all ranks' kernels are done with the memory. */
void multicast_unbind(multicast_group *group, const symmetric *memory);
/* This rank's kernels have ended, and it will launch no more. */
void multicast_leave(multicast_group *group);
/* Leaves. What is still bound is kept until all ranks have left or died; if that takes more than a
 * moment, it is freed when the process next opens or closes a group. */
void multicast_close(multicast_group **group);

#endif
