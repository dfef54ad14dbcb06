/* Seeded random datatypes. It prints what each packs, for comparing two libraries. On several ranks
 * it also checks that messages of any length carry what MPI_Pack gives, and write nothing else. */
#include "harness.h"

#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>

enum { MOST_BLOCKS = 12, MOST_DIMENSIONS = 3, UNTOUCHED = 0xa5, MOST_SPAN = 8 << 20 };

static uint64_t state;

static int between(int low, int high)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return low + (int)((state >> 33) % (uint64_t)(high - low + 1));
}

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower = 0, extent = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

static MPI_Aint lower_bound_of(MPI_Datatype type)
{
    MPI_Aint lower = 0, extent = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    return lower;
}

static void release(MPI_Datatype type)
{
    int integers, addresses, types, combiner;
    MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    if (combiner != MPI_COMBINER_NAMED)
        MPI_Type_free(&type);
}

/* Blocks lie in a random order and never overlap, so that the type can be received too. Sizes and
 * places are in one unit, and a block begins `lowers` past its place. */
static void place_blocks(int count, const MPI_Aint *sizes, const MPI_Aint *lowers, MPI_Aint gap,
                         MPI_Aint *places)
{
    const int first = between(0, 2) ? 0 : between(0, count - 1), backwards = !between(0, 3);
    MPI_Aint next = gap * between(-4, 2);
    for (int turn = 0; turn < count; turn++) {
        const int i = (first + (backwards ? count - turn : turn)) % count;
        places[i] = next - lowers[i];
        next += sizes[i] + (between(0, 1) ? 0 : gap * between(1, 3));
    }
}

static MPI_Datatype random_type(int depth);

static MPI_Datatype random_blocks(int kind, int depth, MPI_Datatype old)
{
    const int count = between(1, MOST_BLOCKS), is_uniform = kind < 2,
              in_bytes = kind % 2 || kind == 4;
    int lengths[MOST_BLOCKS], steps[MOST_BLOCKS];
    MPI_Aint sizes[MOST_BLOCKS], lowers[MOST_BLOCKS], places[MOST_BLOCKS];
    MPI_Datatype types[MOST_BLOCKS], made;
    for (int i = 0; i < count; i++) {
        types[i] = kind == 4 ? random_type(between(0, depth - 1)) : old;
        lengths[i] = i == 0 ? between(1, 4) : is_uniform ? lengths[0] : between(0, 4);
        sizes[i] = lengths[i] * (in_bytes ? extent_of(types[i]) : 1);
        lowers[i] = kind == 4 ? lower_bound_of(types[i]) : 0;
    }
    place_blocks(count, sizes, lowers, in_bytes ? 8 : 1, places);
    for (int i = 0; i < count; i++)
        steps[i] = (int)places[i];
    if (kind == 0)
        MPI_Type_create_indexed_block(count, lengths[0], steps, old, &made);
    else if (kind == 1)
        MPI_Type_create_hindexed_block(count, lengths[0], places, old, &made);
    else if (kind == 2)
        MPI_Type_indexed(count, lengths, steps, old, &made);
    else if (kind == 3)
        MPI_Type_create_hindexed(count, lengths, places, old, &made);
    else
        MPI_Type_create_struct(count, lengths, places, types, &made);
    for (int i = 0; kind == 4 && i < count; i++)
        release(types[i]);
    return made;
}

static MPI_Datatype random_array(int is_distributed, MPI_Datatype old)
{
    const int dimensions = between(1, MOST_DIMENSIONS);
    const int order = between(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    int sizes[MOST_DIMENSIONS], parts[MOST_DIMENSIONS], starts[MOST_DIMENSIONS];
    int grid[MOST_DIMENSIONS], ways[MOST_DIMENSIONS], blocks[MOST_DIMENSIONS], ranks = 1;
    for (int i = 0; i < dimensions; i++) {
        const int way = between(0, 2);
        grid[i] = way == 0 ? 1 : between(1, 2);
        sizes[i] = between(4, 9);
        parts[i] = between(1, sizes[i]);
        starts[i] = between(0, sizes[i] - parts[i]);
        ways[i] = way == 0   ? MPI_DISTRIBUTE_NONE
                  : way == 1 ? MPI_DISTRIBUTE_BLOCK
                             : MPI_DISTRIBUTE_CYCLIC;
        blocks[i] = way == 2 && between(0, 1) ? between(1, 3) : MPI_DISTRIBUTE_DFLT_DARG;
        ranks *= grid[i];
    }
    /* An array's bounds enclose its data only if its element's begin at 0. */
    MPI_Datatype element, made;
    MPI_Type_create_hindexed_block(1, 1, &(MPI_Aint){-lower_bound_of(old)}, old, &element);
    if (is_distributed)
        MPI_Type_create_darray(ranks, between(0, ranks - 1), dimensions, sizes, ways, blocks, grid,
                               order, element, &made);
    else
        MPI_Type_create_subarray(dimensions, sizes, parts, starts, order, element, &made);
    MPI_Type_free(&element);
    return made;
}

static MPI_Datatype random_type(int depth)
{
    static const MPI_Datatype basic[] = {MPI_CHAR,      MPI_SHORT,     MPI_INT,
                                         MPI_DOUBLE,    MPI_DOUBLE,    MPI_C_DOUBLE_COMPLEX,
                                         MPI_SHORT_INT, MPI_DOUBLE_INT};
    if (depth == 0)
        return basic[between(0, LENGTH(basic) - 1)];
    MPI_Datatype old = random_type(depth - 1), made;
    const int kind = between(0, 11), count = between(1, depth == 1 ? 40 : 5),
              length = between(1, between(0, 3) ? 3 : 20);
    const int stride = (length + between(0, 3)) * (between(0, 4) ? 1 : -1);
    if (kind <= 4) {
        made = random_blocks(kind, depth, old);
    } else if (kind <= 6) {
        made = random_array(kind == 6, old);
    } else if (kind == 7) {
        MPI_Type_contiguous(length, old, &made);
    } else if (kind == 8) {
        MPI_Type_vector(count, length, stride, old, &made);
    } else if (kind == 9) {
        MPI_Type_create_hvector(count, length, stride * extent_of(old) + (stride > 0 ? 16 : -16),
                                old, &made);
    } else if (kind == 10) {
        const int below = 8 * between(0, 2);
        MPI_Type_create_resized(old, lower_bound_of(old) - below,
                                extent_of(old) + below + 8L * between(0, 2), &made);
    } else {
        MPI_Type_dup(old, &made);
    }
    release(old);
    return made;
}

static unsigned hash_of(const void *bytes, size_t length)
{
    unsigned hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 16777619U;
    return hash;
}

typedef struct {
    MPI_Datatype type;
    int count, bytes;
    size_t span;
    MPI_Aint lower;
    unsigned char *original, *packed, *unpacked; /* the last over UNTOUCHED bytes */
} sample;

static sample sample_of(MPI_Datatype type, int count)
{
    sample s = {type, count, .span = (size_t)(count * extent_of(type)),
                .lower = lower_bound_of(type)};
    int packed = 0, unpacked = 0;
    MPI_Type_size(type, &s.bytes);
    s.bytes *= count;
    s.original = filled(s.span, 0);
    s.packed = filled((size_t)s.bytes, 0);
    s.unpacked = filled(s.span, UNTOUCHED);
    for (size_t i = 0; i < s.span; i++)
        s.original[i] = (unsigned char)(i * 2654435761U >> 13);
    MPI_Pack(s.original - s.lower, count, type, s.packed, s.bytes, &packed, MPI_COMM_WORLD);
    MPI_Unpack(s.packed, s.bytes, &unpacked, s.unpacked - s.lower, count, type, MPI_COMM_WORLD);
    CHECK(packed == s.bytes && unpacked == s.bytes);
    return s;
}

static void sample_free(sample s)
{
    free(s.original);
    free(s.packed);
    free(s.unpacked);
}

static void describe(int seed, sample s)
{
    MPI_Aint places[MOST_BLOCKS] = {0};
    int integers, addresses, types, combiner, numbers[4 * MOST_BLOCKS] = {0};
    MPI_Datatype parts[MOST_BLOCKS];
    MPI_Type_get_envelope(s.type, &integers, &addresses, &types, &combiner);
    MPI_Type_get_contents(s.type, integers, addresses, types, numbers, places, parts);
    for (int i = 0; i < types; i++)
        release(parts[i]);
    printf("0: seed %d, combiner %d of %d, %d, %d with %x, %x; bounds %ld, %zu; %d bytes "
           "%x, %x\n",
           seed, combiner, integers, addresses, types, hash_of(numbers, sizeof numbers),
           hash_of(places, sizeof places), (long)s.lower, s.span, s.bytes,
           hash_of(s.packed, (size_t)s.bytes), hash_of(s.unpacked, s.span));
}

/* These are not compared, since MPICH's include the empty blocks of a distributed array. */
static void check_true_bounds(sample s)
{
    MPI_Aint lower = 0, extent = 0;
    size_t first = 0, end = (size_t)extent_of(s.type);
    unsigned char *const zeros = filled((size_t)s.bytes, 0), *const got = filled(end, UNTOUCHED);
    MPI_Unpack(zeros, s.bytes, &(int){0}, got - s.lower, 1, s.type, MPI_COMM_WORLD);
    while (got[first] == UNTOUCHED)
        first++;
    while (got[end - 1] == UNTOUCHED)
        end--;
    MPI_Type_get_true_extent(s.type, &lower, &extent);
    CHECK_EQUAL(lower - s.lower, first);
    CHECK_EQUAL(extent, end - first);
    free(zeros);
    free(got);
}

/* Either side has the type, or plain bytes. */
static void pass_round(sample s, int left, int right)
{
    check_true_bounds(s);
    for (int sides = 1; sides < 4; sides++) {
        const int sends_typed = sides & 1, receives_typed = sides & 2;
        unsigned char *const got = filled(s.span, UNTOUCHED);
        MPI_Status status;
        int count = 0;
        MPI_Sendrecv(sends_typed ? s.original - s.lower : s.packed, sends_typed ? s.count : s.bytes,
                     sends_typed ? s.type : MPI_PACKED, right, 0,
                     receives_typed ? got - s.lower : got, receives_typed ? s.count : s.bytes,
                     receives_typed ? s.type : MPI_PACKED, left, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, s.type, &count);
        CHECK_EQUAL(count, s.count);
        CHECK(receives_typed ? !memcmp(got, s.unpacked, s.span)
                             : !memcmp(got, s.packed, (size_t)s.bytes));
        free(got);
    }
}

/* Its argument is the number of seeds. */
int main(int argc, char **argv)
{
    int rank = 0, size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK_EQUAL(argc, 2);
    for (int seed = 0; seed < strtol(argv[1], NULL, 10); seed++) {
        state = (uint64_t)seed * 0x9e3779b97f4a7c15ULL;
        MPI_Datatype type = random_type(between(1, 3));
        MPI_Type_commit(&type);
        int bytes = 0;
        MPI_Type_size(type, &bytes);
        const int most = (int)(MOST_SPAN / extent_of(type));
        const int count =
            size == 1 || seed % 4 ? between(1, 5) : between(60000, 400000) / bytes + 1;
        if (most > 0) {
            const sample s = sample_of(type, count < most ? count : most);
            if (size == 1)
                describe(seed, s);
            else
                pass_round(s, (rank + size - 1) % size, (rank + 1) % size);
            sample_free(s);
        }
        MPI_Type_free(&type);
    }
    return MPI_Finalize();
}
