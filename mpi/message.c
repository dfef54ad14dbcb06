/* Sends, receives and probes. */
#include "request.h"

#include <stdlib.h>

_Static_assert(MPI_ANY_SOURCE == FERRY_ANY_SOURCE && MPI_ANY_TAG == FERRY_ANY_TAG &&
                   MPI_PROC_NULL == FERRY_NO_RANK,
               "these are passed on as they are");

enum { COPY_ON_STACK = 1024 };

typedef struct {
    request_kind kind;
    void *buffer;
    int count;
    MPI_Datatype type;
    int rank, tag;
    MPI_Comm handle;
    /* Set by check(). */
    communicator *comm;
    size_t bytes;
} transfer;

INLINE transfer outgoing(const void *buffer, int count, MPI_Datatype type, int dest, int tag,
                         MPI_Comm comm)
{
    return (transfer){REQUEST_SEND, (void *)buffer, count, type, dest, tag, comm, NULL, 0};
}

INLINE transfer incoming(void *buffer, int count, MPI_Datatype type, int source, int tag,
                         MPI_Comm comm)
{
    return (transfer){REQUEST_RECEIVE, buffer, count, type, source, tag, comm, NULL, 0};
}

INLINE int check(transfer *t)
{
    const bool receives = t->kind == REQUEST_RECEIVE;
    TRY(communicator_find(t->handle, &t->comm));
    /* At a grid's edge, programs give MPI_PROC_NULL a count but no buffer. */
    size_t unused = 0;
    if (t->rank == MPI_PROC_NULL)
        TRY(datatype_measure(t->count, t->type, &unused));
    else
        TRY(buffer_measure(t->buffer, t->count, t->type, &t->bytes));
    if (t->rank != MPI_PROC_NULL && !(receives && t->rank == MPI_ANY_SOURCE))
        TRY(check_rank(t->comm, t->rank, receives ? "source" : "destination", MPI_ERR_RANK));
    if ((t->tag < 0 || t->tag > FERRY_TAG_MAX) && !(receives && t->tag == MPI_ANY_TAG))
        return FAIL(MPI_ERR_TAG, "the tag is %d, but tags run from 0 to %d", t->tag, FERRY_TAG_MAX);
    return MPI_SUCCESS;
}

/* ---- Blocking ------------------------------------------------------------------------------- */

INLINE ferry_status send_checked(const transfer *t, bool synchronous)
{
    return (synchronous ? ferry_ssend : ferry_send)(t->comm->ferry, t->buffer, t->bytes, FERRY_BYTE,
                                                    t->rank, t->tag);
}

INLINE int send_now(transfer t, bool synchronous)
{
    TRY(check(&t));
    return from_ferry(send_checked(&t, synchronous));
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return finish(comm, __func__, send_now(outgoing(buf, count, datatype, dest, tag, comm), false));
}

int MPI_Ssend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return finish(comm, __func__, send_now(outgoing(buf, count, datatype, dest, tag, comm), true));
}

INLINE int receive_now(transfer t, MPI_Status *status)
{
    TRY(check(&t));

    ferry_message got;
    (void)ferry_recv(t.comm->ferry, t.buffer, t.bytes, FERRY_BYTE, t.rank, t.tag, &got);
    status_fill(status, &got, t.bytes);
    return from_ferry(got.status);
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    return finish(comm, __func__,
                  receive_now(incoming(buf, count, datatype, source, tag, comm), status));
}

/* ---- Non-blocking --------------------------------------------------------------------------- */

INLINE ferry_status post(const transfer *t, bool synchronous, ferry_request **running)
{
    ferry_comm *const comm = t->comm->ferry;
    if (t->kind == REQUEST_RECEIVE)
        return ferry_irecv(comm, t->buffer, t->bytes, FERRY_BYTE, t->rank, t->tag, running);
    return (synchronous ? ferry_issend : ferry_isend)(comm, t->buffer, t->bytes, FERRY_BYTE,
                                                      t->rank, t->tag, running);
}

INLINE int start(transfer t, bool synchronous, MPI_Request *request)
{
    if (request)
        *request = MPI_REQUEST_NULL;
    TRY(check(&t));
    TRY(check_given((const void *)request, "request"));
    TRY(from_ferry(post(&t, synchronous, request)));
    request_adopt(*request, t.kind, t.handle, t.comm, NULL)->capacity = t.bytes;
    return MPI_SUCCESS;
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return finish(comm, __func__,
                  start(outgoing(buf, count, datatype, dest, tag, comm), false, request));
}

int MPI_Issend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    return finish(comm, __func__,
                  start(outgoing(buf, count, datatype, dest, tag, comm), true, request));
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return finish(comm, __func__,
                  start(incoming(buf, count, datatype, source, tag, comm), false, request));
}

/* ---- Both at once --------------------------------------------------------------------------- */

INLINE int exchange(const transfer *out, const transfer *in, MPI_Status *status)
{
    ferry_request *receive = NULL;
    TRY(from_ferry(post(in, false, &receive)));
    const int sent = from_ferry(send_checked(out, false));
    if (sent != MPI_SUCCESS) {
        if (ferry_cancel(&receive) == FERRY_AGAIN)
            (void)ferry_wait(&receive, NULL);
        return sent;
    }
    ferry_message got;
    (void)ferry_wait(&receive, &got);
    status_fill(status, &got, in->bytes);
    return from_ferry(got.status);
}

int MPI_Sendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status *status)
{
    transfer out = outgoing(sendbuf, sendcount, sendtype, dest, sendtag, comm);
    transfer in = incoming(recvbuf, recvcount, recvtype, source, recvtag, comm);
    TRY(finish(comm, __func__, check(&out)));
    TRY(finish(comm, __func__, check(&in)));
    return finish(comm, __func__, exchange(&out, &in, status));
}

static int replace(transfer out, transfer in, MPI_Status *status)
{
    TRY(check(&out));
    TRY(check(&in));
    if (out.bytes == 0 || out.rank == MPI_PROC_NULL || in.rank == MPI_PROC_NULL)
        return exchange(&out, &in, status);
    char on_stack[COPY_ON_STACK];
    void *const copy = out.bytes <= sizeof on_stack ? on_stack : malloc(out.bytes);
    TRY(check_memory(copy));
    out.buffer = memcpy(copy, out.buffer, out.bytes);
    const int class = exchange(&out, &in, status);
    if (copy != on_stack)
        free(copy);
    return class;
}

int MPI_Sendrecv_replace(void *buf, int count, MPI_Datatype datatype, int dest, int sendtag,
                         int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
    return finish(comm, __func__,
                  replace(outgoing(buf, count, datatype, dest, sendtag, comm),
                          incoming(buf, count, datatype, source, recvtag, comm), status));
}

/* ---- Probes --------------------------------------------------------------------------------- */

INLINE int probe(bool waits, int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    transfer t = incoming(NULL, 0, MPI_BYTE, source, tag, comm);
    TRY(check(&t));
    TRY(give(flag, "flag", false));
    ferry_message got;
    if ((waits ? ferry_probe : ferry_iprobe)(t.comm->ferry, source, tag, &got) == FERRY_AGAIN)
        return MPI_SUCCESS;
    TRY(from_ferry(got.status));
    *flag = true;
    status_fill(status, &got, SIZE_MAX);
    return MPI_SUCCESS;
}

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    int found = false;
    return finish(comm, __func__, probe(true, source, tag, comm, &found, status));
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    return finish(comm, __func__, probe(false, source, tag, comm, flag, status));
}
