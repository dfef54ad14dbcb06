/* The collectives that move shares with counts and displacements of their own. */
#include "block.h"
#include "collective.h"

typedef struct {
    const void *buffer;
    const int *counts, *displacements;
    MPI_Datatype type;
} blocks;

__attribute__((noinline)) int check_shares(ferry_shares32 shares, int ranks)
{
    for (int rank = 0; shares.counts && rank < ranks; rank++) {
        const int count = shares.counts[rank];
        TRY(check_count(count));
        const int64_t first = shares.offsets && count > 0 ? shares.offsets[rank] : 0;
        ptrdiff_t reach = 0;
        if (__builtin_mul_overflow(first, shares.unit, &reach) ||
            __builtin_mul_overflow(first + count, shares.unit, &reach))
            return FAIL(MPI_ERR_COUNT, "the shares reach further than memory can");
    }
    return MPI_SUCCESS;
}

/* Describes them in bytes. */
INLINE int find_shares(const collective *call, blocks given, ferry_shares32 *shares)
{
    size_t extent = 0;
    TRY(datatype_measure(1, given.type, &extent));
    TRY(check_not_in_place(given.buffer));
    if (!given.counts || !given.displacements)
        return FAIL(MPI_ERR_ARG, "the array of counts or of displacements is NULL");
    *shares = (ferry_shares32){.counts = given.counts, .offsets = given.displacements};
    return set_unit(shares, extent, call->comm->size);
}

INLINE int measure_own(const collective *call, ferry_shares32 shares, size_t *bytes)
{
    return measure_elements(shares.counts[call->comm->rank], shares.unit, bytes);
}

/* A gather or a scatter. `all` is looked at only on a rank that holds it. */
INLINE int move(collective *call, ferry_collective kind, block mine, blocks all, int root)
{
    const bool gathers = kind != FERRY_SCATTERV;
    TRY(collective_begin_rooted(call, root));
    const int me = call->comm->rank;
    ferry_call32 moved = {.collective = kind, .type = FERRY_BYTE, .root = root};
    ferry_shares32 *const shares = gathers ? &moved.out_shares : &moved.in_shares;
    void *own = (void *)mine.buffer;
    if (kind == FERRY_ALLGATHERV || me == root) {
        TRY(find_shares(call, all, shares));
        TRY(measure_own(call, *shares, &moved.count));
        const size_t offset = moved.count > 0 ? (size_t)all.displacements[me] * shares->unit : 0;
        TRY(block_match(mine, gathers, share_at(all.buffer, offset), moved.count, &own));
    } else {
        TRY(block_measure(mine, &moved.count));
    }
    moved.in = gathers ? own : all.buffer;
    moved.out = gathers ? (void *)all.buffer : own;
    return collective_run32(call, &moved);
}

int MPI_Gatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root,
                MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          move(&call, FERRY_GATHERV, (block){sendbuf, sendcount, sendtype},
                               (blocks){recvbuf, recvcounts, displs, recvtype}, root));
}

int MPI_Igatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root,
                 MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          move(&call, FERRY_GATHERV, (block){sendbuf, sendcount, sendtype},
                               (blocks){recvbuf, recvcounts, displs, recvtype}, root));
}

int MPI_Scatterv(const void *sendbuf, const int sendcounts[], const int displs[],
                 MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
                 int root, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          move(&call, FERRY_SCATTERV, (block){recvbuf, recvcount, recvtype},
                               (blocks){sendbuf, sendcounts, displs, sendtype}, root));
}

int MPI_Iscatterv(const void *sendbuf, const int sendcounts[], const int displs[],
                  MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
                  int root, MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          move(&call, FERRY_SCATTERV, (block){recvbuf, recvcount, recvtype},
                               (blocks){sendbuf, sendcounts, displs, sendtype}, root));
}

int MPI_Allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                   const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          move(&call, FERRY_ALLGATHERV, (block){sendbuf, sendcount, sendtype},
                               (blocks){recvbuf, recvcounts, displs, recvtype}, 0));
}

int MPI_Iallgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                    const int recvcounts[], const int displs[], MPI_Datatype recvtype,
                    MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          move(&call, FERRY_ALLGATHERV, (block){sendbuf, sendcount, sendtype},
                               (blocks){recvbuf, recvcounts, displs, recvtype}, 0));
}

INLINE int alltoallv(collective *call, blocks sent, blocks received)
{
    if (sent.buffer == MPI_IN_PLACE)
        sent = received;
    ferry_call32 moved = {.collective = FERRY_ALLTOALLV,
                          .type = FERRY_BYTE,
                          .in = sent.buffer,
                          .out = (void *)received.buffer};
    TRY(collective_begin(call));
    TRY(find_shares(call, received, &moved.out_shares));
    TRY(find_shares(call, sent, &moved.in_shares));
    const int class = collective_run32(call, &moved);
    if (class != MPI_ERR_BUFFER)
        return class;
    size_t own_sent = 0;
    size_t own_received = 0;
    TRY(measure_own(call, moved.in_shares, &own_sent));
    TRY(measure_own(call, moved.out_shares, &own_received));
    TRY(check_own_share(own_sent, own_received));
    return class;
}

int MPI_Alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[],
                  MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
                  MPI_Datatype recvtype, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          alltoallv(&call, (blocks){sendbuf, sendcounts, sdispls, sendtype},
                                    (blocks){recvbuf, recvcounts, rdispls, recvtype}));
}

int MPI_Ialltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[],
                   MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
                   const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          alltoallv(&call, (blocks){sendbuf, sendcounts, sdispls, sendtype},
                                    (blocks){recvbuf, recvcounts, rdispls, recvtype}));
}
