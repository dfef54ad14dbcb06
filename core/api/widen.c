/* The loops over 32-bit counts and offsets. The pass that converts them also makes the checks for
 * which wide arrays get a pass of their own, so it adds next to nothing for each rank. */
#include "api/widen.h"

#include "base/inline.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef struct {
    const int32_t *counts, *offsets;
    size_t ranks;
    uint32_t unit;
    size_t *wide;
} arrays;

/* Offsets wrap below the origin. Both factors have 32 bits, so loops of it are vectorised. */
static INLINED size_t scaled(int32_t entry, int32_t origin, uint32_t unit)
{
    return (size_t)((uint32_t)entry - (uint32_t)origin) * unit;
}

/* These two convert all shares but the last. They return whether none of those counts is negative,
 * and each share ends before the next begins. */
typedef bool converter(arrays a, int32_t origin);

static INLINED bool convert_singly(arrays a, int32_t origin)
{
    int64_t faults = 0;
    for (size_t rank = 0; rank < a.ranks - 1; rank++) {
        a.wide[rank] = scaled(a.counts[rank], 0, a.unit);
        a.wide[a.ranks + rank] = scaled(a.offsets[rank], origin, a.unit);
        faults |=
            a.counts[rank] | ((int64_t)a.offsets[rank + 1] - a.offsets[rank] - a.counts[rank]);
    }
    return faults >= 0;
}

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2")))

static WITH_AVX2 INLINED __m256i load_four(const int32_t *from)
{
    return _mm256_cvtepi32_epi64(_mm_loadu_si128((const __m128i *)from));
}

static WITH_AVX2 INLINED __m256i store_four(size_t *to, __m256i entries, uint32_t unit)
{
    const __m256i wide = _mm256_mul_epu32(entries, _mm256_set1_epi64x(unit));
    _mm256_storeu_si256((__m256i *)to, wide);
    return wide;
}

static WITH_AVX2 INLINED bool any_negative(__m256i four)
{
    return _mm256_movemask_pd(_mm256_castsi256_pd(four)) != 0;
}

static WITH_AVX2 INLINED __m256i convert_four(arrays a, int32_t origin, size_t rank)
{
    const __m256i counts = load_four(&a.counts[rank]);
    const __m256i offsets = load_four(&a.offsets[rank]);
    (void)store_four(&a.wide[rank], counts, a.unit);
    (void)store_four(&a.wide[a.ranks + rank], offsets - _mm256_set1_epi64x(origin), a.unit);
    return counts | (load_four(&a.offsets[rank + 1]) - offsets - counts);
}

/* For 5 ranks or more; the last step may overlap. Compilers vectorise the plain loop too, but with
 * a way in and out that costs as much as dozens of ranks. */
static WITH_AVX2 INLINED bool convert_by_fours(arrays a, int32_t origin)
{
    __m256i faults = convert_four(a, origin, a.ranks - 5);
    for (size_t rank = 0; rank < a.ranks - 5; rank += 4)
        faults |= convert_four(a, origin, rank);
    return !any_negative(faults);
}
#endif

static INLINED bool convert(arrays a, int32_t origin, converter *most)
{
    const size_t last = a.ranks - 1;
    a.wide[last] = scaled(a.counts[last], 0, a.unit);
    a.wide[a.ranks + last] = scaled(a.offsets[last], origin, a.unit);
    return most(a, origin) && a.counts[last] >= 0;
}

/* Returns false for a negative count. The loop has no branch, so it is vectorised. */
static INLINED bool search(arrays a, extent *found)
{
    int32_t signs = 0;
    int32_t first = INT32_MAX;
    int64_t end = INT32_MIN;
    for (size_t rank = 0; rank < a.ranks; rank++) {
        const int32_t empty = -(a.counts[rank] == 0);
        const int32_t offset = a.offsets[rank] & ~empty;
        const int32_t low = offset | (INT32_MAX & empty);
        const int64_t high = (int64_t)(offset | (INT32_MIN & empty)) + a.counts[rank];
        first = low < first ? low : first;
        end = high > end ? high : end;
        signs |= a.counts[rank];
    }
    *found = first < end ? (extent){.first = first, .end = end} : (extent){0};
    return signs >= 0;
}

static INLINED bool are_empty(const int32_t *counts, size_t n)
{
    static const int32_t zeros[4];
    return memcmp(counts, zeros, n * sizeof *counts) == 0;
}

/* Moves both ends inwards past empty shares, `stride` at a time. One share is always left. */
static INLINED void trim(const int32_t *counts, size_t stride, size_t *first, size_t *last)
{
    while (*last - *first >= stride && are_empty(&counts[*last + 1 - stride], stride))
        *last -= stride;
    while (*last - *first >= stride && are_empty(&counts[*first], stride))
        *first += stride;
}

/* These two move the ends of all blocks inwards, to the first and last that are not empty. */
typedef void trimmer(const int32_t *counts, size_t *first, size_t *last);

static INLINED void trim_plainly(const int32_t *counts, size_t *first, size_t *last)
{
    trim(counts, 4, first, last);
    trim(counts, 1, first, last);
}

#ifdef __x86_64__
/* A bit for each of eight counts that is not 0. */
static WITH_AVX2 INLINED unsigned find_filled(const int32_t *counts)
{
    const __m256i empty =
        _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i *)counts), _mm256_setzero_si256());
    return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(empty)) ^ 0xffU;
}

static WITH_AVX2 INLINED void trim_by_eights(const int32_t *counts, size_t *first, size_t *last)
{
    if (*last < 7) {
        trim(counts, 1, first, last);
        return;
    }
    size_t low = 0;
    size_t high = *last - 7;
    while (low < high && !find_filled(&counts[low]))
        low += 8;
    low = low < high ? low : high;
    const unsigned lowest = find_filled(&counts[low]);
    if (!lowest)
        return;
    while (high > low + 7 && !find_filled(&counts[high]))
        high -= 8;
    high = find_filled(&counts[high]) ? high : low;
    *first = low + (size_t)__builtin_ctz(lowest);
    *last = high + (size_t)(31 - __builtin_clz(find_filled(&counts[high])));
}
#endif

/* Returns false unless the shares are in order. It takes the first or the last for the lowest. */
static INLINED bool place_quickly(arrays a, converter *most, trimmer *trim_ends, extent *found)
{
    size_t first = 0;
    size_t last = a.ranks - 1;
    if (a.counts[first] == 0 || a.counts[last] == 0) /* most are, among a few neighbors */
        trim_ends(a.counts, &first, &last);
    const int32_t origin = a.offsets[last] < a.offsets[first] ? a.offsets[last] : a.offsets[first];
    *found = (extent){origin, (int64_t)a.offsets[last] + a.counts[last], a.counts[last] > 0};
    return convert(a, origin, most) && found->in_order;
}

/* For any shares, after place_quickly(). */
static INLINED bool place_slowly(arrays a, converter *most, extent *found)
{
    const int64_t origin = found->first;
    if (!search(a, found))
        return false;
    if (found->first != origin)
        (void)convert(a, (int32_t)found->first, most);
    return true;
}

/* Lays the shares one after another, from `rank` on, where those before it have `units`. */
static INLINED bool pack(arrays a, size_t rank, int64_t units, extent *found)
{
    int32_t signs = 0;
    for (; rank < a.ranks; rank++) {
        a.wide[rank] = scaled(a.counts[rank], 0, a.unit);
        a.wide[a.ranks + rank] = (size_t)units * a.unit;
        units += a.counts[rank];
        signs |= a.counts[rank];
    }
    *found = (extent){.end = units, .in_order = true};
    return signs >= 0;
}

#ifdef __x86_64__
static WITH_AVX2 INLINED bool pack_by_fours(arrays a, extent *found)
{
    __m256i signs = {0};
    __m256i units = {0};
    __m256i before = {0}; /* the end of the shares so far, in every lane */
    size_t rank = 0;
#pragma GCC unroll 2
    for (; rank + 4 <= a.ranks; rank += 4) { /* unlike +, these additions may wrap */
        const __m256i counts = load_four(&a.counts[rank]);
        const __m256i wide = store_four(&a.wide[rank], counts, a.unit);
        const __m256i pairs = _mm256_add_epi64(wide, _mm256_slli_si256(wide, 8));
        const __m256i sums = _mm256_unpackhi_epi64(pairs, pairs); /* of each half, twice */
        const __m256i ends = _mm256_add_epi64(
            before, _mm256_add_epi64(pairs, _mm256_permute2x128_si256(sums, sums, 0x08)));
        _mm256_storeu_si256((__m256i *)&a.wide[a.ranks + rank], _mm256_sub_epi64(ends, wide));
        before = _mm256_add_epi64(
            before, _mm256_add_epi64(sums, _mm256_permute2x128_si256(sums, sums, 0x01)));
        units += counts;
        signs |= counts;
    }
    return pack(a, rank, units[0] + units[1] + units[2] + units[3], found) && !any_negative(signs);
}
#endif

/* Each way is compiled apart, and the slow one apart from the quick one, whose registers it would
 * take. Arguments that are not in a struct stay in registers too. */
#define DEFINE_WAY(name, target, most, trim_ends, packing)                                        \
    static target OUT_OF_LINE bool name##_slowly(const int32_t *counts, const int32_t *offsets,   \
                                                 size_t ranks, uint32_t unit, size_t *wide,       \
                                                 extent *found)                                   \
    {                                                                                             \
        return place_slowly((arrays){counts, offsets, ranks, unit, wide}, most, found);           \
    }                                                                                             \
    static target OUT_OF_LINE bool name(const int32_t *counts, const int32_t *offsets,            \
                                        size_t ranks, uint32_t unit, size_t *wide, extent *found) \
    {                                                                                             \
        const arrays a = {counts, offsets, ranks, unit, wide};                                    \
        if (!offsets)                                                                             \
            return packing;                                                                       \
        return place_quickly(a, most, trim_ends, found) ||                                        \
               name##_slowly(counts, offsets, ranks, unit, wide, found);                          \
    }

DEFINE_WAY(widen_plainly, , convert_singly, trim_plainly, pack(a, 0, 0, found))
#ifdef __x86_64__
DEFINE_WAY(widen_with_avx2, WITH_AVX2, convert_by_fours, trim_by_eights, pack_by_fours(a, found))
#endif

INLINED bool widen(const int32_t *counts, const int32_t *offsets, size_t ranks, uint32_t unit,
                   size_t *wide, extent *found)
{
#ifdef __x86_64__
    if (ranks >= 5 && __builtin_cpu_supports("avx2"))
        return widen_with_avx2(counts, offsets, ranks, unit, wide, found);
#endif
    return widen_plainly(counts, offsets, ranks, unit, wide, found);
}
