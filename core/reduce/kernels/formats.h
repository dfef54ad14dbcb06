/* Loads and stores of each float format. The narrow ones are float32 while in a vector; stores
 * round to nearest even, and write the one NaN of kernels.h. */
#ifndef REDUCE_KERNELS_FORMATS_H
#define REDUCE_KERNELS_FORMATS_H

#include "reduce/kernels/intrinsics.h"

enum { FLOAT32_FRACTION_BITS = 23, FLOAT32_BIAS = 127, FLOAT32_INFINITY = 0x7f800000 };

#define FLOAT64_INFINITY INT64_C(0x7ff0000000000000)

/* NOLINTBEGIN(misc-redundant-expression): only a NaN differs from itself */
INLINE f32 settle_nan32(f32 x)
{
    return (f32)SELECT(i32, x != x, INT32_MAX, (i32)x);
}

INLINE f64 settle_nan64(f64 x)
{
    return (f64)SELECT(i64, x != x, INT64_MAX, (i64)x);
}
/* NOLINTEND(misc-redundant-expression) */

INLINE void store_float32(void *to, size_t i, size_t n, f32 x)
{
    store_f32(to, i, n, settle_nan32(x));
}

INLINE void store_float64(void *to, size_t i, size_t n, f64 x)
{
    store_f64(to, i, n, settle_nan64(x));
}

/* ---- Formats with fewer exponent bits than float32 ------------------------------------------ */

typedef struct {
    int bits, fraction_bits, bias;
    int32_t overflow; /* the first magnitude past the finite ones: infinity, or else NaN */
} float_format;

#define FLOAT16 ((float_format){.bits = 16, .fraction_bits = 10, .bias = 15, .overflow = 0x7c00})
#define E4M3 ((float_format){.bits = 8, .fraction_bits = 3, .bias = 7, .overflow = 0x7f})
#define E5M2 ((float_format){.bits = 8, .fraction_bits = 2, .bias = 15, .overflow = 0x7c})

/* The bits of the float32 2^exponent, in every lane. */
INLINE i32 power_of_two(int exponent)
{
    return (i32){0} + ((FLOAT32_BIAS + exponent) << FLOAT32_FRACTION_BITS);
}

/* Adding this float32 to a subnormal of the format leaves the subnormal's bits at the bottom. */
INLINE i32 subnormal_anchor(float_format format)
{
    return power_of_two(1 - format.bias - format.fraction_bits + FLOAT32_FRACTION_BITS);
}

INLINE f32 decode(u32 code, float_format format)
{
    const int32_t sign_bit = 1 << (format.bits - 1);
    const int32_t least_normal = 1 << format.fraction_bits;
    const i32 magnitude = (i32)(code & (uint32_t)(sign_bit - 1));
    const i32 aligned = magnitude << (FLOAT32_FRACTION_BITS - format.fraction_bits);
    const i32 anchor = subnormal_anchor(format);
    const i32 subnormal = (i32)((f32)(anchor | magnitude) - (f32)anchor);
    const i32 normal = aligned + power_of_two(-format.bias);
    const i32 finite = SELECT(i32, magnitude < least_normal, subnormal, normal);
    const i32 beyond = (magnitude >= format.overflow) & FLOAT32_INFINITY;
    return (f32)((u32)(finite | beyond) | code >> (format.bits - 1) << 31);
}

/* Drops the low bits, to nearest even. A carry moves on into the exponent, as it should. */
INLINE u32 round_off(u32 x, int bits)
{
    return (x + ((1U << (bits - 1)) - 1) + (x >> bits & 1)) >> bits;
}

INLINE u32 encode(f32 x, float_format format)
{
    const int32_t nan = (1 << (format.bits - 1)) - 1;
    const i32 magnitude = (i32)x & INT32_MAX;
    const i32 anchor = subnormal_anchor(format);
    const i32 subnormal = (i32)((f32)magnitude + (f32)anchor) - anchor;
    const i32 normal = (i32)round_off((u32)(magnitude - power_of_two(-format.bias)),
                                      FLOAT32_FRACTION_BITS - format.fraction_bits);
    const i32 rounded = SELECT(i32, magnitude < power_of_two(1 - format.bias), subnormal, normal);
    const i32 limited = SELECT(i32, rounded > format.overflow, format.overflow, rounded);
    const i32 sign = (i32)((u32)x >> 31 << (format.bits - 1));
    return (u32)SELECT(i32, (magnitude > FLOAT32_INFINITY) | (limited == nan), nan, limited | sign);
}

INLINE f32 load_e4m3(const void *from, size_t i, size_t n)
{
    return decode(load_bytes(from, i, n), E4M3);
}

INLINE void store_e4m3(void *to, size_t i, size_t n, f32 x)
{
    store_bytes(to, i, n, encode(x, E4M3));
}

INLINE f32 load_e5m2(const void *from, size_t i, size_t n)
{
    return decode(load_bytes(from, i, n), E5M2);
}

INLINE void store_e5m2(void *to, size_t i, size_t n, f32 x)
{
    store_bytes(to, i, n, encode(x, E5M2));
}

INLINE f32 load_float16(const void *from, size_t i, size_t n)
{
#ifdef FLOAT16_TO_FLOAT32
    return (f32)FLOAT16_TO_FLOAT32(load_short_u16(from, i, n));
#else
    return decode(load_halves(from, i, n), FLOAT16);
#endif
}

INLINE short_u16 encode_float16(f32 x)
{
#ifdef FLOAT32_TO_FLOAT16
    return (short_u16)FLOAT32_TO_FLOAT16(x);
#else
    return pack_halves(encode(x, FLOAT16));
#endif
}

INLINE void store_float16(void *to, size_t i, size_t n, f32 x)
{
    store_short_u16(to, i, n, encode_float16(settle_nan32(x)));
}

/* ---- bfloat16, the upper half of a float32 -------------------------------------------------- */

INLINE u32 encode_bfloat16(f32 x)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself */
    return SELECT(u32, x != x, INT16_MAX, round_off((u32)x, 16));
}

INLINE f32 load_bfloat16(const void *from, size_t i, size_t n)
{
    return (f32)(load_halves(from, i, n) << 16);
}

INLINE void store_bfloat16(void *to, size_t i, size_t n, f32 x)
{
    store_halves(to, i, n, encode_bfloat16(x));
}

#endif
