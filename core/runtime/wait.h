/* Waiting for requests: spin, then yield, then sleep. */
#ifndef RUNTIME_WAIT_H
#define RUNTIME_WAIT_H

#include "runtime/progress.h"
#include "runtime/request.h"

/* Waits until one of the requests has ended, and returns its index. Some may be NULL, not all. A
 * failure of the world, a timeout too, ends them all. The lock is released while it sleeps. */
size_t wait_any(world *w, size_t n, ferry_request *const *requests);
/* The same for requests of the program's, whose wait shows in a trace. */
size_t wait_for_any(world *w, size_t n, ferry_request *const *requests);

/* Waits for so long at most, and returns whether the request has ended. */
bool wait_briefly(ferry_request *request, int64_t nanoseconds);

/* Waits for one request, and returns its status with the error's text set. */
ferry_status wait_for(ferry_request *request);
/* The same, but only moves work along once: FERRY_AGAIN if it still runs. */
ferry_status wait_poll(ferry_request *request);

/* Requests that are looked at together share one, so that work is moved along once for all. */
typedef enum { NOT_POLLED, POLLED_IN_VAIN, POLLED_WITH_WORK } poll_state;

/* As wait_poll(), but a receive never gives up on its sender. Returns whether it has ended. */
bool wait_look_out(ferry_request *request, poll_state *polled);
/* As that, but nothing times out, and only a collective gives up. */
bool wait_peek(ferry_request *request, poll_state *polled);

#endif
