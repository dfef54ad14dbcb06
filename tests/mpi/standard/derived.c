/* Derived datatypes in collectives, packing, and the elements of a message. */
#include "transcript.h"

#include <string.h>

static MPI_Datatype spaced; /* an int, and a hole after it */

typedef struct {
    int value, hole;
} cell;

static void fill(cell *cells, int count, int first, int step)
{
    for (int i = 0; i < count; i++)
        cells[i] = (cell){first + i * step, UNTOUCHED};
}

static int holds(const cell *cells, int count, int first, int step)
{
    for (int i = 0; i < count; i++)
        if (cells[i].value != first + i * step || cells[i].hole != UNTOUCHED)
            return 0;
    return 1;
}

/* Ranks give the same signature in different types. */
static void movement(void)
{
    cell cells[2 * MOST_RANKS];
    int plain[2 * MOST_RANKS] = {10 * rank, 10 * rank + 5};
    const int root = size - 1;
    fill(cells, 2, 0, 0);
    EITHER(MPI_Bcast, MPI_Ibcast, rank == root ? (void *)plain : cells, 2,
           rank == root ? MPI_INT : spaced, root, MPI_COMM_WORLD);
    EXPECT(rank == root || holds(cells, 2, 10 * root, 5), 1);

    fill(cells, 2 * size, -1, 0);
    EITHER(MPI_Gather, MPI_Igather, plain, 2, MPI_INT, cells, 2, spaced, root, MPI_COMM_WORLD);
    EXPECT(rank != root || holds(cells, 2 * size, 0, 5), 1);

    fill(cells, size, 7, 1);
    EITHER(MPI_Scatter, MPI_Iscatter, cells, 1, spaced, rank == root ? MPI_IN_PLACE : plain, 1,
           MPI_INT, root, MPI_COMM_WORLD);
    EXPECT(rank == root ? holds(cells, size, 7, 1) : plain[0] == 7 + rank, 1);

    fill(cells, size, 3 * rank, 0);
    EITHER(MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, 0, MPI_INT, cells, 1, spaced,
           MPI_COMM_WORLD);
    EXPECT(holds(cells, size, 0, 3), 1);

    fill(cells, 2 * size, 100 * rank, 1);
    EITHER(MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, 0, MPI_INT, cells, 2, spaced, MPI_COMM_WORLD);
    EXPECT(holds(cells + 2 * left, 2, 100 * left + 2 * rank, 1), 1);
}

static void types_for_each_rank(void)
{
    cell cells[2 * MOST_RANKS];
    int plain[2 * MOST_RANKS], twos[MOST_RANKS], from[MOST_RANKS], to[MOST_RANKS];
    MPI_Datatype ints[MOST_RANKS], types[MOST_RANKS];
    fill(cells, 2 * size, 0, 0);
    for (int r = 0; r < size; r++) {
        plain[2 * r] = plain[2 * r + 1] = 100 * rank + r;
        twos[r] = 2;
        from[r] = 2 * r * (int)sizeof(int);
        to[r] = 2 * (size - 1 - r) * (int)sizeof(cell);
        ints[r] = MPI_INT;
        types[r] = r % 2 ? MPI_INT : spaced;
    }
    EITHER(MPI_Alltoallw, MPI_Ialltoallw, plain, twos, from, ints, cells, twos, to, types,
           MPI_COMM_WORLD);
    for (int r = 0; r < size; r++) {
        const cell *const got = cells + 2 * (size - 1 - r);
        EXPECT(r % 2 ? got->hole == 100 * r + rank && got[1].value == 0
                     : holds(got, 2, 100 * r + rank, 0),
               1);
    }
}

/* It appends the digits of the right to those of the left. */
static void append_digit(void *in, void *inout, int *length, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *length; i++) {
        int *const right_value = &((cell *)inout)[i].value, scale = 10;
        while (scale <= *right_value)
            scale *= 10;
        *right_value += scale * ((cell *)in)[i].value;
    }
}

static void reductions(void)
{
    cell in[MOST_RANKS], out[MOST_RANKS];
    int so_far = 0, all = 0;
    MPI_Op op;
    MPI_Op_create(append_digit, 0, &op);
    for (int r = 0; r < size; r++) {
        all = 10 * all + r + 1;
        so_far = r == rank ? all : so_far;
    }
    fill(in, size, rank + 1, 0);
    fill(out, size, 0, 0);
    EITHER(MPI_Allreduce, MPI_Iallreduce, in, out, size, spaced, op, MPI_COMM_WORLD);
    EXPECT(holds(out, size, all, 0), 1);
    EITHER(MPI_Scan, MPI_Iscan, in, out, size, spaced, op, MPI_COMM_WORLD);
    EXPECT(holds(out, size, so_far, 0), 1);
    EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, 1, spaced, op,
           MPI_COMM_WORLD);
    EXPECT(holds(out, 1, all, 0), 1);
    fill(out, 2, 9, 0);
    MPI_Reduce_local(in, out, size > 1 ? 2 : 1, spaced, op);
    EXPECT(holds(out, 1, 10 * (rank + 1) + 9, 0), 1);
    MPI_Op_free(&op);
}

static void addresses_and_elements(void)
{
    static short first;
    double second[2] = {0, 0};
    MPI_Aint places[2];
    MPI_Datatype both, shorter;
    MPI_Status status;
    int elements = 0;
    MPI_Get_address(&first, &places[0]);
    MPI_Get_address(second, &places[1]);
    MPI_Type_create_struct(2, (int[]){1, 2}, places, (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE},
                           &both);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE}, &shorter);
    MPI_Type_commit(&both);
    MPI_Type_commit(&shorter);
    const struct {
        short first;
        double second;
    } sent = {(short)(rank + 1), rank + 0.5};
    MPI_Sendrecv(&sent, 1, shorter, right, 0, MPI_BOTTOM, 1, both, left, 0, MPI_COMM_WORLD,
                 &status);
    EXPECT(first == left + 1 && second[0] == left + 0.5 && second[1] == 0, 1);
    MPI_Get_elements(&status, both, &elements);
    EXPECT(elements, 2);
    EXPECT(count_in(&status, both), MPI_UNDEFINED);
    MPI_Type_free(&both);
    MPI_Type_free(&shorter);
}

static void external32(void)
{
    static const unsigned char wanted[] = {0,    0,    1, 2, 0xff, 0xff, 0xff, 0xfe,
                                           0x3f, 0xf8, 0, 0, 0,    0,    0,    0};
    unsigned char packed[sizeof wanted];
    cell cells[2];
    double number = 1.5;
    MPI_Aint position = 0, bytes = 0;
    fill(cells, 2, 258, -260);
    MPI_Pack_external_size("external32", 2, spaced, &bytes);
    EXPECT(bytes, 8);
    MPI_Pack_external("external32", cells, 2, spaced, packed, sizeof packed, &position);
    MPI_Pack_external("external32", &number, 1, MPI_DOUBLE, packed, sizeof packed, &position);
    EXPECT(position == sizeof wanted && memcmp(packed, wanted, sizeof wanted) == 0, 1);
    fill(cells, 2, 0, 0);
    position = 0;
    MPI_Unpack_external("external32", wanted, sizeof wanted, &position, cells, 2, spaced);
    EXPECT(holds(cells, 2, 258, -260), 1);
}

void test_derived(void)
{
    MPI_Type_create_resized(MPI_INT, 0, sizeof(cell), &spaced);
    MPI_Type_commit(&spaced);
    movement();
    types_for_each_rank();
    reductions();
    addresses_and_elements();
    external32();
    MPI_Type_free(&spaced);
}
