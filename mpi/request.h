/* Requests. An MPI_Request is Ferry's own and an MPI_Status is a ferry_message, so arrays of both
 * are passed on as they are. What MPI needs besides lies in the request's attachment. */
#ifndef COMPAT_REQUEST_H
#define COMPAT_REQUEST_H

#include "communicator.h"
#include "op.h"

#include <string.h>

/* What a reduction holds until it ends. */
typedef struct {
    op_binding *binding;
    /* A reduce_scatter in place leaves its result at `offset`, and MPI wants it at the start. */
    char *buffer;
    size_t offset, bytes;
} request_resources;

typedef enum { REQUEST_SEND, REQUEST_RECEIVE, REQUEST_COLLECTIVE } request_kind;

typedef struct __attribute__((may_alias)) {
    request_kind kind;
    MPI_Comm comm;
    MPI_Errhandler handler; /* for when `comm` has been freed */
    union {
        struct {
            size_t capacity; /* of a message's buffer */
            MPI_Request next_freed;
        };
        request_resources held;
    };
} request_notes;

INLINE request_notes *notes_of(MPI_Request request)
{
    return (request_notes *)ferry_request_attachment(request)->room;
}

/* As the standard says, a call with one status leaves its MPI_ERROR alone. */
INLINE void status_fill(MPI_Status *status, const ferry_message *got, size_t capacity)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status->MPI_SOURCE = got->source;
    status->MPI_TAG = got->tag;
    status->ferry_bytes = got->bytes < capacity ? got->bytes : capacity;
}

INLINE void resources_release(const request_resources *held, bool succeeded)
{
    if (held->bytes > 0 && succeeded)
        memmove(held->buffer, held->buffer + held->offset, held->bytes);
    if (held->binding)
        op_release(held->binding);
}

/* The attachment's functions. The second ends the job if the error is fatal, so that a wait for
 * many requests need not outlast the rest. Otherwise it turns got->status into a class. */
void request_release_resources(ferry_attachment *attachment, ferry_message *got);
void request_raise_failure(ferry_attachment *attachment, ferry_message *got);

/* Makes a request that has just started the layer's. `held` is NULL for a message. */
INLINE request_notes *request_adopt(MPI_Request request, request_kind kind, MPI_Comm handle,
                                    const communicator *comm, const request_resources *held)
{
    ferry_attachment *const attachment = ferry_request_attachment(request);
    request_notes *const notes = (request_notes *)attachment->room;
    attachment->on_failure = request_raise_failure;
    notes->kind = kind;
    notes->comm = handle;
    notes->handler = comm->handler;
    if (held) {
        notes->held = *held;
        if (held->binding || held->bytes > 0)
            attachment->on_success = request_release_resources;
    }
    return notes;
}

/* Refuses a null request, and a collective's. */
int request_check_message(const MPI_Request *request);

/* Begins each call that may end requests, so that their errors can name it. */
void requests_attend(const char *call);
/* After Ferry has failed such a call: its error, which is MPI_ERR_IN_STATUS if a request has failed
 * and the call gives many statuses. */
__attribute__((cold)) int requests_failure(ferry_status status, bool many_statuses);

#endif
