/* The collectives' entry points. Each is described once, for all three of its forms. */
#include "collectives/direct.h"
#include "environment/info.h"

/* `described` is written out for each way, so that the short one never builds it in memory. */
#define FORMS(DEFINE, blocking, starting, described, ...)                                \
    DEFINE(blocking, __VA_ARGS__)                                                        \
    {                                                                                    \
        const ferry_status status = direct_blocking(described, comm);                    \
        return END_ON(comm, UNLIKELY(status == NOT_DIRECT)                               \
                                ? collective_make(described, comm, BLOCKING, NULL)       \
                                : from_ferry(status));                                   \
    }                                                                                    \
    DEFINE(starting, __VA_ARGS__, MPI_Request *request)                                  \
    {                                                                                    \
        const ferry_status status = direct_start(described, comm, request);              \
        return END_ON(comm, UNLIKELY(status == NOT_DIRECT)                               \
                                ? collective_make(described, comm, NONBLOCKING, request) \
                                : from_ferry(status));                                   \
    }                                                                                    \
    DEFINE(blocking##_init, __VA_ARGS__, MPI_Info info, MPI_Request *request)            \
    {                                                                                    \
        NEED_ON(comm, info_check(info));                                                 \
        return END_ON(comm, collective_make(described, comm, PERSISTENT, request));      \
    }

#define COLLECTIVE(blocking, starting, described, ...) \
    FORMS(COUNTED, blocking, starting, described, __VA_ARGS__, MPI_Comm comm)
#define AS(its_kind, ...) (&(const collective_call){.kind = FERRY_##its_kind, __VA_ARGS__})

/* Each group of parameters, and its description. */
#define SEND const void *sendbuf, count_type sendcount, MPI_Datatype sendtype
#define SENT .send = {sendbuf, sendcount, .type = sendtype}
#define SEND_V                                                                             \
    const void *sendbuf, const count_type sendcounts[], const displacement_type sdispls[], \
        MPI_Datatype sendtype
#define SENT_V .send = {sendbuf, 0, sendtype, NUMBERS(sendcounts), NUMBERS(sdispls), NULL}
#define SEND_W(displacement)                                                          \
    const void *sendbuf, const count_type sendcounts[], const displacement sdispls[], \
        const MPI_Datatype sendtypes[]
#define SENT_W .send = {sendbuf, 0, 0, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes}
#define RECEIVE void *recvbuf, count_type recvcount, MPI_Datatype recvtype
#define RECEIVED .receive = {recvbuf, recvcount, .type = recvtype}
#define RECEIVE_V                                                                    \
    void *recvbuf, const count_type recvcounts[], const displacement_type rdispls[], \
        MPI_Datatype recvtype
#define RECEIVED_V .receive = {recvbuf, 0, recvtype, NUMBERS(recvcounts), NUMBERS(rdispls), NULL}
#define RECEIVE_W(displacement)                                                 \
    void *recvbuf, const count_type recvcounts[], const displacement rdispls[], \
        const MPI_Datatype recvtypes[]
#define RECEIVED_W .receive = {recvbuf, 0, 0, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes}
#define COMBINE \
    const void *sendbuf, void *recvbuf, count_type count, MPI_Datatype datatype, MPI_Op op
#define COMBINED                                                                               \
    .send = {sendbuf, count, .type = datatype}, .receive = {recvbuf, count, .type = datatype}, \
    .op = op
#define NEIGHBORS .is_among_neighbors = true

#ifndef WIDE_COUNTS
FORMS(ENTRY, Barrier, Ibarrier, AS(BARRIER, .root = 0), MPI_Comm comm)
#endif

COLLECTIVE(Bcast, Ibcast,
           AS(BCAST, .send = {buffer, count, .type = datatype},
              .receive = {buffer, count, .type = datatype}, .root = root),
           void *buffer, count_type count, MPI_Datatype datatype, int root)
COLLECTIVE(Gather, Igather, AS(GATHER, SENT, RECEIVED, .root = root), SEND, RECEIVE, int root)
COLLECTIVE(Gatherv, Igatherv, AS(GATHERV, SENT, RECEIVED_V, .root = root), SEND, RECEIVE_V,
           int root)
COLLECTIVE(Scatter, Iscatter, AS(SCATTER, SENT, RECEIVED, .root = root), SEND, RECEIVE, int root)
COLLECTIVE(Scatterv, Iscatterv, AS(SCATTERV, SENT_V, RECEIVED, .root = root), SEND_V, RECEIVE,
           int root)
COLLECTIVE(Allgather, Iallgather, AS(ALLGATHER, SENT, RECEIVED), SEND, RECEIVE)
COLLECTIVE(Allgatherv, Iallgatherv, AS(ALLGATHERV, SENT, RECEIVED_V), SEND, RECEIVE_V)
COLLECTIVE(Alltoall, Ialltoall, AS(ALLTOALL, SENT, RECEIVED), SEND, RECEIVE)
COLLECTIVE(Alltoallv, Ialltoallv, AS(ALLTOALLV, SENT_V, RECEIVED_V), SEND_V, RECEIVE_V)
COLLECTIVE(Alltoallw, Ialltoallw, AS(ALLTOALLV, SENT_W, RECEIVED_W, .has_types = true),
           SEND_W(displacement_type), RECEIVE_W(displacement_type))

COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, AS(ALLGATHER, SENT, RECEIVED, NEIGHBORS), SEND,
           RECEIVE)
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, AS(ALLGATHERV, SENT, RECEIVED_V, NEIGHBORS),
           SEND, RECEIVE_V)
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, AS(ALLTOALL, SENT, RECEIVED, NEIGHBORS), SEND,
           RECEIVE)
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, AS(ALLTOALLV, SENT_V, RECEIVED_V, NEIGHBORS),
           SEND_V, RECEIVE_V)
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw,
           AS(ALLTOALLV, SENT_W, RECEIVED_W, NEIGHBORS, .has_types = true), SEND_W(MPI_Aint),
           RECEIVE_W(MPI_Aint))

COLLECTIVE(Reduce, Ireduce, AS(REDUCE, COMBINED, .root = root), COMBINE, int root)
COLLECTIVE(Allreduce, Iallreduce, AS(ALLREDUCE, COMBINED), COMBINE)
COLLECTIVE(Scan, Iscan, AS(SCAN, COMBINED), COMBINE)
COLLECTIVE(Exscan, Iexscan, AS(EXSCAN, COMBINED), COMBINE)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, AS(REDUCE_SCATTER, COMBINED), COMBINE)
COLLECTIVE(Reduce_scatter, Ireduce_scatter,
           AS(REDUCE_SCATTERV, .send = {sendbuf, .type = datatype},
              .receive = {recvbuf, .type = datatype, .counts = NUMBERS(recvcounts)}, .op = op),
           const void *sendbuf, void *recvbuf, const count_type recvcounts[], MPI_Datatype datatype,
           MPI_Op op)

COUNTED(Reduce_local, const void *inbuf, void *inoutbuf, count_type count, MPI_Datatype datatype,
        MPI_Op op)
{
    type_info *type = NULL;
    NEED(datatype_find(datatype, &type));
    if (!type->is_plain || count < 0 || inbuf == MPI_IN_PLACE || inoutbuf == MPI_IN_PLACE ||
        !process.world)
        return END(
            collective_reduce_local(AS(ALLREDUCE, .send = {inbuf, count, .type = datatype},
                                       .receive = {inoutbuf, count, .type = datatype}, .op = op)));
    reduction how;
    op_binding *binding = NULL;
    NEED(op_find(op, type, &how, &binding));
    const ferry_status status =
        ferry_reduce_local(inbuf, inoutbuf, (size_t)count * how.parts, how.type, how.op);
    if (binding)
        op_release(binding);
    return END(from_ferry(status));
}
