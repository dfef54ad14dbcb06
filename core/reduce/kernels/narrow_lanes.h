/* Moves elements of 16 and 8 bits in and out of 32-bit lanes. All the intrinsics are here: each
 * stands for something that compilers do slowly from portable source, or not at all. */
#ifndef REDUCE_KERNELS_NARROW_LANES_H
#define REDUCE_KERNELS_NARROW_LANES_H

#include "reduce/kernels/vector.h"

/* With as many lanes as a u32. */
VECTOR(short_u16, uint16_t, VECTOR_BYTES / 2)
VECTOR(short_u8, uint8_t, VECTOR_BYTES / 4)

#if VECTOR_BYTES == 64 && defined(__AVX512F__)
#include <immintrin.h>
#define FLOAT16_TO_FLOAT32(x) _mm512_cvtph_ps((__m256i)(x))
#define FLOAT32_TO_FLOAT16(x) _mm512_maskz_cvtps_ph(0xffff, (__m512)(x), _MM_FROUND_TO_NEAREST_INT)
#elif VECTOR_BYTES == 32 && defined(__AVX2__)
#include <immintrin.h>
#define FLOAT16_TO_FLOAT32(x) _mm256_cvtph_ps((__m128i)(x))
#define FLOAT32_TO_FLOAT16(x) _mm256_cvtps_ph((__m256)(x), _MM_FROUND_TO_NEAREST_INT)
#elif VECTOR_BYTES == 16 && defined(__aarch64__)
#include <arm_neon.h>
#define FLOAT16_TO_FLOAT32(x) vcvt_f32_f16((float16x4_t)(x))
#define FLOAT32_TO_FLOAT16(x) vcvt_f16_f32((float32x4_t)(x))
#endif

INLINE u32 load_halves(const void *from, size_t i, size_t n)
{
    return __builtin_convertvector(load_short_u16(from, i, n), u32);
}

INLINE void store_halves(void *to, size_t i, size_t n, u32 x)
{
    store_short_u16(to, i, n, __builtin_convertvector(x, short_u16));
}

INLINE u32 load_bytes(const void *from, size_t i, size_t n)
{
    return __builtin_convertvector(__builtin_convertvector(load_short_u8(from, i, n), short_u16),
                                   u32);
}

INLINE void store_bytes(void *to, size_t i, size_t n, u32 x)
{
    store_short_u8(to, i, n,
                   __builtin_convertvector(__builtin_convertvector(x, short_u16), short_u8));
}

#endif
