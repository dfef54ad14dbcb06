/* The contexts that keep communicators' messages apart. */
#ifndef COMM_CONTEXT_H
#define COMM_CONTEXT_H

#include "runtime/comm.h"

/* Half as many as there are contexts for, so that a free one has long been out of use. */
enum { COMMUNICATORS_MAX = 1 << 17 };

/* Sets this rank's entry of `contexts`. Each rank chooses the contexts that it receives on, so
 * ranks need not agree on one, and threads can split at once. */
ferry_status context_claim(ferry_comm *comm);
/* Does nothing if the communicator has no claim. */
void context_release(ferry_comm *comm);
/* Drops what has come, and what is yet to, for the freed communicator that had this context. */
void context_sweep(world *w, uint32_t context);

#endif
