/* The blocking collectives that the core makes for itself, in the order of the program's. */
#ifndef COMM_INTERNAL_H
#define COMM_INTERNAL_H

#include "runtime/comm.h"

/* The call is as plugin.h describes it, but for the size of an element. */
ferry_status internal_run(ferry_comm *comm, ferry_call call);
ferry_status internal_barrier(ferry_comm *comm);

/* Sets *other to some rank's value that differs from `mine`, or to `mine` if none does. On the host
 * it is an ordinary collective, so a rank that has called anything else is a mismatch as usual. */
ferry_status internal_compare(ferry_comm *comm, uint64_t mine, uint64_t *other);

/* Passes FERRY_OK on. The other ranks cannot know of an error in this one's part of `call`, so that
 * fails the world. It then returns only once no plugin holds a buffer. */
ferry_status fail_world_on_error(ferry_comm *comm, const char *call, ferry_status status);

#endif
