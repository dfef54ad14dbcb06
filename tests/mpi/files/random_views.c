/* random_views SEEDS: writes and reads through seeded random views, in every form. The file must be
 * what MPI_Unpack makes of the ranks' data, and its digest is printed, to compare two libraries. */
#include "harness.h"

#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_BLOCKS = 300, BACKGROUND = 0xa5 };

static uint64_t state;
static int rank, ranks;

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

static MPI_Datatype resized(MPI_Datatype old, MPI_Aint extent)
{
    MPI_Datatype type;
    MPI_Type_create_resized(old, 0, extent, &type);
    MPI_Type_free(&old);
    return type;
}

/* Each block goes to some rank, or to none. Every rank has at least one. */
static MPI_Datatype dealt_blocks(MPI_Datatype element, int owner)
{
    int lengths[MOST_BLOCKS], places[MOST_BLOCKS], count = 0, next = 0;
    const int blocks = between(ranks, MOST_BLOCKS), longest = between(0, 3) ? 4 : 900;
    const int has_holes = between(0, 1);
    for (int i = 0; i < blocks; i++) {
        const int length = between(1, longest);
        if ((i < ranks ? i : between(0, ranks - 1 + has_holes)) == owner) {
            lengths[count] = length;
            places[count++] = next;
        }
        next += length;
    }
    MPI_Datatype type;
    MPI_Type_indexed(count, lengths, places, element, &type);
    return resized(type, next * extent_of(element));
}

/* The ranks' filetypes have one extent, and never overlap. */
static MPI_Datatype random_filetype(MPI_Datatype element, int owner)
{
    int sizes[3], parts[3], starts[3], grid[] = {1, 1, 1};
    const int kind = between(0, 4), cut = between(0, 2);
    const int order = between(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Datatype type, inner;
    for (int i = 0; i < 3; i++) {
        parts[i] = between(1, 12);
        starts[i] = between(0, 1) + (i == cut ? owner * parts[i] : 0);
        sizes[i] = (i == cut ? ranks : 1) * parts[i] + between(1, 2);
    }
    grid[cut] = ranks;
    switch (kind) {
    case 0:
        return dealt_blocks(element, owner);
    case 1:
        inner = dealt_blocks(element, owner);
        MPI_Type_vector(parts[0], parts[1], parts[1] + 1, inner, &type);
        MPI_Type_free(&inner);
        return type;
    case 2:
        parts[0] = between(0, 4) ? parts[0] : between(1, 40000);
        sizes[0] = parts[0] * ranks + between(0, 1);
        MPI_Type_create_subarray(1, sizes, parts, (int[]){owner * parts[0]}, order, element, &type);
        return type;
    case 3:
        MPI_Type_create_subarray(3, sizes, parts, starts, order, element, &type);
        return type;
    default:
        MPI_Type_create_darray(
            ranks, owner, 3, sizes,
            (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC},
            (int[]){between(1, parts[0]), between(1, parts[1]), between(1, parts[2])}, grid, order,
            element, &type);
        return type;
    }
}

/* What one rank writes: `count` elements, from `offset` on in its view. */
typedef struct {
    MPI_Datatype element, filetype;
    int size, displacement, offset, count, tiles;
    size_t file_bytes;
} plan;

static plan plan_of(int seed, int owner)
{
    const MPI_Datatype elements[] = {MPI_BYTE, MPI_SHORT, MPI_INT, MPI_DOUBLE};
    state = (uint64_t)seed;
    plan p = {.element = elements[between(0, 3)]};
    p.displacement = between(0, 1) ? between(0, 99) : (1 << 20) - between(0, 9999);
    p.filetype = random_filetype(p.element, owner);
    MPI_Type_commit(&p.filetype);
    p.tiles = 1 + (int)((between(0, 5) ? 20000 : 3500000) / extent_of(p.filetype));
    p.file_bytes = (size_t)(p.displacement + p.tiles * extent_of(p.filetype));
    int tile_bytes = 0;
    MPI_Type_size(p.element, &p.size);
    MPI_Type_size(p.filetype, &tile_bytes);
    const int all = p.tiles * tile_bytes / p.size, is_ragged = between(0, 1);
    state += (uint64_t)owner;
    p.offset = is_ragged ? between(0, all / 2) : 0;
    p.count = !is_ragged ? all : between(0, 7) ? between(0, all - p.offset) : 0;
    return p;
}

static void fill(unsigned char *data, size_t bytes, int owner)
{
    for (size_t i = 0; i < bytes; i++)
        data[i] = (unsigned char)((i * 2654435761U >> 13) + (size_t)owner * 77);
}

static void apply(int seed, int owner, unsigned char *image)
{
    plan p = plan_of(seed, owner);
    unsigned char *const shown = malloc(p.file_bytes);
    int bytes = 0;
    MPI_Pack(image + p.displacement, p.tiles, p.filetype, shown, (int)p.file_bytes, &bytes,
             MPI_COMM_WORLD);
    fill(shown + p.offset * p.size, (size_t)p.count * (size_t)p.size, owner);
    MPI_Unpack(shown, bytes, &(int){0}, image + p.displacement, p.tiles, p.filetype,
               MPI_COMM_WORLD);
    MPI_Type_free(&p.filetype);
    free(shown);
}

#define IN_FORM(verb)                                                                              \
    do {                                                                                           \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        CHECK_OK(MPI_File_seek(file, p->offset, MPI_SEEK_SET));                                    \
        CHECK_OK(                                                                                  \
            form == 0   ? MPI_File_##verb(file, data, p->count, type, &status)                     \
            : form == 1 ? MPI_File_i##verb##_at(file, p->offset, data, p->count, type, &request)   \
            : form == 2 ? MPI_File_##verb##_all(file, data, p->count, type, &status)               \
            : form == 3 ? MPI_File_##verb##_at_all(file, p->offset, data, p->count, type, &status) \
            : form == 4 ? MPI_File_i##verb##_all(file, data, p->count, type, &request)             \
                        : MPI_File_##verb##_all_begin(file, data, p->count, type));                \
        if (form == 5)                                                                             \
            CHECK_OK(MPI_File_##verb##_all_end(file, data, &status));                              \
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));                                           \
    } while (0)

static void write_and_read(MPI_File file, const plan *p, int seed)
{
    const size_t bytes = (size_t)p->count * (size_t)p->size;
    const int spread = 1 + seed / 36 % 2;
    unsigned char *const packed = malloc(bytes + 1), *const back = malloc(bytes + 1);
    unsigned char *const data = filled(bytes * (size_t)spread + 1, 0);
    MPI_Datatype type;
    MPI_Status status;
    MPI_Type_create_resized(p->element, 0, p->size * spread, &type);
    MPI_Type_commit(&type);
    fill(packed, bytes, rank);
    MPI_Unpack(packed, (int)bytes, &(int){0}, data, p->count, type, MPI_COMM_WORLD);

    CHECK_OK(
        MPI_File_set_view(file, p->displacement, p->element, p->filetype, "native", MPI_INFO_NULL));
    int form = seed % 6;
    IN_FORM(write);
    MPI_Barrier(MPI_COMM_WORLD);
    memset(data, 0, bytes * (size_t)spread);
    form = seed / 6 % 6;
    IN_FORM(read);
    MPI_Pack(data, p->count, type, back, (int)bytes, &(int){0}, MPI_COMM_WORLD);
    if (memcmp(back, packed, bytes) != 0)
        FAIL_TEST("seed %d: rank %d reads other data than it wrote", seed, rank);
    MPI_Type_free(&type);
    free(packed);
    free(back);
    free(data);
}

static void compare(int descriptor, int seed, unsigned char *image, size_t bytes)
{
    unsigned char *const found = malloc(bytes + 1);
    CHECK_EQUAL(pread(descriptor, found, bytes + 1, 0), bytes);
    for (int owner = 0; owner < ranks; owner++)
        apply(seed, owner, image);
    if (memcmp(found, image, bytes) != 0)
        FAIL_TEST("seed %d: the file is wrong", seed);
    uint64_t digest = 0;
    for (size_t i = 0; i < bytes; i++)
        digest = digest * 31 + found[i];
    printf("%d: seed %d, %zu bytes, digest %016lx\n", rank, seed, bytes, digest);
    free(found);
}

int main(int argc, char **argv)
{
    char path[] = "/tmp/ferry-views-XXXXXX";
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const bool is_judge = rank == ranks - 1;
    const int descriptor = is_judge ? mkstemp(path) : -1;
    MPI_Bcast(path, sizeof path, MPI_CHAR, ranks - 1, MPI_COMM_WORLD);
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!is_judge || unlink(path) == 0);

    CHECK(argc == 2);
    for (int seed = 0; seed < strtol(argv[1], NULL, 10); seed++) {
        plan p = plan_of(seed, rank);
        unsigned char *const image = is_judge ? filled(p.file_bytes, BACKGROUND) : NULL;
        CHECK_OK(MPI_File_set_size(file, 0));
        MPI_Barrier(MPI_COMM_WORLD);
        if (is_judge)
            CHECK_EQUAL(pwrite(descriptor, image, p.file_bytes, 0), p.file_bytes);
        MPI_Barrier(MPI_COMM_WORLD);
        write_and_read(file, &p, seed);
        if (is_judge)
            compare(descriptor, seed, image, p.file_bytes);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Type_free(&p.filetype);
        free(image);
    }
    CHECK_OK(MPI_File_close(&file));
    return MPI_Finalize();
}
