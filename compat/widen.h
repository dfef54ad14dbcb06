/* Converts MPI's arrays of int, which have an entry a rank, to Ferry's of size_t. */
#ifndef COMPAT_WIDEN_H
#define COMPAT_WIDEN_H

#include "inline.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __x86_64__
#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2")))

/* Returns the entries less the origin. Unless those are negative, they fit in 32 bits. */
WITH_AVX2 INLINE __m256i widen_four(const int *from, int origin, __m256i factors, size_t *to)
{
    const __m256i four =
        _mm256_cvtepi32_epi64(_mm_loadu_si128((const __m128i *)from)) - _mm256_set1_epi64x(origin);
    _mm256_storeu_si256((__m256i *)to, _mm256_mul_epu32(four, factors));
    return four;
}

/* For n of 4 or more, in steps that may overlap. */
WITH_AVX2 INLINE __m256i widen_array(const int *from, ptrdiff_t n, int origin, __m256i factors,
                                     size_t *to)
{
    __m256i all = widen_four(from, origin, factors, to);
    for (; n > 8; n -= 8)
        all |= widen_four(&from[n - 4], origin, factors, &to[n - 4]) |
               widen_four(&from[n - 8], origin, factors, &to[n - 8]);
    if (n > 4)
        all |= widen_four(&from[n - 4], origin, factors, &to[n - 4]);
    return all;
}

/* Compilers vectorise the plain loop at -O3 alone, and with a long way in. */
WITH_AVX2 static bool widen_by_vectors(const int *first, const int *second, int origin, ptrdiff_t n,
                                       uint32_t factor, size_t *to)
{
    const __m256i factors = _mm256_set1_epi64x(factor);
    __m256i all = widen_array(first, n, 0, factors, to);
    if (second)
        all |= widen_array(second, n, origin, factors, &to[n]);
    return _mm256_movemask_pd(_mm256_castsi256_pd(all)) == 0;
}
#endif

/* Multiplies the n entries of `first`, and then those of `second` less `origin` unless that is
 * NULL, into `to`. Returns false, with `to` unspecified, if any is negative. */
INLINE bool widen(const int *first, const int *second, int origin, int n, uint32_t factor,
                  size_t *to)
{
#ifdef __x86_64__
    if (n >= 4 && __builtin_cpu_supports("avx2"))
        return widen_by_vectors(first, second, origin, n, factor, to);
#endif
    int64_t signs = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        const int64_t place = second ? (int64_t)second[i] - origin : 0;
        signs |= first[i] | place;
        to[i] = (size_t)first[i] * factor;
        if (second)
            to[n + i] = (size_t)place * factor;
    }
    return signs >= 0;
}

#endif
