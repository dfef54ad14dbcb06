/* The collectives that move the same number of bytes for every rank. */
#include "block.h"
#include "collective.h"

INLINE int barrier(collective *call)
{
    TRY(collective_begin(call));
    return from_ferry(call->blocks ? ferry_barrier(call->comm->ferry)
                                   : ferry_ibarrier(call->comm->ferry, call->place));
}

int MPI_Barrier(MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__, barrier(&call));
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__, barrier(&call));
}

INLINE int bcast(collective *call, block data, int root)
{
    size_t bytes = 0;
    TRY(collective_begin_rooted(call, root));
    TRY(block_measure(data, &bytes));
    return RUN(call, bcast, (void *)data.buffer, bytes, FERRY_BYTE, root);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__, bcast(&call, (block){buffer, count, datatype}, root));
}

int MPI_Ibcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
               MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__, bcast(&call, (block){buffer, count, datatype}, root));
}

/* A gather or a scatter. `all` is looked at only on a rank that holds it. */
INLINE int move(collective *call, ferry_collective kind, block mine, block all, int root)
{
    void *own = (void *)mine.buffer;
    size_t bytes = 0;
    TRY(collective_begin_rooted(call, root));
    const int me = call->comm->rank;
    const bool holds_all = kind == FERRY_ALLGATHER || me == root;
    TRY(block_measure(holds_all ? all : mine, &bytes));
    if (holds_all)
        TRY(block_match(mine, kind != FERRY_SCATTER, share_at(all.buffer, (size_t)me * bytes),
                        bytes, &own));
    if (kind == FERRY_SCATTER)
        return RUN(call, scatter, all.buffer, own, bytes, FERRY_BYTE, root);
    if (kind == FERRY_GATHER)
        return RUN(call, gather, own, (void *)all.buffer, bytes, FERRY_BYTE, root);
    return RUN(call, allgather, own, (void *)all.buffer, bytes, FERRY_BYTE);
}

int MPI_Gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
               int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          move(&call, FERRY_GATHER, (block){sendbuf, sendcount, sendtype},
                               (block){recvbuf, recvcount, recvtype}, root));
}

int MPI_Igather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          move(&call, FERRY_GATHER, (block){sendbuf, sendcount, sendtype},
                               (block){recvbuf, recvcount, recvtype}, root));
}

int MPI_Scatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          move(&call, FERRY_SCATTER, (block){recvbuf, recvcount, recvtype},
                               (block){sendbuf, sendcount, sendtype}, root));
}

int MPI_Iscatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                 MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          move(&call, FERRY_SCATTER, (block){recvbuf, recvcount, recvtype},
                               (block){sendbuf, sendcount, sendtype}, root));
}

int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          move(&call, FERRY_ALLGATHER, (block){sendbuf, sendcount, sendtype},
                               (block){recvbuf, recvcount, recvtype}, 0));
}

int MPI_Iallgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                   int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          move(&call, FERRY_ALLGATHER, (block){sendbuf, sendcount, sendtype},
                               (block){recvbuf, recvcount, recvtype}, 0));
}

INLINE int alltoall(collective *call, block sent, block received)
{
    void *const out = (void *)received.buffer;
    void *in = NULL;
    size_t bytes = 0;
    TRY(collective_begin(call));
    TRY(block_measure(received, &bytes));
    TRY(block_match(sent, true, out, bytes, &in));
    return RUN(call, alltoall, in, out, bytes, FERRY_BYTE);
}

int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          alltoall(&call, (block){sendbuf, sendcount, sendtype},
                                   (block){recvbuf, recvcount, recvtype}));
}

int MPI_Ialltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          alltoall(&call, (block){sendbuf, sendcount, sendtype},
                                   (block){recvbuf, recvcount, recvtype}));
}
