/* Any number of the core's requests that are waited for together. It starts as zeros. */
#ifndef COMM_REQUEST_SET_H
#define COMM_REQUEST_SET_H

#include "runtime/request.h"

typedef struct {
    ferry_request **requests;
    size_t count, capacity;
} request_set;

/* Adds a request for the caller to start at once. Those that have ended make room for it. */
ferry_status request_set_add(request_set *self, ferry_comm *comm, ferry_request **added);
/* Waits for them all. An error in any is in the world's failure. */
void request_set_waitall(request_set *self);
/* None may be running. */
void request_set_free(request_set *self);

#endif
