/* Runs a collective whose blocks have been found: it packs, has Ferry move the bytes, and unpacks.
 */
#include "collectives/collective.h"

static bool is_exchange(const collective *c)
{
    return c->kind != FERRY_BARRIER && (c->is_among_neighbors || c->comm->local);
}

/* It blocks unless it is given a place for a request. */
static ferry_status call_ferry(const collective *c, ferry_request **running)
{
#define RUN(name, ...) \
    (running ? ferry_i##name(comm, __VA_ARGS__, running) : ferry_##name(comm, __VA_ARGS__))
    ferry_comm *const comm = c->comm->ferry;
    const blocks *const send = &c->send;
    const blocks *const receive = &c->receive;
    const void *const in = (const void *)send->base;
    void *const out = (void *)receive->base;
    const size_t sent = send->count > 0 ? send->bytes[0] : 0;
    const size_t received = receive->count > 0 ? receive->bytes[0] : 0;
    const ferry_type type = c->how.type;
    const ferry_op op = c->how.op;
    switch (c->kind) {
    case FERRY_BCAST:
        return RUN(bcast, send->count > 0 ? (void *)in : out, sent + received, FERRY_BYTE, c->root);
    case FERRY_GATHER:
        return RUN(gather, in, out, sent, FERRY_BYTE, c->root);
    case FERRY_GATHERV:
        return RUN(gatherv, in, sent, out, receive->bytes, receive->offsets, FERRY_BYTE, c->root);
    case FERRY_SCATTER:
        return RUN(scatter, in, out, received, FERRY_BYTE, c->root);
    case FERRY_SCATTERV:
        return RUN(scatterv, in, send->bytes, send->offsets, out, received, FERRY_BYTE, c->root);
    case FERRY_ALLGATHER:
        return RUN(allgather, in, out, sent, FERRY_BYTE);
    case FERRY_ALLGATHERV:
        return RUN(allgatherv, in, sent, out, receive->bytes, receive->offsets, FERRY_BYTE);
    case FERRY_ALLTOALL:
        return RUN(alltoall, in, out, sent, FERRY_BYTE);
    case FERRY_ALLTOALLV:
        return RUN(alltoallv, in, send->bytes, send->offsets, out, receive->bytes, receive->offsets,
                   FERRY_BYTE);
    case FERRY_REDUCE:
        return RUN(reduce, in, out, c->elements, type, op, c->root);
    case FERRY_ALLREDUCE:
        return RUN(allreduce, in, out, c->elements, type, op);
    case FERRY_REDUCE_SCATTER:
        return RUN(reduce_scatter, in, out, c->elements, type, op);
    case FERRY_REDUCE_SCATTERV:
        return RUN(reduce_scatterv, in, out, c->shares, type, op);
    case FERRY_SCAN:
        return RUN(scan, in, out, c->elements, type, op);
    case FERRY_EXSCAN:
        return RUN(exscan, in, out, c->elements, type, op);
    default:
        return running ? ferry_ibarrier(comm, running) : ferry_barrier(comm);
    }
}

static int start(collective *c, ferry_request **running)
{
    blocks_copy(PACK, c, &c->send);
    if (is_exchange(c)) {
        ferry_request *awaited = NULL;
        TRY(exchange_start(c, running ? running : &awaited));
        return from_ferry(ferry_wait(&awaited, NULL));
    }
    ferry_status status = call_ferry(c, running);
    /* The standard forbids blocks that overlap, as Ferry does, but other MPIs let them pass. */
    if (status == FERRY_ERR_ARGUMENT &&
        (c->kind == FERRY_GATHERV || c->kind == FERRY_ALLGATHERV || c->kind == FERRY_ALLTOALLV)) {
        TRY(collective_stage_all(c));
        blocks_copy(PACK, c, &c->send);
        status = call_ferry(c, running);
    }
    return from_ferry(status);
}

static int deliver(const collective *c)
{
    if (is_exchange(c))
        TRY(exchange_check(c));
    if (!c->keeps_result_staged)
        blocks_copy(UNPACK, c, &c->receive);
    return MPI_SUCCESS;
}

/* ---- Requests ------------------------------------------------------------------------------- */

static int start_request(request_record *inactive)
{
    return start(inactive->state, &inactive->running);
}

static int finish_request(request_record *ended, ferry_message got, MPI_Status *status)
{
    (void)status;
    TRY(from_ferry(got.status));
    return deliver(ended->state);
}

static int release_request(request_record *inactive)
{
    collective *const c = inactive->state;
    if (c->comm != inactive->transfer.comm)
        communicator_destroy(c->comm);
    collective_destroy(c);
    return MPI_SUCCESS;
}

static int release_binding(request_record *inactive)
{
    op_release(inactive->state);
    return MPI_SUCCESS;
}

const request_methods direct_collective_methods = {.is_collective = true,
                                                   .release = release_binding};

/* Ranks may start persistent collectives in any order, so each has a communicator of its own. */
static int persist(collective *c)
{
    communicator *clone = NULL;
    TRY(communicator_clone(c->comm, &clone));
    c->comm = clone;
    return MPI_SUCCESS;
}

int collective_make(const collective_call *call, MPI_Comm comm, collective_form form,
                    MPI_Request *request)
{
    static const request_methods methods = {.is_collective = true,
                                            .start = start_request,
                                            .finish = finish_request,
                                            .release = release_request};
    communicator *found = NULL;
    collective *c = NULL;
    request_record *made = NULL;
    if (form != BLOCKING)
        TRY(GIVE(request, MPI_REQUEST_NULL));
    TRY(communicator_find(comm, &found));
    int code = collective_prepare(call, found, &c);
    if (code == MPI_SUCCESS)
        code = form == BLOCKING ? start(c, NULL) : request_create_with(found, &methods, c, &made);
    if (made) {
        made->is_persistent = form == PERSISTENT;
        return request_hand_over(made, made->is_persistent ? persist(c) : start_request(made),
                                 request);
    }
    if (code == MPI_SUCCESS)
        code = deliver(c);
    collective_destroy(c);
    return code;
}

int collective_reduce_local(const collective_call *call)
{
    communicator *self = NULL;
    collective *c = NULL;
    TRY(communicator_find(MPI_COMM_SELF, &self));
    TRY(check_not_in_place(call->send.buffer));
    int code = collective_prepare(call, self, &c);
    if (code == MPI_SUCCESS) {
        blocks_copy(PACK, c, &c->send);
        blocks_copy(PACK, c, &c->receive);
        code = from_ferry(ferry_reduce_local((const void *)c->send.base, (void *)c->receive.base,
                                             c->elements, c->how.type, c->how.op));
    }
    if (code == MPI_SUCCESS)
        code = deliver(c);
    collective_destroy(c);
    return code;
}
