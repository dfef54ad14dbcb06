/* The collectives that combine. */
#include "collective.h"

typedef struct {
    const void *in;
    void *out;
    int count;
    MPI_Datatype type;
    MPI_Op op;
} operands;

/* Checks them, finds the operation, and replaces MPI_IN_PLACE. */
INLINE int prepare(collective *call, operands *given, bool has_output, reduction *how)
{
    TRY(check_count(given->count));
    TRY(op_find(given->op, given->type, how, &call->held.binding));
    if (has_output && given->in == MPI_IN_PLACE)
        given->in = given->out;
    return check_not_in_place(has_output ? given->out : given->in);
}

INLINE size_t elements(int count, const reduction *how)
{
    return (size_t)count * how->parts;
}

INLINE int reduce(collective *call, operands given, int root)
{
    reduction how;
    TRY(collective_begin_rooted(call, root));
    TRY(prepare(call, &given, call->comm->rank == root, &how));
    return RUN(call, reduce, given.in, given.out, elements(given.count, &how), how.type, how.op,
               root);
}

int MPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          reduce(&call, (operands){sendbuf, recvbuf, count, datatype, op}, root));
}

int MPI_Ireduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                int root, MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          reduce(&call, (operands){sendbuf, recvbuf, count, datatype, op}, root));
}

/* The collectives that take and give `count` elements on every rank. */
INLINE int combine(collective *call, ferry_collective kind, operands given)
{
    reduction how;
    TRY(collective_begin(call));
    TRY(prepare(call, &given, true, &how));
    const size_t count = elements(given.count, &how);
    if (kind == FERRY_SCAN)
        return RUN(call, scan, given.in, given.out, count, how.type, how.op);
    if (kind == FERRY_EXSCAN)
        return RUN(call, exscan, given.in, given.out, count, how.type, how.op);
    return RUN(call, allreduce, given.in, given.out, count, how.type, how.op);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(
        &call, __func__,
        combine(&call, FERRY_ALLREDUCE, (operands){sendbuf, recvbuf, count, datatype, op}));
}

int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(
        &call, __func__,
        combine(&call, FERRY_ALLREDUCE, (operands){sendbuf, recvbuf, count, datatype, op}));
}

int MPI_Scan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(
        &call, __func__,
        combine(&call, FERRY_SCAN, (operands){sendbuf, recvbuf, count, datatype, op}));
}

int MPI_Iscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
              MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(
        &call, __func__,
        combine(&call, FERRY_SCAN, (operands){sendbuf, recvbuf, count, datatype, op}));
}

int MPI_Exscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(
        &call, __func__,
        combine(&call, FERRY_EXSCAN, (operands){sendbuf, recvbuf, count, datatype, op}));
}

int MPI_Iexscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(
        &call, __func__,
        combine(&call, FERRY_EXSCAN, (operands){sendbuf, recvbuf, count, datatype, op}));
}

/* In place, Ferry leaves the result where this rank's share was: `before` elements on. */
INLINE void *result_in_place(collective *call, const operands *given, const reduction *how,
                             size_t before)
{
    call->held.buffer = given->out;
    call->held.offset = before * how->extent;
    call->held.bytes = before > 0 ? (size_t)given->count * how->extent : 0;
    return share_at(given->out, call->held.offset);
}

INLINE int reduce_scatter_block(collective *call, operands given)
{
    reduction how;
    TRY(collective_begin(call));
    TRY(prepare(call, &given, true, &how));
    if (given.in == given.out)
        given.out =
            result_in_place(call, &given, &how, (size_t)call->comm->rank * (size_t)given.count);
    return RUN(call, reduce_scatter, given.in, given.out, elements(given.count, &how), how.type,
               how.op);
}

int MPI_Reduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(
        &call, __func__,
        reduce_scatter_block(&call, (operands){sendbuf, recvbuf, recvcount, datatype, op}));
}

int MPI_Ireduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount,
                              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(
        &call, __func__,
        reduce_scatter_block(&call, (operands){sendbuf, recvbuf, recvcount, datatype, op}));
}

INLINE int reduce_scatter(collective *call, operands given, const int *counts)
{
    reduction how;
    TRY(collective_begin(call));
    TRY(check_given(counts, "recvcounts"));
    given.count = counts[call->comm->rank];
    TRY(prepare(call, &given, true, &how));
    ferry_shares32 shares = {.counts = counts};
    TRY(set_unit(&shares, how.parts, call->comm->size));
    if (given.in == given.out) {
        size_t before = 0;
        for (int rank = 0; rank < call->comm->rank; rank++)
            before += (size_t)counts[rank];
        given.out = result_in_place(call, &given, &how, before);
    }
    return collective_run32(call, &(ferry_call32){.collective = FERRY_REDUCE_SCATTERV,
                                                  .in = given.in,
                                                  .in_shares = shares,
                                                  .out = given.out,
                                                  .type = how.type,
                                                  .op = how.op});
}

int MPI_Reduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[],
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(
        &call, __func__,
        reduce_scatter(&call, (operands){sendbuf, recvbuf, 0, datatype, op}, recvcounts));
}

int MPI_Ireduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[],
                        MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(
        &call, __func__,
        reduce_scatter(&call, (operands){sendbuf, recvbuf, 0, datatype, op}, recvcounts));
}

static int reduce_local(collective *call, operands given)
{
    reduction how;
    TRY(collective_begin(call));
    TRY(check_not_in_place(given.in));
    TRY(prepare(call, &given, true, &how));
    return from_ferry(
        ferry_reduce_local(given.in, given.out, elements(given.count, &how), how.type, how.op));
}

int MPI_Reduce_local(const void *inbuf, void *inoutbuf, int count, MPI_Datatype datatype, MPI_Op op)
{
    collective call = blocking(MPI_COMM_WORLD);
    return collective_end(&call, __func__,
                          reduce_local(&call, (operands){inbuf, inoutbuf, count, datatype, op}));
}
