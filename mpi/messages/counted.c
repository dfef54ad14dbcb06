/* The sends and receives. A plain one goes straight to Ferry. */
#include "messages/freed.h"
#include "messages/message.h"

#define TRANSFER_PARAMETERS                                                                        \
    transfer_mode mode, const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag, \
        MPI_Comm comm
#define TRANSFER_ARGUMENTS mode, buffer, count, type, rank, tag, comm

/* ---- Blocking ------------------------------------------------------------------------------- */

static __attribute__((noinline)) int send_any(TRANSFER_PARAMETERS)
{
    transfer t;
    TRY(transfer_find(TRANSFER_ARGUMENTS, &t));
    return (mode == BUFFERED_MODE ? buffered_send : transfer_send)(t);
}

INLINE int send_now(TRANSFER_PARAMETERS)
{
    transfer t;
    return transfer_find_usual(TRANSFER_ARGUMENTS, &t) ? transfer_send_plain(&t)
                                                       : send_any(TRANSFER_ARGUMENTS);
}

INLINE int end_receive(const transfer *t, const ferry_message *got, MPI_Status *status)
{
    if (UNLIKELY(got->status != FERRY_OK || got->bytes == FIRST_PIECE_BYTES)) {
        transfer copy = transfer_copy(t);
        return transfer_end(&copy, *got, status);
    }
    status_fill(status, t->comm, got);
    return MPI_SUCCESS;
}

INLINE int receive_plain(const transfer *t, MPI_Status *status)
{
    ferry_message got;
    (void)ferry_recv(t->comm->ferry, (void *)t->data.address, t->data.bytes, FERRY_BYTE, t->peer,
                     t->tag, &got);
    return end_receive(t, &got, status);
}

static __attribute__((noinline)) int receive_any(TRANSFER_PARAMETERS, MPI_Status *status)
{
    transfer t;
    TRY(transfer_find(TRANSFER_ARGUMENTS, &t));
    /* With one thread, no receive can be posted between this one and the rest of its pipeline. */
    if (t.data.type || (process_is_threaded() && !transfer_is_plain(&t)))
        return transfer_receive(t, status);
    return receive_plain(&t, status);
}

COUNTED(Recv, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
        MPI_Comm comm, MPI_Status *status)
{
    transfer t;
    if (transfer_find_usual(RECEIVE_MODE, buf, count, datatype, source, tag, comm, &t))
        return END_ON(comm, receive_plain(&t, status));
    return END_ON(comm, receive_any(RECEIVE_MODE, buf, count, datatype, source, tag, comm, status));
}

INLINE int exchange(const transfer *out, const transfer *in, MPI_Status *status)
{
    if (UNLIKELY(!transfer_is_plain(out) || !transfer_is_plain(in)))
        return transfer_exchange(transfer_copy(out), transfer_copy(in), status);
    ferry_request *receive = NULL;
    TRY(transfer_start_plain(in, &receive));
    const int sent = transfer_send_plain(out);
    if (sent != MPI_SUCCESS) {
        if (ferry_cancel(&receive) == FERRY_AGAIN)
            (void)ferry_wait(&receive, NULL);
        return sent;
    }
    ferry_message got;
    (void)ferry_wait(&receive, &got);
    return end_receive(in, &got, status);
}

COUNTED(Sendrecv, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype, int dest,
        int sendtag, void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int source,
        int recvtag, MPI_Comm comm, MPI_Status *status)
{
    transfer out, in;
    NEED_ON(comm,
            transfer_find(STANDARD_MODE, sendbuf, sendcount, sendtype, dest, sendtag, comm, &out));
    NEED_ON(comm,
            transfer_find(RECEIVE_MODE, recvbuf, recvcount, recvtype, source, recvtag, comm, &in));
    return END_ON(comm, exchange(&out, &in, status));
}

COUNTED(Sendrecv_replace, void *buf, count_type count, MPI_Datatype datatype, int dest, int sendtag,
        int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
    char copy[1024];
    transfer out, in;
    NEED_ON(comm, transfer_find(STANDARD_MODE, buf, count, datatype, dest, sendtag, comm, &out));
    NEED_ON(comm, transfer_find(RECEIVE_MODE, buf, count, datatype, source, recvtag, comm, &in));
    if (out.data.bytes <= sizeof copy) {
        const span data = out.data;
        span_copy(PACK, &data, 0, data.bytes, copy);
        out.data = span_of_bytes(copy, data.bytes);
    } else if (source != MPI_PROC_NULL) {
        out.mode = BUFFERED_MODE;
    }
    return END_ON(comm, exchange(&out, &in, status));
}

/* ---- With a request ------------------------------------------------------------------------- */

INLINE int start_plain(const transfer *t, MPI_Request *request)
{
    request_record *made = NULL;
    TRY(request_create(t->comm, &message_methods, &made));
    transfer_store(&made->transfer, t);
    const int code = transfer_start_plain(t, &made->running);
    if (code == MPI_SUCCESS)
        *request = made->handle;
    else
        request_recycle(made);
    return code;
}

static __attribute__((noinline)) int make_any_request(TRANSFER_PARAMETERS, bool is_persistent,
                                                      MPI_Request *request)
{
    transfer t;
    TRY(GIVE(request, MPI_REQUEST_NULL));
    TRY(transfer_find(TRANSFER_ARGUMENTS, &t));
    if (is_persistent || !transfer_is_plain(&t))
        return message_request(t, is_persistent, request);
    requests_lock();
    const int code = start_plain(&t, request);
    requests_unlock();
    return code;
}

INLINE int make_request(TRANSFER_PARAMETERS, MPI_Request *request)
{
    transfer t;
    if (process_is_threaded() || UNLIKELY(!request) || !transfer_find_usual(TRANSFER_ARGUMENTS, &t))
        return make_any_request(TRANSFER_ARGUMENTS, false, request);
    *request = MPI_REQUEST_NULL;
    return start_plain(&t, request);
}

COUNTED(Irecv, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
        MPI_Comm comm, MPI_Request *request)
{
    return END_ON(comm,
                  make_request(RECEIVE_MODE, buf, count, datatype, source, tag, comm, request));
}

COUNTED(Recv_init, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
        MPI_Comm comm, MPI_Request *request)
{
    return END_ON(comm, make_any_request(RECEIVE_MODE, buf, count, datatype, source, tag, comm,
                                         true, request));
}

/* ---- The three forms of each send ----------------------------------------------------------- */

#define SEND_PARAMETERS \
    const void *buf, count_type count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm

#define SEND(blocking, starting, mode)                                                           \
    COUNTED(blocking, SEND_PARAMETERS)                                                           \
    {                                                                                            \
        return END_ON(comm, send_now(mode, buf, count, datatype, dest, tag, comm));              \
    }                                                                                            \
    COUNTED(starting, SEND_PARAMETERS, MPI_Request *request)                                     \
    {                                                                                            \
        return END_ON(comm, make_request(mode, buf, count, datatype, dest, tag, comm, request)); \
    }                                                                                            \
    COUNTED(blocking##_init, SEND_PARAMETERS, MPI_Request *request)                              \
    {                                                                                            \
        return END_ON(                                                                           \
            comm, make_any_request(mode, buf, count, datatype, dest, tag, comm, true, request)); \
    }

SEND(Send, Isend, STANDARD_MODE)
SEND(Rsend, Irsend, STANDARD_MODE)
SEND(Ssend, Issend, SYNCHRONOUS_MODE)
SEND(Bsend, Ibsend, BUFFERED_MODE)

COUNTED(Buffer_attach, void *buffer, count_type size)
{
    return END(buffer_attach(buffer, size));
}

COUNTED(Buffer_detach, void *buffer_addr, count_type *size)
{
    void *buffer = NULL;
    MPI_Count bytes = 0;
    NEED(GIVEN(buffer_addr));
    NEED(GIVEN(size));
    NEED(buffer_detach(&buffer, &bytes));
    memcpy(buffer_addr, (const void *)&buffer, sizeof buffer);
    *size = count_or_undefined(bytes);
    return MPI_SUCCESS;
}

/* ---- After a matched probe ------------------------------------------------------------------ */

static int receive_matched(void *buffer, MPI_Count count, MPI_Datatype type, MPI_Message *message,
                           MPI_Request *request)
{
    span data;
    TRY(process_check_running());
    TRY(GIVE(request, MPI_REQUEST_NULL));
    TRY(GIVEN(message));
    TRY(span_find(buffer, *message == MPI_MESSAGE_NO_PROC ? 0 : count, type, &data));
    return message_receive_matched(data, message, request);
}

COUNTED(Imrecv, void *buf, count_type count, MPI_Datatype datatype, MPI_Message *message,
        MPI_Request *request)
{
    return END(receive_matched(buf, count, datatype, message, request));
}

COUNTED(Mrecv, void *buf, count_type count, MPI_Datatype datatype, MPI_Message *message,
        MPI_Status *status)
{
    MPI_Request request = MPI_REQUEST_NULL;
    NEED(receive_matched(buf, count, datatype, message, &request));
    return PMPI_Wait(&request, status);
}
