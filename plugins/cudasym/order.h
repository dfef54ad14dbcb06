/* Keeps a communicator's calls in order when its stream changes, in and out of graph capture. Two
 * of its kernels must never run at once: they share their counters. */
#ifndef CUDASYM_ORDER_H
#define CUDASYM_ORDER_H

#include "driver.h"

/* Work that runs and work that is captured have an event each, since neither may wait for the
 * other's. Each is recorded after every call, because by the time it is needed the program may have
 * destroyed that stream. */
typedef struct {
    CUevent done, captured;
    CUstream done_stream, captured_stream; /* these are in order behind their events */
    cuuint64_t capture;                    /* the one that `captured` belongs to */
    bool has_run, has_captured;
} call_order;

/* Where one call goes. */
typedef struct {
    CUstream stream;
    bool capturing;
    cuuint64_t capture;
} call_turn;

ferry_status order_open(call_order *order);
void order_close(call_order *order);

/* Around a call's work. With `what`, a call that cannot be captured is refused by that name. */
ferry_status order_begin(call_order *order, CUstream stream, const char *what, call_turn *turn);
ferry_status order_end(call_order *order, const call_turn *turn);

ferry_status order_change_stream(call_order *order, CUstream from, CUstream to);

#endif
