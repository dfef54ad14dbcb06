/* The records of requests, and the calls that start and cancel one. */
#include "messages/request.h"

#include "environment/errhandler.h"

#include <stdlib.h>

request_record *request_blocks[REQUEST_BLOCKS], *first_free_request;

int requests_grow(void)
{
    static unsigned blocks;
    TRY(REQUIRE(blocks < REQUEST_BLOCKS, MPI_ERR_NO_MEM, "the process has %d requests already",
                HANDLE_KIND_STEP));
    request_record *const block =
        aligned_alloc(_Alignof(request_record), REQUESTS_IN_BLOCK * sizeof *block);
    TRY(check_memory(block));
    for (unsigned i = REQUESTS_IN_BLOCK; i-- > 0;) {
        const unsigned handle = handle_first(HANDLE_REQUEST) + blocks * REQUESTS_IN_BLOCK + i;
        block[i] = (request_record){.handle = (MPI_Request)handle, .next = first_free_request};
        first_free_request = &block[i];
    }
    request_blocks[blocks++] = block;
    return MPI_SUCCESS;
}

int request_create_with(communicator *comm, const request_methods *methods, void *state,
                        request_record **made)
{
    requests_lock();
    const int code = request_create(comm, methods, made);
    requests_unlock();
    if (code == MPI_SUCCESS) {
        (*made)->is_plain = false;
        (*made)->state = state;
    }
    return code;
}

int request_destroy(request_record *inactive)
{
    const int code =
        inactive->methods->release ? inactive->methods->release(inactive) : MPI_SUCCESS;
    requests_lock();
    request_recycle(inactive);
    requests_unlock();
    return code;
}

int request_hand_over(request_record *made, int code, MPI_Request *handle)
{
    *handle = code == MPI_SUCCESS ? made->handle : MPI_REQUEST_NULL;
    if (code != MPI_SUCCESS) {
        (void)ferry_wait(&made->running, NULL);
        (void)request_destroy(made);
    }
    return code;
}

int request_finish(request_record *ended, const ferry_message *got, MPI_Status *status)
{
    MPI_Status *const outcome = &ended->outcome;
    if (!ended->is_settled || ended->methods->finishes_again) {
        status_fill_empty(outcome);
        outcome->MPI_ERROR = ended->methods->finish ? ended->methods->finish(ended, *got, outcome)
                                                    : from_ferry(got->status);
    } else if (outcome->MPI_ERROR != MPI_SUCCESS) {
        error_explain("MPI_Request_get_status has told why");
    }
    ended->is_settled = false;
    if (!status_is_ignored(status)) {
        const int untouched = status->MPI_ERROR;
        *status = *outcome;
        status->MPI_ERROR = untouched;
    }
    return outcome->MPI_ERROR;
}

static int start(const char *call, const MPI_Request *handle)
{
    request_record *found = NULL;
    TRY(finish(MPI_COMM_WORLD, call, request_find(handle, &found)));
    int code =
        REQUIRE(found->is_persistent && !found->running, MPI_ERR_REQUEST, "the request is %s",
                found->is_persistent ? "active already" : "not persistent");
    if (code == MPI_SUCCESS) {
        found->transfer.turn = found->transfer.comm->turns;
        code = found->is_plain ? transfer_start_plain(&found->transfer, &found->running)
                               : found->methods->start(found);
    }
    return code == MPI_SUCCESS ? code : errhandler_raise_on(found->transfer.comm, call, code);
}

ENTRY(Start, MPI_Request *request)
{
    return start(CALL, request);
}

ENTRY(Startall, int count, MPI_Request requests[])
{
    NEED(check_array(requests, count, "requests"));
    for (int i = 0; i < count; i++)
        TRY(start(CALL, &requests[i]));
    return MPI_SUCCESS;
}

ENTRY(Cancel, MPI_Request *request)
{
    request_record *found = NULL;
    NEED(request_find(request, &found));
    NEED(REQUIRE(!found->methods->is_collective, MPI_ERR_REQUEST,
                 "a collective cannot be cancelled"));
    /* A thread that waits for the request may free it as soon as it is cancelled. */
    const MPI_Comm comm = found->transfer.comm->handle;
    return END_ON(comm, found->methods->cancel(found));
}

ENTRY(Test_cancelled, const MPI_Status *status, int *flag)
{
    NEED(check_status(status));
    return END(GIVE(flag, status_is_cancelled(status)));
}

ENTRY(Status_set_cancelled, MPI_Status *status, int flag)
{
    NEED(check_status(status));
    status_set_length(status, status_bytes(status), flag != 0);
    return MPI_SUCCESS;
}
