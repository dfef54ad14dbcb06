/* What happens as a request ends, and cancelling. */
#include "request.h"

#include <stddef.h>

#define LIES_AT(field, ferrys) (offsetof(MPI_Status, field) == offsetof(ferry_message, ferrys))

_Static_assert(sizeof(MPI_Status) == sizeof(ferry_message) && LIES_AT(MPI_ERROR, status) &&
                   LIES_AT(MPI_SOURCE, source) && LIES_AT(MPI_TAG, tag) &&
                   LIES_AT(ferry_bytes, bytes) && MPI_SUCCESS == FERRY_OK,
               "a status is a ferry_message");
_Static_assert(sizeof(request_notes) <= sizeof((ferry_attachment){0}).room, "the notes fit");

static _Thread_local struct {
    const char *call;
    int class;
} attended;

void requests_attend(const char *call)
{
    attended.call = call;
    attended.class = MPI_SUCCESS;
}

int requests_failure(ferry_status status, bool many_statuses)
{
    if (attended.class == MPI_SUCCESS) /* refused as a whole, as in a child made by fork() */
        return finish(MPI_COMM_WORLD, attended.call, error_adopt(status));
    return error_raise(MPI_ERRORS_RETURN, attended.call,
                       many_statuses ? MPI_ERR_IN_STATUS : attended.class);
}

/* After MPI_Request_get_status, a request's end is given again. */
void request_release_resources(ferry_attachment *attachment, ferry_message *got)
{
    request_notes *const notes = (request_notes *)attachment->room;
    resources_release(&notes->held, got->status == FERRY_OK);
    notes->held = (request_resources){0};
}

/* Another thread may be freeing the communicator. */
static MPI_Errhandler handler_of(const request_notes *notes)
{
    process_lock(&handles_lock);
    const communicator *const comm = communicator_of(notes->comm);
    const MPI_Errhandler handler = comm ? comm->handler : notes->handler;
    process_unlock(&handles_lock);
    return handler;
}

void request_raise_failure(ferry_attachment *attachment, ferry_message *got)
{
    const request_notes *const notes = (request_notes *)attachment->room;
    const int class = error_adopt(got->status);
    if (notes->kind == REQUEST_COLLECTIVE)
        request_release_resources(attachment, got);
    else if (got->bytes > notes->capacity)
        got->bytes = notes->capacity;
    attended.class = error_raise(handler_of(notes), attended.call, class);
    got->status = (ferry_status) class;
}

int request_check_message(const MPI_Request *request)
{
    TRY(process_check_running());
    if (!request || !*request)
        return FAIL(MPI_ERR_REQUEST, "the request is null");
    if (notes_of(*request)->kind == REQUEST_COLLECTIVE)
        return FAIL(MPI_ERR_REQUEST, "a collective's request ends by a wait or a test alone");
    return MPI_SUCCESS;
}

int MPI_Cancel(MPI_Request *request)
{
    TRY(finish(MPI_COMM_WORLD, __func__, request_check_message(request)));
    /* A thread that waits for the request may free it as soon as it is withdrawn. */
    const MPI_Comm comm = notes_of(*request)->comm;
    return finish(comm, __func__, from_ferry(ferry_withdraw(*request)));
}

int MPI_Test_cancelled(const MPI_Status *status, int *flag)
{
    TRY(finish(MPI_COMM_WORLD, __func__, check_given(status, "status")));
    return finish(MPI_COMM_WORLD, __func__, give(flag, "flag", status->MPI_TAG == FERRY_WITHDRAWN));
}
