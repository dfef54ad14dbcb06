/* UCP's context and worker: how they are configured, made and ended. */
#ifndef UCX_WORKER_H
#define UCX_WORKER_H

#include "transport.h"

/* Makes the context and the worker. After an error the caller ends whichever exists. */
ferry_status worker_open(transport *t);
/* Collective: gives every peer this worker's address. */
ferry_status worker_publish(transport *t, ferry_view *view);

/* Records that UCX could not do something that needs no peer, and returns the status for that. */
ferry_status worker_error(const transport *t, const char *doing, ucs_status_t status,
                          const chatter *heard);
/* Says what is short, and the cure. */
void worker_describe_shortage(const transport *t, const char *detail, ferry_failure *failure);

#endif
