/* The shortest ways in and out of narrow floats, whose sums wait on arithmetic and not on the
 * cache.
 *
 * A twin is two vectors of elements, in any order that suits the format. Where one has a NaN, its
 * store writes nothing and returns false. */
#ifndef REDUCE_KERNELS_TWINS_H
#define REDUCE_KERNELS_TWINS_H

#include "reduce/kernels/formats.h"

typedef struct {
    f32 first, second;
} twin;

INLINE twin add_twins(twin x, twin y)
{
    return (twin){x.first + y.first, x.second + y.second};
}

INLINE twin add_twins_by_multiplier(twin x, twin y)
{
    return (twin){add_by_multiplier(x.first, y.first), add_by_multiplier(x.second, y.second)};
}

INLINE twin load_twin_float16(const void *from, size_t i, size_t n)
{
    return (twin){load_float16(from, i, n / 2), load_float16(from, i + n / 2, n / 2)};
}

INLINE bool store_twin_float16(void *to, size_t i, size_t n, twin x)
{
    if (any_nan(x.first, x.second))
        return false;
    store_short_u16(to, i, n / 2, encode_float16(x.first));
    store_short_u16(to, i + n / 2, n / 2, encode_float16(x.second));
    return true;
}

/* Two neighbors share a lane, so a shift and a mask widen them, and no lane moves. */
INLINE twin load_twin_bfloat16(const void *from, size_t i, size_t n)
{
    const u32 both = (u32)load_u16(from, i, n);
    return (twin){(f32)(both << 16), (f32)(both & 0xffff0000)};
}

INLINE bool store_twin_bfloat16(void *to, size_t i, size_t n, twin x)
{
    if (any_nan(x.first, x.second))
        return false;
    const u16 kept = blend_halves((u32)x.first >> 16, (u32)x.second);
    const u16 dropped = blend_halves((u32)x.first, (u32)x.second << 16);
    /* The top bit of what is dropped rounds up, but for a tie on an even value. */
    store_u16(to, i, n, kept + (subtract_to_zero(dropped, ~kept & 1) >> 15));
    return true;
}

/* ---- Floats of 8 bits, whose neighbors share a lane too -------------------------------------- */

/* Veltkamp's splitting: to nearest even, and infinity to NaN. It knows no subnormals, so it serves
 * sums, which are exact in that range, but no averages. */
INLINE f32 round_to_fraction(f32 x, int bits)
{
    const f32 scaled = x * (float)(1 << (FLOAT32_FRACTION_BITS - bits));
    return scaled - (scaled - x);
}

INLINE twin load_twin_e5m2(const void *from, size_t i, size_t n)
{
    const short_u16 both = load_short_u16(from, i / 2, n / 2);
    return (twin){decode_float16(both << 8), decode_float16(both & 0xff00)};
}

INLINE bool store_twin_e5m2(void *to, size_t i, size_t n, twin x)
{
    x = (twin){round_to_fraction(x.first, 2), round_to_fraction(x.second, 2)};
    if (any_nan(x.first, x.second))
        return false;
    /* Another rounding mode may leave a bit too many, which would be the neighbor's sign. */
    const short_u16 second = encode_float16(x.second) & 0xff00;
    store_short_u16(to, i / 2, n / 2, encode_float16(x.first) >> 8 | second);
    return true;
}

/* These two leave the values 256 times too small, which changes no rounding. */
INLINE twin load_twin_e4m3(const void *from, size_t i, size_t n)
{
    const short_u16 both = load_short_u16(from, i / 2, n / 2);
    return (twin){decode_e4m3_over_256(both << 8), decode_e4m3_over_256(both & 0xff00)};
}

/* What overflows is a NaN too. */
INLINE bool store_twin_e4m3(void *to, size_t i, size_t n, twin x)
{
    const short_u16 first = encode_float16(round_to_fraction(x.first, 3));
    const short_u16 second = encode_float16(round_to_fraction(x.second, 3));
    const short_u16 beyond = first | (first + 0x80) | second | (second + 0x80);
    if (any_has_bits(beyond, 0x4000))
        return false;
    const short_u16 signs = (first >> 8 & 0x80) | (second & 0x8000);
    store_short_u16(to, i / 2, n / 2, signs | (first << 1) >> 8 | second << 1);
    return true;
}

#endif
