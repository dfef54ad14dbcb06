/* The requests of sends and receives, and probes. */
#include "messages/message.h"

#include "messages/freed.h"

#include <stdlib.h>

/* ---- Requests ------------------------------------------------------------------------------- */

static int start(request_record *inactive)
{
    transfer *const t = &inactive->transfer;
    if (t->mode != BUFFERED_MODE)
        return transfer_start(t, &inactive->running);
    /* The send goes on by itself, so this request has ended. */
    TRY(buffered_send(*t));
    return from_ferry(
        ferry_isend(t->comm->ferry, NULL, 0, FERRY_BYTE, FERRY_NO_RANK, 0, &inactive->running));
}

static int cancel(request_record *active)
{
    transfer_cancel(&active->transfer, &active->running);
    return MPI_SUCCESS;
}

static int end(request_record *ended, ferry_message got, MPI_Status *status)
{
    return transfer_end(&ended->transfer, got, status);
}

static int release(request_record *inactive)
{
    datatype_drop(inactive->transfer.data.type);
    return MPI_SUCCESS;
}

const request_methods message_methods = {
    .start = start, .cancel = cancel, .finish = end, .release = release};

static int create(transfer t, request_record **made)
{
    TRY(request_create_with(t.comm, &message_methods, NULL, made));
    (*made)->transfer = t;
    datatype_hold(t.data.type);
    return MPI_SUCCESS;
}

int message_request(transfer t, bool is_persistent, MPI_Request *request)
{
    request_record *made = NULL;
    TRY(create(t, &made));
    made->is_persistent = is_persistent;
    made->is_plain = transfer_is_plain(&t);
    return request_hand_over(made, is_persistent ? MPI_SUCCESS : start(made), request);
}

/* ---- Probes --------------------------------------------------------------------------------- */

/* What an MPI_Message stands for. It holds the communicator. */
typedef struct {
    communicator *comm;
    pipeline *held;
} matched_message;

static int hold(communicator *comm, ferry_message *got, MPI_Message *message)
{
    MPI_Message handle = MPI_MESSAGE_NULL;
    TRY(handle_create(HANDLE_MESSAGE, malloc(sizeof(matched_message)), &handle));
    matched_message *const matched = handle_find(HANDLE_MESSAGE, handle);
    const int code = pipeline_hold(comm, got, &matched->held);
    if (code != MPI_SUCCESS) {
        free(handle_free(handle));
        return code;
    }
    matched->comm = comm;
    comm->holders++;
    *message = handle;
    return MPI_SUCCESS;
}

/* Given a place for a message, it takes that out of matching. */
INLINE int probe(bool waits, int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
                 MPI_Status *status)
{
    transfer t;
    TRY(transfer_find(RECEIVE_MODE, NULL, 0, MPI_BYTE, source, tag, comm, &t));
    TRY(GIVE(flag, false));
    ferry_message got;
    requests_lock(); /* so that no other thread receives the message meanwhile */
    const ferry_status found =
        (waits ? ferry_probe : ferry_iprobe)(t.comm->ferry, t.peer, t.tag, &got);
    int code = found == FERRY_AGAIN ? MPI_SUCCESS : from_ferry(found);
    if (found == FERRY_OK && message && source == MPI_PROC_NULL) {
        *message = MPI_MESSAGE_NO_PROC;
    } else if (found == FERRY_OK && (message || got.bytes == FIRST_PIECE_BYTES)) {
        ferry_lock(process.world);
        code = message ? hold(t.comm, &got, message) : pipeline_measure(t.comm, &got);
        ferry_unlock(process.world);
    }
    requests_unlock();
    *flag = found == FERRY_OK && code == MPI_SUCCESS;
    if (*flag)
        status_fill(status, t.comm, &got);
    return code;
}

ENTRY(Probe, int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    return END_ON(comm, probe(true, source, tag, comm, &(int){0}, NULL, status));
}

ENTRY(Iprobe, int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    return END_ON(comm, probe(false, source, tag, comm, flag, NULL, status));
}

ENTRY(Mprobe, int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    NEED_ON(comm, GIVE(message, MPI_MESSAGE_NULL));
    return END_ON(comm, probe(true, source, tag, comm, &(int){0}, message, status));
}

ENTRY(Improbe, int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
      MPI_Status *status)
{
    NEED_ON(comm, GIVE(message, MPI_MESSAGE_NULL));
    return END_ON(comm, probe(false, source, tag, comm, flag, message, status));
}

int message_receive_matched(span data, MPI_Message *message, MPI_Request *request)
{
    if (*message == MPI_MESSAGE_NO_PROC) {
        *message = MPI_MESSAGE_NULL;
        return message_request(
            (transfer){RECEIVE_MODE, FERRY_NO_RANK, .comm = communicator_of(MPI_COMM_SELF)}, false,
            request);
    }
    const matched_message *const matched = handle_find(HANDLE_MESSAGE, *message);
    TRY(handle_check(matched, HANDLE_MESSAGE, *message, MPI_ERR_REQUEST));
    request_record *made = NULL;
    TRY(create((transfer){RECEIVE_MODE, .comm = matched->comm, data, matched->held}, &made));
    TRY(request_hand_over(made, pipeline_resume(matched->held, data, &made->running), request));
    requests_lock();
    communicator_drop(matched->comm);
    requests_unlock();
    free(handle_free(*message));
    *message = MPI_MESSAGE_NULL;
    return MPI_SUCCESS;
}
