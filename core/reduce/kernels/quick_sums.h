/* Shorter ways to sum 16-bit floats, where arithmetic and not the cache sets the pace. Each sums
 * whole vectors until one holds a NaN, and returns how many elements it did. */
#ifndef REDUCE_KERNELS_QUICK_SUMS_H
#define REDUCE_KERNELS_QUICK_SUMS_H

#include "reduce/kernels/formats.h"

INLINE size_t quick_sum_float16(const void *left, const void *right, void *out, size_t count)
{
    size_t i = 0;
    for (const size_t n = LANES(f32); i < count - count % (2 * n); i += 2 * n) {
        const f32 first = load_float16(left, i, n) + load_float16(right, i, n);
        const f32 second = load_float16(left, i + n, n) + load_float16(right, i + n, n);
        if (any_nan(first, second))
            break;
        store_joined(out, i, encode_float16(first), encode_float16(second));
    }
    return i;
}

/* Two neighbours share a 32-bit lane, so a shift and a mask widen them, and no lane moves. */
INLINE size_t quick_sum_bfloat16(const void *left, const void *right, void *out, size_t count)
{
    size_t i = 0;
    for (const size_t n = LANES(u16); i < count - count % n; i += n) {
        const u32 a = (u32)load_u16(left, i, n);
        const u32 b = (u32)load_u16(right, i, n);
        const f32 low = (f32)(a << 16) + (f32)(b << 16);
        const f32 high = (f32)(a & 0xffff0000) + (f32)(b & 0xffff0000);
        if (any_nan(low, high))
            break;
        const u16 kept = blend_halves((u32)low >> 16, (u32)high);
        const u16 dropped = blend_halves((u32)low, (u32)high << 16);
        /* The top bit of what is dropped rounds up, but for a tie on an even value. */
        store_u16(out, i, n, kept + (subtract_to_zero(dropped, ~kept & 1) >> 15));
    }
    return i;
}

#endif
