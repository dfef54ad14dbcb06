/* The source of the AVX-512 kernels, emulated: the compiler splits its 64-byte vectors, and each
 * intrinsic that it names is done here by AVX2's on the two halves. */
#include "reduce/kernels.h"

#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>

typedef union {
    __m512 floats;
    __m512i integers;
    __m256 float_halves[2];
    __m256i halves[2];
    uint16_t words[32];
} whole;

typedef union {
    __m256i integers;
    __m128i halves[2];
} half;

static __m512 cvtph_ps(half x)
{
    return (whole){.float_halves = {_mm256_cvtph_ps(x.halves[0]), _mm256_cvtph_ps(x.halves[1])}}
        .floats;
}

static __m512i cvtepu16_epi32(half x)
{
    return (whole){
        .halves = {_mm256_cvtepu16_epi32(x.halves[0]), _mm256_cvtepu16_epi32(x.halves[1])}}
        .integers;
}

static __m512i subs_epu16(whole x, whole y)
{
    for (int i = 0; i < 2; i++)
        x.halves[i] = _mm256_subs_epu16(x.halves[i], y.halves[i]);
    return x.integers;
}

static __m512i mask_blend_epi16(uint32_t mask, whole x, whole y)
{
    for (int i = 0; i < 32; i++)
        x.words[i] = mask >> i & 1 ? y.words[i] : x.words[i];
    return x.integers;
}

static __m256i keep_words(uint16_t mask, __m256i x)
{
    return (whole){.integers = mask_blend_epi16(mask, (whole){0}, (whole){.halves = {x}})}
        .halves[0];
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): they are the compiler's */
#define FLOAT_HALF(x, i) ((whole){.floats = (x)}.float_halves[i])
#undef _mm512_maskz_cvtps_ph
#undef _mm512_cmp_ps_mask
#undef _mm512_mask_blend_epi16
#define _mm512_cvtph_ps(x) cvtph_ps((half){x})
#define _mm512_cvtepu16_epi32(x) cvtepu16_epi32((half){x})
#define _mm512_subs_epu16(x, y) subs_epu16((whole){.integers = (x)}, (whole){.integers = (y)})
#define _mm512_mask_blend_epi16(mask, x, y) \
    mask_blend_epi16(mask, (whole){.integers = (x)}, (whole){.integers = (y)})
#define _mm512_maskz_cvtps_ph(mask, x, rounding)                                   \
    keep_words(mask, _mm256_set_m128i(_mm256_cvtps_ph(FLOAT_HALF(x, 1), rounding), \
                                      _mm256_cvtps_ph(FLOAT_HALF(x, 0), rounding)))
#define _mm512_cmp_ps_mask(x, y, how)                                             \
    (_mm256_movemask_ps(_mm256_cmp_ps(FLOAT_HALF(x, 0), FLOAT_HALF(y, 0), how)) | \
     _mm256_movemask_ps(_mm256_cmp_ps(FLOAT_HALF(x, 1), FLOAT_HALF(y, 1), how)) << 8)
#define __AVX512F__ 1
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#define VECTOR_BYTES 64
#include "reduce/kernels/table.h"

/* The test calls this in place of reduce_usable_sets(). */
size_t emulated_sets(const kernel_set *sets[KERNEL_SETS_MAX])
{
    static const kernel_set emulated = {"emulated avx512", KERNEL_TABLE};
    if (reduce_usable_sets(sets) < 2) {
        puts("this CPU lacks AVX2");
        exit(77);
    }
    sets[0] = &emulated;
    return 1;
}
