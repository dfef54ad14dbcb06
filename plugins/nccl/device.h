/* Declares one rank's state of a communicator that NCCL serves, and the parts that work on it. */
#ifndef NCCL_DEVICE_H
#define NCCL_DEVICE_H

#include "abi.h"
#include "comparison.h"

#include "../cudasym/order.h"

enum { SETTING_TIMEOUT, SETTING_COUNT };

typedef enum {
    CALL_OPEN,    /* its slot is still at work */
    CALL_ON_HOST, /* it is staged, or moves nothing */
    CALL_CAPTURED,
    CALL_ENQUEUED
} call_state;

/* A collective or a group, until it has been compared and the stream has finished it. */
typedef struct watched_call {
    struct watched_call *next;
    call_state state;
    bool delivers; /* this rank gets a result */
    comparison agreement;
    CUevent started, ended;
} watched_call;

typedef struct {
    ferry_view *view;
    CUcontext context;
    call_order order;
    comparer comparer;
    ferry_group_entry *shares; /* room for a collective as messages: two for each rank */

    nccl_comm *comm;   /* NULL once it is ending */
    CUdeviceptr token; /* the byte that a captured barrier reduces */
    struct ending *ending;

    watched_call *oldest, *newest, *spare;
    size_t enqueued;      /* how many of those calls are CALL_ENQUEUED */
    int waiters;          /* threads that wait for the queue */
    int64_t stuck_since;  /* when the oldest call was first seen waiting for a peer, or 0 */
    int64_t broken_since; /* when NCCL first reported an error, or 0 */
} device;

static inline device *device_of(const ferry_view *view)
{
    return view->instance->state;
}

/* Whether a wait for other ranks that began at `start` has lasted too long. */
static inline bool device_is_overdue(const device *self, int64_t start)
{
    const int64_t timeout = core->timeout(self->view);
    const int64_t limit =
        timeout > 0 ? timeout : self->view->instance->settings[SETTING_TIMEOUT].number;
    return limit > 0 && core->now() - start > limit;
}

/* ---- The library: library.c ---- */

/* Set once, by library_load(), and the same for every world of the process. */
extern nccl_calls nccl;

/* Loads the driver and NCCL, or declines with the reason. */
ferry_status library_load(const ferry_services *services);
/* FERRY_OK, also for a call that is in progress, or an error that names the call. */
ferry_status library_check(nccl_result result, const char *call);
#define NCCL(call, ...) library_check(nccl.call(__VA_ARGS__), #call)

/* ---- NCCL's own communicator: communicator.c ---- */

/* Collective, and all ranks get the same outcome. */
ferry_status communicator_open(device *self);
/* NCCL_IN_PROGRESS until the last call has taken effect, and then NCCL_SUCCESS or an error. */
nccl_result communicator_state(nccl_comm *comm);
/* Starts to end it, unless that has begun. An abort also ends its kernels. */
void communicator_end(device *self, bool abort);
/* Whether there is no more to wait for. From then on the ending goes on alone. */
bool communicator_has_ended(device *self);

/* ---- The calls that are under way: watch.c ---- */

/* Starts to compare a collective, or with a NULL `call` a group, and queues it as CALL_OPEN. */
ferry_status watch_add(device *self, const ferry_call *call, const ferry_group_entry *entries,
                       size_t count, bool captured, watched_call **added);
/* Retires calls, and fails the world on a mismatch, a timeout or an error of NCCL's. */
bool watch_progress(ferry_instance *instance);
bool watch_is_capturing(const ferry_view *view);
/* These three block, and let other threads in. The first returns once NCCL has put its last call
 * into the stream, and takes another. `call` is for the error, as in watch_add(). */
ferry_status watch_await_launch(device *self, const ferry_call *call);
void watch_confirm(ferry_view *view);
/* Waits for all calls, and frees them. Returns false if the world has failed. */
bool watch_drain(device *self);

/* ---- The slots of collectives and groups: calls.c ---- */

ferry_status calls_start(ferry_call *call);
ferry_status calls_explain(const ferry_call *call, ferry_choice *choice);
ferry_status calls_enqueue_group(ferry_view *view, const ferry_group_entry *entries, size_t count);

#endif
