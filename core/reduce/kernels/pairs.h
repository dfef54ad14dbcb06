/* The kernels of value-and-index pairs. They zero the padding, which the inputs leave undefined. */
#ifndef REDUCE_KERNELS_PAIRS_H
#define REDUCE_KERNELS_PAIRS_H

#include "reduce/kernels/formats.h"

#include <ferry/ferry.h>

#include <string.h>

/* A pair of any type. */
typedef struct {
    int64_t bits;  /* the value, sign-extended */
    int64_t merit; /* the higher wins */
    int32_t index;
} candidate;

/* `infinity` is the bits of that in a float, and 0 for an integer. */
INLINE candidate rate(int64_t bits, int32_t index, int64_t infinity, bool lowest_wins)
{
    int64_t order = bits;
    if (infinity) {
        const int64_t nan = infinity | (infinity - 1);
        if ((bits & nan) > infinity)
            return (candidate){.bits = nan, .merit = INT64_MAX, .index = index};
        order = bits < 0 ? bits ^ nan : bits;
    }
    return (candidate){.bits = bits, .merit = lowest_wins ? ~order : order, .index = index};
}

INLINE candidate better(candidate a, candidate b)
{
    return b.merit > a.merit || (b.merit == a.merit && b.index < a.index) ? b : a;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types */

/* `integer` has the size of the pair's value. */
#define PAIR_KERNEL(name, pair, integer, infinity, lowest_wins)                    \
    INLINE candidate load_##name(const char *from)                                 \
    {                                                                              \
        integer bits;                                                              \
        int32_t index;                                                             \
        memcpy(&bits, from, sizeof bits);                                          \
        memcpy(&index, from + offsetof(pair, index), sizeof index);                \
        return rate(bits, index, infinity, lowest_wins);                           \
    }                                                                              \
    static void name(const void *left, const void *right, void *out, size_t count) \
    {                                                                              \
        for (size_t at = 0; at < count * sizeof(pair); at += sizeof(pair)) {       \
            const candidate best = better(load_##name((const char *)left + at),    \
                                          load_##name((const char *)right + at));  \
            const integer bits = (integer)best.bits;                               \
            char *const to = (char *)out + at;                                     \
            memset(to, 0, sizeof(pair));                                           \
            memcpy(to, &bits, sizeof bits);                                        \
            memcpy(to + offsetof(pair, index), &best.index, sizeof best.index);    \
        }                                                                          \
    }

#define PAIR_KERNELS(value, integer, infinity)                                  \
    PAIR_KERNEL(minloc_##value, ferry_##value##_index, integer, infinity, true) \
    PAIR_KERNEL(maxloc_##value, ferry_##value##_index, integer, infinity, false)

/* NOLINTEND(bugprone-macro-parentheses) */

PAIR_KERNELS(int16, int16_t, 0)
PAIR_KERNELS(int32, int32_t, 0)
PAIR_KERNELS(int64, int64_t, 0)
PAIR_KERNELS(float32, int32_t, FLOAT32_INFINITY)
PAIR_KERNELS(float64, int64_t, FLOAT64_INFINITY)

#endif
