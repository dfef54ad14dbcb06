/* The collectives that move shares with counts and displacements of their own. */
#include "block.h"
#include "collective.h"
#include "widen.h"

#include <limits.h>

typedef struct {
    const void *buffer;
    const int *counts, *displacements;
    MPI_Datatype type;
} blocks;

/* The same for Ferry, in bytes. Its offsets cannot be negative, so `base` may lie before `buffer`.
 */
typedef struct {
    char *base;
    size_t *counts, *offsets;
} layout;

/* For any arguments, and slowly. Offsets count from the lowest share, which is `shift` bytes on. */
__attribute__((noinline)) static int lay_out_from_lowest(const int *counts,
                                                         const int *displacements, int ranks,
                                                         size_t extent, size_t *room,
                                                         ptrdiff_t *shift)
{
    int64_t lowest = INT_MAX;
    int64_t end = INT_MIN;
    for (int rank = 0; rank < ranks; rank++) {
        TRY(check_count(counts[rank]));
        const int64_t first = displacements[rank];
        if (counts[rank] > 0) {
            lowest = first < lowest ? first : lowest;
            end = first + counts[rank] > end ? first + counts[rank] : end;
        }
    }
    if (end < lowest)
        lowest = end = 0;
    ptrdiff_t span = 0;
    if (__builtin_mul_overflow(lowest, extent, shift) ||
        __builtin_mul_overflow(end - lowest, extent, &span))
        return FAIL(MPI_ERR_COUNT, "the shares reach further than memory can");

    for (int rank = 0; rank < ranks; rank++) {
        const int64_t first = counts[rank] > 0 ? displacements[rank] - lowest : 0;
        room[rank] = (size_t)counts[rank] * extent;
        room[ranks + rank] = (size_t)first * extent;
    }
    return MPI_SUCCESS;
}

/* `room` has two entries a rank. With `from_lowest`, the base is that of a share that is not empty,
 * if there is one. The quick way takes the first share for the lowest. */
INLINE int lay_out(blocks given, int ranks, bool from_lowest, size_t *room, layout *made)
{
    size_t extent = 0;
    TRY(datatype_measure(1, given.type, &extent));
    TRY(check_not_in_place(given.buffer));
    if (!given.counts || !given.displacements)
        return FAIL(MPI_ERR_ARG, "the array of counts or of displacements is NULL");
    const bool shifts = from_lowest || given.displacements[0] < 0;
    const int origin = shifts ? given.displacements[0] : 0;
    ptrdiff_t shift = 0;
    if (extent <= INT_MAX && (!shifts || given.counts[0] > 0) &&
        widen(given.counts, given.displacements, origin, ranks, (uint32_t)extent, room))
        shift = origin * (ptrdiff_t)extent;
    else
        TRY(lay_out_from_lowest(given.counts, given.displacements, ranks, extent, room, &shift));
    *made = (layout){given.buffer ? (char *)given.buffer + shift : NULL, room, room + ranks};
    return MPI_SUCCESS;
}

/* Both buffers of a gather or a scatter. */
typedef struct {
    void *own;
    size_t bytes;
    layout all;
} sides;

/* `all` is looked at only on a rank that `holds_all`. */
INLINE int find_sides(collective *call, bool holds_all, block mine, bool is_sent, blocks all,
                      share_room *on_stack, sides *found)
{
    found->own = (void *)mine.buffer;
    found->all = (layout){0};
    if (!holds_all)
        return block_measure(mine, &found->bytes);
    const int me = call->comm->rank;
    size_t *room = NULL;
    TRY(collective_find_room(call, 2, on_stack, &room));
    TRY(lay_out(all, call->comm->size, false, room, &found->all));
    found->bytes = found->all.counts[me];
    return block_match(mine, is_sent, share_at(found->all.base, found->all.offsets[me]),
                       found->bytes, &found->own);
}

INLINE int gatherv(collective *call, block mine, blocks all, int root)
{
    sides s;
    share_room room;
    TRY(collective_begin_rooted(call, root));
    TRY(find_sides(call, call->comm->rank == root, mine, true, all, &room, &s));
    return RUN(call, gatherv, s.own, s.bytes, s.all.base, s.all.counts, s.all.offsets, FERRY_BYTE,
               root);
}

int MPI_Gatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root,
                MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          gatherv(&call, (block){sendbuf, sendcount, sendtype},
                                  (blocks){recvbuf, recvcounts, displs, recvtype}, root));
}

int MPI_Igatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root,
                 MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          gatherv(&call, (block){sendbuf, sendcount, sendtype},
                                  (blocks){recvbuf, recvcounts, displs, recvtype}, root));
}

INLINE int scatterv(collective *call, blocks all, block mine, int root)
{
    sides s;
    share_room room;
    TRY(collective_begin_rooted(call, root));
    TRY(find_sides(call, call->comm->rank == root, mine, false, all, &room, &s));
    return RUN(call, scatterv, s.all.base, s.all.counts, s.all.offsets, s.own, s.bytes, FERRY_BYTE,
               root);
}

int MPI_Scatterv(const void *sendbuf, const int sendcounts[], const int displs[],
                 MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
                 int root, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          scatterv(&call, (blocks){sendbuf, sendcounts, displs, sendtype},
                                   (block){recvbuf, recvcount, recvtype}, root));
}

int MPI_Iscatterv(const void *sendbuf, const int sendcounts[], const int displs[],
                  MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
                  int root, MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          scatterv(&call, (blocks){sendbuf, sendcounts, displs, sendtype},
                                   (block){recvbuf, recvcount, recvtype}, root));
}

INLINE int allgatherv(collective *call, block mine, blocks all)
{
    sides s;
    share_room room;
    TRY(collective_begin(call));
    TRY(find_sides(call, true, mine, true, all, &room, &s));
    return RUN(call, allgatherv, s.own, s.bytes, s.all.base, s.all.counts, s.all.offsets,
               FERRY_BYTE);
}

int MPI_Allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                   const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm)
{
    collective call = blocking(comm);
    return collective_end(&call, __func__,
                          allgatherv(&call, (block){sendbuf, sendcount, sendtype},
                                     (blocks){recvbuf, recvcounts, displs, recvtype}));
}

int MPI_Iallgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                    const int recvcounts[], const int displs[], MPI_Datatype recvtype,
                    MPI_Comm comm, MPI_Request *request)
{
    collective call = starting(comm, request);
    return collective_end(&call, __func__,
                          allgatherv(&call, (block){sendbuf, sendcount, sendtype},
                                     (blocks){recvbuf, recvcounts, displs, recvtype}));
}

INLINE int alltoallv(collective *call, blocks sent, blocks received)
{
    share_room on_stack;
    size_t *room = NULL;
    layout out;
    TRY(collective_begin(call));
    const int ranks = call->comm->size;
    const int me = call->comm->rank;
    TRY(collective_find_room(call, 4, &on_stack, &room));
    /* Ferry takes equal bases for in place. */
    const bool one_buffer = sent.buffer == received.buffer;
    TRY(lay_out(received, ranks, one_buffer, room, &out));
    layout in = out;
    if (sent.buffer != MPI_IN_PLACE) {
        TRY(lay_out(sent, ranks, one_buffer, out.offsets + ranks, &in));
        if (in.base == out.base && !one_buffer) {
            TRY(lay_out(received, ranks, true, out.counts, &out));
            TRY(lay_out(sent, ranks, true, in.counts, &in));
        }
    }
    TRY(check_own_share(in.counts[me], out.counts[me]));
    return RUN(call, alltoallv, in.base, in.counts, in.offsets, out.base, out.counts, out.offsets,
               FERRY_BYTE);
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
