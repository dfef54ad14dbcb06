/* The collectives that move data: in place and not, with types that differ from side to side and
 * from rank to rank, and with shares in reverse order on both sides of the buffer's address. */
#include "transcript.h"

#include <string.h>

enum { SLOT = 8, ROOM = MOST_RANKS * SLOT };

/* Everyone's shares, counted in pairs of ints. */
typedef struct {
    int counts[MOST_RANKS], displacements[MOST_RANKS];
    int values[ROOM];
    int *address;
} shares;

static MPI_Datatype pair;

static int value(int from, int to, int i)
{
    return 1000 * from + 100 * to + i;
}

/* Equal shares of 2 pairs or, if they vary, of 0 to 2 that depend on `partner`. All is UNTOUCHED.
 */
static void lay_out(shares *s, int varies, int partner)
{
    s->address = varies ? s->values + size / 2 * SLOT : s->values;
    for (int r = 0; r < size; r++) {
        s->counts[r] = varies ? (r + partner + 1) % 3 : 2;
        s->displacements[r] = varies ? (size - 1 - r - size / 2) * SLOT / 2 : 2 * r;
    }
    for (int i = 0; i < ROOM; i++)
        s->values[i] = UNTOUCHED;
}

static int *fill(shares *s, int share, int from, int to)
{
    int *const start = s->address + 2 * s->displacements[share];
    for (int i = 0; i < 2 * s->counts[share]; i++)
        start[i] = value(from, to, i);
    return start;
}

static int same(const shares *a, const shares *b)
{
    return memcmp(a->values, b->values, sizeof a->values) == 0;
}

/* A root of -1 stands for allgather. What the standard says is ignored is given as nonsense. */
static void gather(int varies, int in_place, int root)
{
    shares all, wanted;
    lay_out(&all, varies, 0);
    lay_out(&wanted, varies, 0);
    for (int r = 0; r < size; r++)
        fill(&wanted, r, r, 0);
    const int holds = root < 0 || rank == root;
    const void *own = fill(in_place && holds ? &all : &wanted, rank, rank, 0);
    int count = (rank % 2 + 1) * all.counts[rank];
    MPI_Datatype type = rank % 2 ? MPI_INT : MPI_2INT;
    if (in_place && holds) {
        own = MPI_IN_PLACE;
        count = 0;
        type = MPI_DATATYPE_NULL;
    }
    int *const out = holds ? all.address : NULL;
    MPI_Datatype out_type = holds ? pair : MPI_DATATYPE_NULL;
    if (root < 0 && varies)
        EITHER(MPI_Allgatherv, MPI_Iallgatherv, own, count, type, out, all.counts,
               all.displacements, pair, MPI_COMM_WORLD);
    else if (root < 0)
        EITHER(MPI_Allgather, MPI_Iallgather, own, count, type, out, 2, pair, MPI_COMM_WORLD);
    else if (varies)
        EITHER(MPI_Gatherv, MPI_Igatherv, own, count, type, out, holds ? all.counts : NULL,
               holds ? all.displacements : NULL, out_type, root, MPI_COMM_WORLD);
    else
        EITHER(MPI_Gather, MPI_Igather, own, count, type, out, holds ? 2 : -1, out_type, root,
               MPI_COMM_WORLD);
    if (holds)
        EXPECT(same(&all, &wanted), 1);
}

static void scatter(int varies, int in_place, int root)
{
    shares all, got, wanted;
    lay_out(&all, varies, 0);
    lay_out(&got, varies, 0);
    lay_out(&wanted, varies, 0);
    for (int r = 0; r < size; r++)
        fill(&all, r, root, r);
    const shares before = all;
    const int holds = rank == root, stays = in_place && holds;
    if (!stays)
        fill(&wanted, rank, root, rank);
    void *const own = stays ? MPI_IN_PLACE : got.address + 2 * got.displacements[rank];
    MPI_Datatype type = stays ? MPI_DATATYPE_NULL : MPI_INT,
                 in_type = holds ? pair : MPI_DATATYPE_NULL;
    const int *const in = holds ? all.address : NULL;
    if (varies)
        EITHER(MPI_Scatterv, MPI_Iscatterv, in, holds ? all.counts : NULL,
               holds ? all.displacements : NULL, in_type, own, 2 * all.counts[rank], type, root,
               MPI_COMM_WORLD);
    else
        EITHER(MPI_Scatter, MPI_Iscatter, in, holds ? 2 : -1, in_type, own, 4, type, root,
               MPI_COMM_WORLD);
    EXPECT(same(&got, &wanted) && same(&all, &before), 1);
}

static void scatter_from_read_only_memory(void)
{
    static const int constants[MOST_RANKS] = {10, 11, 12, 13, 14, 15, 16, 17};
    int got = 10;
    EITHER(MPI_Scatter, MPI_Iscatter, constants, 1, MPI_INT, rank == 0 ? MPI_IN_PLACE : &got, 1,
           MPI_INT, 0, MPI_COMM_WORLD);
    EXPECT(got, 10 + rank);
}

static void alltoall(int varies, int in_place)
{
    shares sent, got, wanted;
    int counts[MOST_RANKS], displacements[MOST_RANKS];
    lay_out(&sent, varies, rank);
    lay_out(&got, varies, rank);
    lay_out(&wanted, varies, rank);
    for (int r = 0; r < size; r++) {
        fill(in_place ? &got : &sent, r, rank, r);
        fill(&wanted, r, r, rank);
        counts[r] = 2 * sent.counts[r];
        displacements[r] = 2 * sent.displacements[r];
    }
    const void *const in = in_place ? MPI_IN_PLACE : sent.address;
    MPI_Datatype type = in_place ? MPI_DATATYPE_NULL : MPI_INT;
    if (varies)
        EITHER(MPI_Alltoallv, MPI_Ialltoallv, in, in_place ? NULL : counts,
               in_place ? NULL : displacements, type, got.address, got.counts, got.displacements,
               pair, MPI_COMM_WORLD);
    else
        EITHER(MPI_Alltoall, MPI_Ialltoall, in, 4, type, got.address, 2, pair, MPI_COMM_WORLD);
    EXPECT(same(&got, &wanted), 1);
}

static void bcast(int root)
{
    int values[4] = {rank, rank, rank, rank};
    EITHER(MPI_Bcast, MPI_Ibcast, values, rank % 2 ? 4 : 2, rank % 2 ? MPI_INT : pair, root,
           MPI_COMM_WORLD);
    EXPECT(values[0] == root && values[3] == root, 1);
    EITHER(MPI_Bcast, MPI_Ibcast, NULL, 0, MPI_INT, root, MPI_COMM_WORLD);
}

void test_movement(void)
{
    pair = contiguous(2, MPI_INT);
    EITHER(MPI_Barrier, MPI_Ibarrier, MPI_COMM_WORLD);
    bcast(size - 1);
    scatter_from_read_only_memory();
    for (int varies = 0; varies < 2; varies++)
        for (int in_place = 0; in_place < 2; in_place++) {
            gather(varies, in_place, -1);
            alltoall(varies, in_place);
            for (int root = 0; root < size; root++) {
                gather(varies, in_place, root);
                scatter(varies, in_place, root);
            }
        }
    MPI_Type_free(&pair);
}
