/* The data of a timed call, and its right result.
 *
 * Elements are the numbers 0 to 3, which every type holds exactly. In a sum only one rank's is not
 * 0, so that the result is exact on any number of ranks and in any order. */
#include "bench/calls.h"

#include <string.h>

enum { UNTOUCHED = 0xff, NUMBERS = 4 };

/* The bits of 0, 1, 2 and 3. */
static const uint64_t *numbers_of(ferry_type type)
{
    static const uint64_t integers[NUMBERS] = {0, 1, 2, 3};
    static const uint64_t floats[][NUMBERS] = {
        [0] = {0, 0x3c00, 0x4000, 0x4200},
        [FERRY_BFLOAT16 - FERRY_FLOAT16] = {0, 0x3f80, 0x4000, 0x4040},
        [FERRY_FLOAT32 - FERRY_FLOAT16] = {0, 0x3f800000, 0x40000000, 0x40400000},
        [FERRY_FLOAT64 - FERRY_FLOAT16] = {0, 0x3ffULL << 52, 0x400ULL << 52, 0x4008ULL << 48},
        [FERRY_FLOAT8_E4M3 - FERRY_FLOAT16] = {0, 0x38, 0x40, 0x44},
        [FERRY_FLOAT8_E5M2 - FERRY_FLOAT16] = {0, 0x3c, 0x40, 0x42}};
    return type < FERRY_FLOAT16 ? integers : floats[type - FERRY_FLOAT16];
}

bool type_parse(const char *name, ferry_type *type)
{
    for (*type = FERRY_INT8; *type <= FERRY_FLOAT8_E5M2; ++*type)
        if (strcmp(name, ferry_type_name(*type)) == 0)
            return true;
    return false;
}

/* Elements `first` on of the inputs of ranks [low, high) added up. Unless `summed`, that is one. */
typedef struct {
    int low, high;
    size_t first;
    bool summed;
} source;

static unsigned number_at(const bench_turn *now, uint64_t ranks, source from, size_t i)
{
    const uint64_t seed = now->turn + (from.summed ? 0 : (uint64_t)from.low << 20);
    uint64_t hash = (from.first + i + (seed << 24) + seed) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
    const int giver = (int)((hash >> 32) * ranks >> 32);
    const bool given = !from.summed || (giver >= from.low && giver < from.high);
    return given ? 1 + (unsigned)(hash >> 16 & 0xffff) * 3 / 0x10000 : 0;
}

/* Writes the elements to `data`, or if `comparing` returns whether they are there. */
static bool visit(const bench_turn *now, source from, size_t count, void *data, bool comparing)
{
    const uint64_t *const numbers = numbers_of(now->type);
    const uint64_t ranks = (uint64_t)ferry_size(now->comm);
    bool equal = true;
#define VISIT(element)                                                         \
    for (size_t i = 0; i < count; i++) {                                       \
        const element bits = (element)numbers[number_at(now, ranks, from, i)]; \
        if (comparing)                                                         \
            equal &= ((const element *)data)[i] == bits;                       \
        else                                                                   \
            ((element *)data)[i] = bits;                                       \
    }                                                                          \
    return equal
    switch (ferry_type_size(now->type)) {
    case 1:
        VISIT(uint8_t);
    case 2:
        VISIT(uint16_t);
    case 4:
        VISIT(uint32_t);
    default:
        VISIT(uint64_t);
    }
#undef VISIT
}

static bool sums(const bench_turn *now)
{
    return now->call.collective >= FERRY_ALLREDUCE && now->call.collective <= FERRY_EXSCAN;
}

void call_fill(const bench_turn *now, void *in, void *out)
{
    const int rank = ferry_rank(now->comm);
    const int ranks = ferry_size(now->comm);
    const source mine = {rank, rank + 1, 0, sums(now)};
    memset(out, UNTOUCHED,
           call_out_shares(now->call, ranks) * now->count * ferry_type_size(now->type));
    if (now->call.form == ALLOCATING)
        memset(now->holder->counts, UNTOUCHED, (size_t)ranks * sizeof(size_t));
    if (now->call.collective != FERRY_BCAST)
        (void)visit(now, mine, call_in_shares(now->call, ranks) * now->count, in, false);
    else if (rank == call_root(now))
        (void)visit(now, mine, now->count, out, false);
}

/* Where a share of this rank's output comes from; from no ranks if it has none. */
static source source_of(const bench_turn *now, int share)
{
    const int rank = ferry_rank(now->comm);
    const int ranks = ferry_size(now->comm);
    const int root = call_root(now);
    const size_t first = call_in_shares(now->call, ranks) > 1 ? (size_t)rank * now->count : 0;
    if (now->call.kind != CALL_COLLECTIVE)
        return (source){call_partner(now), call_partner(now) + 1, 0, false};
    switch (now->call.collective) {
    case FERRY_BARRIER:
        return (source){0};
    case FERRY_BCAST:
    case FERRY_SCATTER:
    case FERRY_SCATTERV:
        return (source){root, root + 1, first, false};
    case FERRY_REDUCE:
        return (source){0, rank == root ? ranks : 0, 0, true};
    case FERRY_SCAN:
    case FERRY_EXSCAN:
        return (source){0, rank + (now->call.collective == FERRY_SCAN), 0, true};
    case FERRY_GATHER:
    case FERRY_GATHERV:
        return (source){share, share + (rank == root), 0, false};
    default:
        return sums(now) ? (source){0, ranks, first, true}
                         : (source){share, share + 1, first, false};
    }
}

bool call_is_right(const bench_turn *now, const void *out)
{
    const size_t share_bytes = now->count * ferry_type_size(now->type);
    for (size_t share = 0; share < call_out_shares(now->call, ferry_size(now->comm)); share++) {
        const source from = source_of(now, (int)share);
        if (from.low < from.high &&
            !visit(now, from, now->count, (char *)out + share * share_bytes, true))
            return false;
    }
    return true;
}

bool call_allocated_rightly(const bench_turn *now)
{
    const bench_holder *const got = now->holder;
    if (source_of(now, 0).high == 0)
        return !got->allocated;
    for (size_t share = 0; share < call_out_shares(now->call, ferry_size(now->comm)); share++)
        if (got->counts[share] != now->count)
            return false;
    return (got->allocated != NULL) == (now->count > 0);
}
