/* Reductions by slices of elements so large that a round carries one or two, or a piece of one,
 * and a slice is often empty. The operation is not commutative. */
#include "harness.h"

#include <string.h>

/* Half of a lane, on 3 ranks, is the largest element that travels whole. */
enum { RANKS = 3, HALF_LANE = 87296, LARGEST = 4 * HALF_LANE + 1, MOST = 7 };

static unsigned char input[(MOST + 1) * LARGEST], output[sizeof input];

typedef struct {
    ferry_comm *world;
    ferry_op op;
    size_t element_bytes;
    bool in_place;
} trial;

/* The last byte that is not a multiple of 4 wins. */
static void overlay(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)context;
    unsigned char *const result = right;
    for (size_t i = 0; i < count * ferry_type_size(type); i++)
        result[i] = result[i] % 4 == 0 ? ((const unsigned char *)left)[i] : result[i];
}

static unsigned char byte_of(int rank, size_t at)
{
    return (unsigned char)((uint32_t)(at + 1) * (0x9e3779b1U + 0x3c6ef372U * (uint32_t)rank) >> 20);
}

/* Fills the input, and returns the output for the elements from `first` on. */
static unsigned char *prepare(const trial *now, size_t count, size_t first)
{
    const int rank = ferry_rank(now->world);
    for (size_t i = 0; i < count * now->element_bytes; i++)
        input[i] = byte_of(rank, i);
    memset(output, 0, count * now->element_bytes);
    return now->in_place ? input + first * now->element_bytes : output;
}

static void expect(const trial *now, const unsigned char *out, int inputs, size_t first,
                   size_t count)
{
    for (size_t i = 0; inputs > 0 && i < count * now->element_bytes; i++) {
        const size_t at = first * now->element_bytes + i;
        int rank = inputs - 1;
        while (rank > 0 && byte_of(rank, at) % 4 == 0)
            rank--;
        CHECK(out[i] == byte_of(rank, at));
    }
}

static void reduce_in_every_way(const trial *now, size_t count)
{
    const int rank = ferry_rank(now->world);
    const ferry_type type = FERRY_OPAQUE(now->element_bytes);
    unsigned char *out = prepare(now, count, 0);
    CHECK_OK(ferry_allreduce(now->world, input, out, count, type, now->op));
    expect(now, out, RANKS, 0, count);

    out = prepare(now, count, 0);
    CHECK_OK(ferry_reduce(now->world, input, out, count, type, now->op, RANKS - 1));
    expect(now, out, rank == RANKS - 1 ? RANKS : 0, 0, count);

    out = prepare(now, count, 0);
    CHECK_OK(ferry_scan(now->world, input, out, count, type, now->op));
    expect(now, out, rank + 1, 0, count);

    out = prepare(now, count, 0);
    CHECK_OK(ferry_exscan(now->world, input, out, count, type, now->op));
    expect(now, out, rank, 0, count);

    const size_t counts[RANKS] = {0, count, 1};
    const size_t first = rank == 2 ? count : 0;
    out = prepare(now, count + 1, first);
    CHECK_OK(ferry_reduce_scatterv(now->world, input, out, counts, type, now->op));
    expect(now, out, RANKS, first, counts[rank]);
}

static bool is_inmems(const trial *now)
{
    ferry_choice choice;
    CHECK_OK(ferry_explain(now->world, FERRY_ALLREDUCE, 1, FERRY_OPAQUE(now->element_bytes),
                           now->op, &choice));
    return strcmp(choice.plugin, "inmem") == 0;
}

static void reduce_large_elements(const char *settings)
{
    static const size_t sizes[] = {40001, HALF_LANE, HALF_LANE + 1, 2 * HALF_LANE, LARGEST};
    trial now = {.world = job_join(settings)};
    CHECK_OK(ferry_op_create("overlay", overlay, NULL, &now.op));
    for (size_t i = 0; i < 2 * sizeof sizes / sizeof *sizes; i++) {
        now.element_bytes = sizes[i / 2];
        now.in_place = i % 2;
        CHECK(is_inmems(&now));
        reduce_in_every_way(&now, 2);
        reduce_in_every_way(&now, MOST);
    }
    CHECK_OK(ferry_finalize(now.world));
}

static void staged_and_streamed(int rank)
{
    (void)rank;
    reduce_large_elements("inmem.single_copy = off\ninmem.cached_limit = 0");
}

static void direct_or_staged(int rank)
{
    (void)rank;
    reduce_large_elements(NULL);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(staged_and_streamed, .ranks = RANKS),
        TEST_PROGRAM(direct_or_staged, .ranks = RANKS),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
