/* The sends and receives. A plain one goes straight to Ferry. */
#include "messages/freed.h"
#include "messages/message.h"

/* ---- Blocking ------------------------------------------------------------------------------- */

INLINE int send_now(const transfer *t)
{
    if (LIKELY(transfer_is_plain(t)))
        return transfer_send_plain(t);
    return (t->mode == BUFFERED_MODE ? buffered_send : transfer_send)(transfer_copy(t));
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

COUNTED(Recv, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
        MPI_Comm comm, MPI_Status *status)
{
    transfer t;
    NEED_ON(comm, transfer_find(RECEIVE_MODE, buf, count, datatype, source, tag, comm, &t));
    /* With one thread, no receive can be posted between this one and the rest of its pipeline. */
    if (UNLIKELY(t.data.type) || (process_is_threaded() && !transfer_is_plain(&t)))
        return END_ON(comm, transfer_receive(transfer_copy(&t), status));
    ferry_message got;
    (void)ferry_recv(t.comm->ferry, (void *)t.data.address, t.data.bytes, FERRY_BYTE, t.peer, t.tag,
                     &got);
    return END_ON(comm, end_receive(&t, &got, status));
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

INLINE int make_request(transfer_mode mode, bool is_persistent, const void *buffer, MPI_Count count,
                        MPI_Datatype type, int rank, int tag, MPI_Comm comm, MPI_Request *request)
{
    transfer t;
    TRY(GIVE(request, MPI_REQUEST_NULL));
    TRY(transfer_find(mode, buffer, count, type, rank, tag, comm, &t));
    if (is_persistent || UNLIKELY(!transfer_is_plain(&t)))
        return message_request(transfer_copy(&t), is_persistent, request);
    requests_lock();
    const int code = start_plain(&t, request);
    requests_unlock();
    return code;
}

COUNTED(Irecv, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
        MPI_Comm comm, MPI_Request *request)
{
    return END_ON(
        comm, make_request(RECEIVE_MODE, false, buf, count, datatype, source, tag, comm, request));
}

COUNTED(Recv_init, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
        MPI_Comm comm, MPI_Request *request)
{
    return END_ON(
        comm, make_request(RECEIVE_MODE, true, buf, count, datatype, source, tag, comm, request));
}

/* ---- The three forms of each send ----------------------------------------------------------- */

#define SEND_PARAMETERS \
    const void *buf, count_type count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm

#define SEND(blocking, starting, mode)                                                            \
    COUNTED(blocking, SEND_PARAMETERS)                                                            \
    {                                                                                             \
        transfer t;                                                                               \
        NEED_ON(comm, transfer_find(mode, buf, count, datatype, dest, tag, comm, &t));            \
        return END_ON(comm, send_now(&t));                                                        \
    }                                                                                             \
    COUNTED(starting, SEND_PARAMETERS, MPI_Request *request)                                      \
    {                                                                                             \
        return END_ON(comm,                                                                       \
                      make_request(mode, false, buf, count, datatype, dest, tag, comm, request)); \
    }                                                                                             \
    COUNTED(blocking##_init, SEND_PARAMETERS, MPI_Request *request)                               \
    {                                                                                             \
        return END_ON(comm,                                                                       \
                      make_request(mode, true, buf, count, datatype, dest, tag, comm, request));  \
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
