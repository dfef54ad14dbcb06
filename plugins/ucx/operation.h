/* An operation ties one of UCX's requests to the task that it serves. */
#ifndef UCX_OPERATION_H
#define UCX_OPERATION_H

#include "memory.h"

/* UCX copies less than this and never pins it. */
enum { PINNED_BYTES_MIN = 1024 };

typedef struct operation {
    transport *transport;
    ferry_task *task;
    int peer;            /* or FERRY_ANY_SOURCE */
    ucs_status_t status; /* UCS_INPROGRESS until UCX has called back */
    void *request;       /* UCX's, while this is in the transport's list; else NULL */
    void *abandoned;     /* where the request goes once the world has failed */
    int *tally;          /* counts it from its start until it has succeeded; or NULL */
    pin *pin;
    int *unfinished; /* where a task has several operations, their count; else NULL */
    struct operation *next, **from_previous;
} operation;

_Static_assert(sizeof(operation) <= FERRY_ROOM_BYTES, "an operation lives in its task's room");

/* UCX's callback for all but receives, whose own ends by calling this. */
void operation_ended(void *request, ucs_status_t status, void *argument);

/* Prepares `made`, and the parameters of the UCP call that starts it. */
static inline void operation_prepare(operation *made, ferry_task *task, int peer,
                                     ucp_request_param_t *parameters)
{
    made->transport = transport_of(task->view);
    show_life(made->transport);
    made->task = task;
    made->peer = peer;
    made->status = UCS_INPROGRESS;
    made->request = NULL;
    made->tally = NULL;
    made->pin = NULL;
    made->unfinished = NULL;
    /* UCX reads no field that the mask leaves out, and clearing them all takes time. */
    parameters->op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    parameters->cb.send = operation_ended;
    parameters->user_data = made;
}

/* Tells UCX if the buffer is registered. */
static inline void operation_use(operation *made, const void *buffer, size_t bytes,
                                 ucp_request_param_t *parameters)
{
    if (bytes < PINNED_BYTES_MIN)
        return;
    made->pin = memory_find(made->transport, buffer, bytes);
    if (made->pin) {
        parameters->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
        parameters->memh = made->pin->handle;
    }
}

/* Takes what the UCP call returned, and gives FERRY_OK or FERRY_AGAIN. An operation that fails
 * leaves its task pending, and fails the world through peers_suspect(). */
ferry_status operation_started(operation *started, ucs_status_ptr_t result);
/* Forgets a pending receive and returns true, unless a message has matched it. */
bool operation_cancel(operation *pending);
/* Forgets them all. UCX may use their buffers until the worker is gone; then call the second. */
void operation_abandon_all(transport *t);
void operation_unpin_abandoned(transport *t);

#endif
