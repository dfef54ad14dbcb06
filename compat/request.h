/* Requests. Ferry frees a request when it ends, but MPI lets a program look at one that has ended
 * and keep it, so the layer's request remembers the outcome. */
#ifndef COMPAT_REQUEST_H
#define COMPAT_REQUEST_H

#include "communicator.h"
#include "op.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* What a collective holds until it ends. */
typedef struct {
    size_t *shares; /* counts and offsets, as Ferry takes them */
    op_binding *binding;
    /* A reduce_scatter in place leaves its result at `offset`, and MPI wants it at the start. */
    char *buffer;
    size_t offset, bytes;
} holdings;

typedef enum { REQUEST_SEND, REQUEST_RECEIVE, REQUEST_COLLECTIVE } request_kind;

typedef struct ferry_mpi_request {
    ferry_request *running; /* NULL once it has ended */
    request_kind kind;
    MPI_Comm comm;
    MPI_Errhandler handler; /* for when `comm` has been freed */
    MPI_Status outcome;     /* a running receive has its buffer's bytes here */
    char *sentence;         /* why it failed, or NULL */
    holdings held;
    atomic_bool watched;       /* a send that was cancelled, until the warning of its delay */
    double looked_at, overdue; /* while watched: when last, and for how long in vain */
    struct ferry_mpi_request *next_freed;
} request_state;

static const MPI_Status status_empty = {.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
static const MPI_Status status_of_nobody = {.MPI_SOURCE = MPI_PROC_NULL, .MPI_TAG = MPI_ANY_TAG};

/* As the standard says, a call with one status leaves its MPI_ERROR alone. */
INLINE void status_fill(MPI_Status *status, MPI_Status from)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status->MPI_SOURCE = from.MPI_SOURCE;
    status->MPI_TAG = from.MPI_TAG;
    status->ferry_cancelled = from.ferry_cancelled;
    status->ferry_bytes = from.ferry_bytes;
}

INLINE MPI_Status status_of(const ferry_message *got, size_t capacity)
{
    return (MPI_Status){.MPI_SOURCE = got->source,
                        .MPI_TAG = got->tag,
                        .ferry_bytes = got->bytes < capacity ? got->bytes : capacity};
}

INLINE void holdings_release(const holdings *held, bool succeeded)
{
    if (held->bytes > 0 && succeeded)
        memmove(held->buffer, held->buffer + held->offset, held->bytes);
    if (held->binding)
        op_release(held->binding);
    if (held->shares)
        free(held->shares);
}

/* Sets *made to a request that has ended well, until the caller starts something in `running`. */
INLINE int request_create(request_kind kind, MPI_Comm handle, const communicator *comm,
                          MPI_Request *made)
{
    TRY(check_given((const void *)made, "request"));
    request_state *const request = *made = malloc(sizeof *request);
    TRY(check_memory(request));
    request->running = NULL;
    request->kind = kind;
    atomic_init(&request->watched, false);
    request->comm = handle;
    request->handler = comm->handler;
    request->outcome = status_empty;
    request->sentence = NULL;
    return MPI_SUCCESS;
}

INLINE void request_destroy(MPI_Request *request)
{
    if ((*request)->sentence)
        free((*request)->sentence);
    free(*request);
    *request = MPI_REQUEST_NULL;
}

/* Between two tests of a wait, which must not block in Ferry while its request is watched. */
void request_nap(void);

/* Notes how Ferry has ended what was `running`. */
void request_note_end(MPI_Request request, const ferry_message *got);
void request_wait(MPI_Request request);
/* Whether it has ended. */
bool request_test(MPI_Request request);

/* Of a request that has failed: makes its sentence this thread's, and gives its handler. */
MPI_Errhandler request_recall_failure(MPI_Request request);

/* Every rank calls it. It ends the requests that were freed while they ran. */
void requests_close(void);

#endif
