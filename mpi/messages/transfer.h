/* Transfers: one send or receive, from its arguments to its status. */
#ifndef MPI_MESSAGES_TRANSFER_H
#define MPI_MESSAGES_TRANSFER_H

#include "messages/pipeline.h"

/* A ready send is a standard one. */
typedef enum { RECEIVE_MODE, STANDARD_MODE, SYNCHRONOUS_MODE, BUFFERED_MODE } transfer_mode;

typedef struct {
    transfer_mode mode;
    int peer, tag; /* as Ferry has them */
    communicator *comm;
    span data;
    /* While it runs. */
    pipeline *pipeline;
    void *staged;
    uint64_t turn; /* of a plain receive, for pipeline_complete() */
} transfer;

_Static_assert(MPI_ANY_TAG == FERRY_ANY_TAG, "it is passed on as it is");

INLINE int transfer_find(transfer_mode mode, const void *buffer, MPI_Count count, MPI_Datatype type,
                         int rank, int tag, MPI_Comm comm, transfer *t)
{
    const bool receives = mode == RECEIVE_MODE;
    *t = (transfer){mode, .tag = tag};
    TRY(communicator_find(comm, &t->comm));
    t->turn = receives ? atomic_load_explicit(&t->comm->turns, memory_order_relaxed) : 0;
    if (UNLIKELY(rank == MPI_PROC_NULL)) { /* at a grid's edge, it has a count but no buffer */
        TRY(span_find("", count, type, &t->data));
        t->data = (span){0};
        t->peer = FERRY_NO_RANK;
    } else {
        TRY(span_find(buffer, count, type, &t->data));
        const bool is_any = receives && rank == MPI_ANY_SOURCE;
        if (!is_any)
            TRY(check_rank(t->comm, rank, receives ? "source" : "destination", MPI_ERR_RANK));
        t->peer = is_any ? FERRY_ANY_SOURCE : t->comm->first_peer + rank;
    }
    return receives && tag == MPI_ANY_TAG ? MPI_SUCCESS : check_tag(tag);
}

/* The same for what most calls give: a short buffer of a predefined type, and a real peer. Such a
 * transfer is plain. It returns false for any other, right or wrong. */
INLINE bool transfer_find_usual(transfer_mode mode, const void *buffer, MPI_Count count,
                                MPI_Datatype type, int rank, int tag, MPI_Comm comm, transfer *t)
{
    const bool receives = mode == RECEIVE_MODE, is_any = receives && rank == MPI_ANY_SOURCE;
    communicator *const on = communicator_of(comm);
    type_info *element = NULL;
    if (UNLIKELY(mode == BUFFERED_MODE || !process.world || !on || !buffer ||
                 buffer == MPI_IN_PLACE || !datatype_find_predefined(type, &element) ||
                 !element->is_plain || (size_t)count >= FIRST_PIECE_BYTES ||
                 (!is_any && (unsigned)rank >= (unsigned)on->peers) ||
                 tag < (receives ? MPI_ANY_TAG : 0) || tag > FERRY_TAG_MAX))
        return false;
    *t = (transfer){mode, is_any ? FERRY_ANY_SOURCE : on->first_peer + rank, tag, on,
                    .data = span_of_bytes(buffer, (size_t)count * element->size)};
    t->turn = receives ? atomic_load_explicit(&on->turns, memory_order_relaxed) : 0;
    return LIKELY(t->data.bytes < FIRST_PIECE_BYTES);
}

/* Field by field. A copy of the whole would bring a short call's transfer out of its registers. */
INLINE void transfer_store(transfer *to, const transfer *t)
{
    to->mode = t->mode;
    to->peer = t->peer;
    to->tag = t->tag;
    to->comm = t->comm;
    to->data.address = t->data.address;
    to->data.bytes = t->data.bytes;
    to->data.type = t->data.type;
    to->data.count = t->data.count;
    to->pipeline = NULL;
    to->staged = NULL;
    to->turn = t->turn;
}

INLINE transfer transfer_copy(const transfer *t)
{
    transfer copy;
    transfer_store(&copy, t);
    return copy;
}

/* Whether it is just one of Ferry's. */
INLINE bool transfer_is_plain(const transfer *t)
{
    if (t->data.type || t->mode == BUFFERED_MODE)
        return false;
    return t->mode == RECEIVE_MODE ? t->data.bytes < FIRST_PIECE_BYTES : !goes_in_pieces(t->data);
}

INLINE int transfer_start_plain(const transfer *t, ferry_request **running)
{
    void *const buffer = (void *)t->data.address;
    if (t->mode == RECEIVE_MODE)
        return from_ferry(ferry_irecv(t->comm->ferry, buffer, t->data.bytes, FERRY_BYTE, t->peer,
                                      t->tag, running));
    return from_ferry((t->mode == SYNCHRONOUS_MODE ? ferry_issend : ferry_isend)(
        t->comm->ferry, buffer, t->data.bytes, FERRY_BYTE, t->peer, t->tag, running));
}

INLINE int transfer_send_plain(const transfer *t)
{
    return from_ferry((t->mode == SYNCHRONOUS_MODE ? ferry_ssend : ferry_send)(
        t->comm->ferry, (const void *)t->data.address, t->data.bytes, FERRY_BYTE, t->peer, t->tag));
}

/* As the standard says, it leaves MPI_ERROR alone. */
INLINE void status_fill(MPI_Status *status, const communicator *comm, const ferry_message *got)
{
    if (status_is_ignored(status))
        return;
    const bool is_cancelled = got->tag == FERRY_WITHDRAWN;
    status->MPI_SOURCE = got->source >= 0               ? got->source - comm->first_peer
                         : got->source == FERRY_NO_RANK ? MPI_PROC_NULL
                                                        : MPI_ANY_SOURCE;
    status->MPI_TAG = is_cancelled ? MPI_ANY_TAG : got->tag;
    status_set_length(status, got->bytes, is_cancelled);
}

INLINE void status_fill_empty(MPI_Status *status)
{
    status_fill(status, NULL, &(const ferry_message){.source = -1, .tag = -1});
}

/* A send in BUFFERED_MODE is a standard send of a copy. */
int transfer_start(transfer *t, ferry_request **running);
void transfer_cancel(transfer *t, ferry_request *const *running);
/* Given how its request ended. It can then be started again. */
int transfer_end(transfer *t, ferry_message got, MPI_Status *status);

/* These block. */
int transfer_send(transfer t);
int transfer_receive(transfer t, MPI_Status *status);
int transfer_exchange(transfer out, transfer in, MPI_Status *status);

#endif
