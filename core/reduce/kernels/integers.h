/* The kernels of integers. Signed ones wrap because they share the unsigned ones' arithmetic. */
#ifndef REDUCE_KERNELS_INTEGERS_H
#define REDUCE_KERNELS_INTEGERS_H

#include "reduce/kernels/vector.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types */

/* `wide` can hold any number of ranks, which the element's own type may not. */
#define SIGN_KERNELS(vector, wide)                                                  \
    KERNEL(min_##vector, vector, SELECT(vector, b < a, b, a))                       \
    KERNEL(max_##vector, vector, SELECT(vector, b > a, b, a))                       \
    static void divide_##vector(const void *in, void *out, size_t count, int ranks) \
    {                                                                               \
        for (size_t i = 0; i < count; i++)                                          \
            ((vector##_lane *)out)[i] =                                             \
                (vector##_lane)(((const vector##_lane *)in)[i] / (wide)ranks);      \
    }

#define INTEGER_KERNELS(bits, wide)                           \
    KERNEL(sum_u##bits, u##bits, a + b)                       \
    KERNEL(prod_u##bits, u##bits, (a * b))                    \
    KERNEL(land_u##bits, u##bits, ~((a == 0) | (b == 0)) & 1) \
    KERNEL(lor_u##bits, u##bits, ((a | b) != 0) & 1)          \
    KERNEL(lxor_u##bits, u##bits, ((a == 0) ^ (b == 0)) & 1)  \
    KERNEL(band_u##bits, u##bits, (a & b))                    \
    KERNEL(bor_u##bits, u##bits, a | b)                       \
    KERNEL(bxor_u##bits, u##bits, a ^ b)                      \
    SIGN_KERNELS(i##bits, wide)                               \
    SIGN_KERNELS(u##bits, u##wide)

/* NOLINTEND(bugprone-macro-parentheses) */

INTEGER_KERNELS(8, int32_t)
INTEGER_KERNELS(16, int32_t)
INTEGER_KERNELS(32, int32_t)
INTEGER_KERNELS(64, int64_t)

#endif
