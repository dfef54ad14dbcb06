/* Requests: the one record of every piece of work, from its start to its end. */
#ifndef RUNTIME_REQUEST_H
#define RUNTIME_REQUEST_H

#include "runtime/comm.h"
#include "runtime/flow.h"
#include "runtime/match.h"
#include "trace/trace.h"

#include <stdalign.h>
#include <string.h>

typedef enum {
    REQUEST_SEND,
    REQUEST_RECEIVE,
    REQUEST_PROBE,
    REQUEST_CALL,
    REQUEST_ACCESS,
    REQUEST_COMPOUND,
    REQUEST_CLOSING /* the last comparison of a communicator's calls */
} request_kind;

/* What the program's tests and brief waits have spent on a request. Nobody clears it: it counts
 * only while its `number` is the request's. */
typedef struct {
    uint64_t number;
    int64_t last_test, total;
    int64_t idle_since, next_round; /* as the last wait_briefly() left them */
} poll_time;

typedef struct {
    ferry_task task;
    size_t steps; /* whose `then` has yet to return */
    bool closed;
    bool only_receives, has_collective; /* among its steps so far */
} compound_state;

struct ferry_request {
    union {              /* first, so that a task leads to its request */
        ferry_task task; /* its view is NULL where the core does the work */
        ferry_transfer transfer;
        ferry_call call;
        ferry_access access;
        compound_state compound;
    };
    ferry_comm *comm;
    request_kind kind;
    ferry_status status; /* FERRY_AGAIN while it runs */
    bool awaited;        /* its caller starts it and at once waits */
    bool unwanted;       /* a send that the program would have withdrawn */
    uint64_t number; /* in the world's flight recorder while it runs, or 0 if it is not recorded */

    /* For the core's own requests; set them before the start. If the start returned FERRY_AGAIN,
     * `then` is called once after the end, failed or not, from progress and outside any plugin. It
     * may start, reuse and destroy requests. */
    void (*then)(ferry_request *request);
    ferry_request *parent; /* what this is a step of, so that a timeout can say who is awaited */

    /* For a step of a compound. `owner` is that, or NULL if it is detached. */
    bool is_step;
    ferry_request *owner;
    ferry_step_ended callback;
    void *callback_context;

    list link;                     /* in the world's pending or ready list */
    ferry_request *next_spare;     /* in the world's pool */
    posted_receive posted, shadow; /* the matching queues' */
    flow *flow;                    /* where a transfer's end is counted, or NULL */
    uint64_t earlier_calls;        /* of a call: its communicator's `calls` before it */
    int64_t overtaken_at; /* of a step: when a rank that it awaits was first seen to be past it */
    void *payload;        /* of a notice; NULL in the pool */
    struct persistent_schedule *persistent; /* the collectives', for a plan */
    size_t *arrays; /* counts and offsets that the entry point made, or NULL */
    poll_time polled;
    ferry_attachment attachment; /* once the program has the request */
    alignas(max_align_t) unsigned char room[FERRY_ROOM_BYTES];
};

static inline ferry_request *request_of(ferry_task *task)
{
    return (ferry_request *)task;
}

static inline bool request_is_transfer(const ferry_request *request)
{
    return request->kind <= REQUEST_PROBE;
}

/* What a request is a step of, through all levels; or else itself. */
static inline const ferry_request *request_whole(const ferry_request *request)
{
    while (request->parent)
        request = request->parent;
    return request;
}

/* Whether a request is `whole`, a step of it at any level, or in that way part of a compound. */
static inline bool request_is_part_of(const ferry_request *request, const ferry_request *whole)
{
    request = request_whole(request);
    return request == whole || (request->is_step && request->owner == whole);
}

/* Of a transfer. */
static inline traffic request_traffic(const ferry_request *request)
{
    return (traffic)(request->transfer.envelope.context % FERRY_TRAFFIC_KINDS);
}

/* Prepares a request in the caller's memory. The caller keeps the communicator alive. */
static inline void request_init(ferry_request *request, ferry_comm *comm)
{
    request->comm = comm;
    request->status = FERRY_OK;
    request->number = 0;
    request->then = NULL;
    request->parent = NULL;
    request->persistent = NULL;
    request->arrays = NULL;
    request->awaited = request->unwanted = request->is_step = false;
    list_init(&request->link);
}

/* A prepared request from the world's pool, which keeps the communicator alive; or NULL, with the
 * error set. Destroy it once it has ended. An ended request may also be started again. */
ferry_request *request_create(ferry_comm *comm);
void request_destroy(ferry_request *request);

/* Makes sure of request->arrays: four with an entry a rank, not cleared. The communicator keeps one
 * such block between calls. Destroying a request gives its own back. */
ferry_status request_take_arrays(ferry_request *request);
void request_give_arrays_back(ferry_request *request);

/* These two put a request, unless it is hidden or a step of another, in the recorder and trace. */
static INLINED void request_record_start(ferry_request *request)
{
    const ferry_comm *const comm = request->comm;
    world *const w = comm->world;
    if (UNLIKELY(request->parent || comm->hidden))
        return;
    const bool is_call = request->kind == REQUEST_CALL;
    recorded_call *const entry = recorder_add(&w->recorder, comm, (uint8_t)request->kind);
    request->number = w->recorder.count;
    if (is_call) {
        entry->sequence = request->call.sequence;
        entry->collective = (uint8_t)request->call.collective;
        entry->form = (uint8_t)request->call.form;
        entry->count = request->call.count;
        entry->type = request->call.type;
        entry->op = request->call.op;
        entry->rank = request->call.root;
        if (UNLIKELY(request->call.function))
            memcpy(entry->op_name, request->call.op_name, sizeof entry->op_name);
    } else {
        entry->count = request->transfer.bytes;
        entry->rank = request->transfer.rank;
        entry->tag = request->transfer.envelope.tag;
    }
    if (UNLIKELY(w->trace))
        trace_begin(request);
}

static INLINED void request_record_end(ferry_request *request, bool cancelled)
{
    if (UNLIKELY(!request->number))
        return;
    world *const w = request->comm->world;
    recorder_end(&w->recorder, request->number,
                 cancelled ? RECORDER_CANCELLED : (uint8_t)request->status);
    if (UNLIKELY(w->trace))
        trace_end(request, cancelled);
    request->number = 0;
}

/* Whoever starts work brackets it with these two. `by` is the plugin that is asked, or NULL for the
 * core. A call is described by then. `answer` is what a slot returns, but never FERRY_DECLINED. The
 * result is FERRY_AGAIN if the request is now pending, or else how it ended. */
static INLINED void request_begin(ferry_request *request, request_kind kind, binding *by)
{
    request->kind = kind;
    request->status = FERRY_AGAIN;
    request->flow = NULL;
    request->shadow.waits = false;
    request->task = (ferry_task){.view = by ? &by->view : NULL, .room = request->room};
    if (kind == REQUEST_CALL)
        request_record_start(request);
}
ferry_status request_started(ferry_request *request, ferry_status answer);

/* Gives a receive or probe from any rank to one of its communicator's two transports. */
static inline void request_move(ferry_request *request, binding *to)
{
    request->task.view = &to->view;
    request->flow = request_traffic(request) < (traffic)FERRY_UNLIMITED_KINDS ? to->flow : NULL;
}

/* Ends a request that has begun. An error other than a truncated message fails the world, with
 * ferry_last_error() as the cause.
 *
 * When a world fails, the runtime ends every pending request that a plugin has. One that the core
 * runs is ended by its owner, once the `then` of all its steps has been called. */
void request_complete(ferry_request *request, ferry_status status);

/* The status of a request that has ended, with the error's text set. */
ferry_status request_outcome(const ferry_request *request);

/* Whether any is pending, apart from notices, closings, compounds and the receives of micro
 * messages. */
bool request_any_running(const world *w);

/* Takes back the memory of all pooled requests. */
void request_pool_free(world *w);

#endif
