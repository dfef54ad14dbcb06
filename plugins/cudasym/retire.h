/* Frees what communicators hold on the GPU, at a time when that cannot hang.
 *
 * Freeing may wait for every kernel of the context. Where ranks are threads in one context, one of
 * those may be a peer's, waiting for a call that this rank has yet to make. There a freed
 * communicator keeps its memory until another is made, or the context's last is freed. */
#ifndef CUDASYM_RETIRE_H
#define CUDASYM_RETIRE_H

#include "device.h"

/* Adds a communicator to the process's list. */
void retire_enlist(device *self);
/* Of the context's living communicators; 0 if none has kernels. */
int retire_largest_crowd(CUcontext context);
/* Frees it, now or later. `shared` says that other ranks may be using its context. */
void retire(device *self, bool shared);
/* Frees those of a context that were left for later. */
void retire_sweep(CUcontext context);

#endif
