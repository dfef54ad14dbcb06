/* Any number of the core's requests that are waited for together. It starts as zeros. */
#ifndef COMM_REQUEST_SET_H
#define COMM_REQUEST_SET_H

#include "runtime/request.h"

typedef struct {
    ferry_request **requests;
    size_t count, capacity;
} flight;

/* Adds a request for the caller to start at once. Those that have ended make room for it. */
ferry_status flight_add(flight *self, ferry_comm *comm, ferry_request **added);
/* Waits for them all. An error in any is in the world's failure. */
void flight_land(flight *self);
/* None may be running. */
void flight_free(flight *self);

#endif
