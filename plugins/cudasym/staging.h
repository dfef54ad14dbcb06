/* Calls that go through the host wait in a queue. Each has the stream copy its input out, runs on
 * the host communicator, and copies its output back. Starting one waits for nothing. */
#ifndef CUDASYM_STAGING_H
#define CUDASYM_STAGING_H

#include "device.h"

typedef struct staged {
    ferry_task *task;
    staged_buffer in, out;
    bool out_is_lent; /* its host memory is the caller's; the queue allocates all else */
    /* Starts the host's part, in call order, once the input is there. NULL if there is none. */
    ferry_status (*start)(struct staged *call, ferry_comm *host);
    /* A receive is posted at once instead, so that probes and later receives see it. */
    ferry_transfer *receive;
    bool ends_a_kernel; /* it is a paced call: see pacing.c */
    ferry_op op;        /* the call's own reference to a user operation, or 0 */

    /* The queue's. */
    struct staged *next;
    CUevent ready; /* NULL once the stream has got here */
    ferry_request *request;
    bool delivering; /* the host's part has ended */
} staged;

/* Queues a copy of `call` and returns FERRY_AGAIN. `what` names it in errors. It takes over `op`,
 * whatever it returns. */
ferry_status staging_submit(device *self, const staged *call, const char *what);

bool staging_progress(device *self);
/* Whether a call is waiting for the stream, which wakes nobody. */
bool staging_awaits_stream(const device *self);
bool staging_cancel(device *self, const ferry_transfer *receive);
/* Blocks until every queued call has started, so that a call on the host can follow in order. */
ferry_status staging_settle(device *self);
/* Blocks until the kernel of every paced call has ended. */
ferry_status staging_await_kernels(device *self);
void staging_drop_all(device *self);

/* ---- The slots of the calls that no kernel serves: staged_calls.c ---- */

ferry_status staged_collective(ferry_call *call);
ferry_status staged_send(ferry_transfer *send);
ferry_status staged_receive(ferry_transfer *receive);
bool staged_probe(ferry_transfer *probe);
bool staged_cancel(ferry_transfer *receive);
ferry_status staged_download(ferry_access *copy);
ferry_status staged_upload(ferry_access *copy);

#endif
