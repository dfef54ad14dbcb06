/* Sums of floats. They take several inputs in one pass, with the partial sums in registers. */
#ifndef REDUCE_KERNELS_SUMS_H
#define REDUCE_KERNELS_SUMS_H

#include "reduce/kernels.h"
#include "reduce/kernels/twins.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types */

#define PLUS(x, y) ((x) + (y))

/* Defines name(), the sum of the first `ranks` inputs at i, and the halves of its tree. */
#define SUBTREE(name, type, half, width, add)                                                 \
    INLINE type name(const void *const *in, int ranks, size_t i, size_t n)                    \
    {                                                                                         \
        const type left = half(in, ranks, i, n);                                              \
        return ranks > (width) ? add(left, half(in + (width), ranks - (width), i, n)) : left; \
    }

#define TREE(name, type, load, add)                                            \
    INLINE type name##_1(const void *const *in, int ranks, size_t i, size_t n) \
    {                                                                          \
        (void)ranks;                                                           \
        return load(in[0], i, n);                                              \
    }                                                                          \
    SUBTREE(name##_2, type, name##_1, 1, add)                                  \
    SUBTREE(name##_4, type, name##_2, 2, add)                                  \
    SUBTREE(name, type, name##_4, 4, add)

/* Defines plain_FORMAT(), which does the `count` elements from `first` on. */
#define PLAIN_SUM(format, vector, element, load)                                              \
    TREE(tree_##format, vector, load, PLUS)                                                   \
    INLINE vector finished_##format(const void *const *in, int ranks, bool average, size_t i, \
                                    size_t n)                                                 \
    {                                                                                         \
        const vector sum = tree_##format(in, ranks, i, n);                                    \
        return average ? sum / (vector##_lane)ranks : sum;                                    \
    }                                                                                         \
    INLINE void plain_##format(const void *const *in, int ranks, bool average, void *whole,   \
                               size_t first, size_t count)                                    \
    {                                                                                         \
        element *const out = (element *)whole + first;                                        \
        EACH_VECTOR(vector, format, finished_##format(in, ranks, average, first + i, n))      \
    }

/* Defines twins_FORMAT(), which sums whole twins until one holds a NaN, and returns how many
 * elements it did. */
#define TWIN_SUM(format, add, can_average)                                                  \
    TREE(twin_tree_##format, twin, load_twin_##format, add)                                 \
    INLINE size_t twins_##format(const void *const *in, int ranks, bool average, void *out, \
                                 size_t count)                                              \
    {                                                                                       \
        if (average && !(can_average))                                                      \
            return 0;                                                                       \
        size_t i = 0;                                                                       \
        for (const size_t n = LANES(u16); i < count - count % n; i += n) {                  \
            twin sum = twin_tree_##format(in, ranks, i, n);                                 \
            if (average)                                                                    \
                sum = (twin){sum.first / (float)ranks, sum.second / (float)ranks};          \
            if (!store_twin_##format(out, i, n, sum))                                       \
                break;                                                                      \
        }                                                                                   \
        return i;                                                                           \
    }

#define WIDE_SUMS(format, vector, element)                                              \
    PLAIN_SUM(format, vector, element, load_##vector)                                   \
    MIXED_KERNEL(sum_##format, vector, vector, vector, format, a + b)                   \
    static void sum_many_##format(const void *const *restrict in, int ranks, void *out, \
                                  size_t count, sum_result result)                      \
    {                                                                                   \
        if (ranks == 1 && result != SUM_AVERAGED) /* as in a scan */                    \
            plain_##format(in, 1, false, out, 0, count);                                \
        else                                                                            \
            plain_##format(in, ranks, result == SUM_AVERAGED, out, 0, count);           \
    }

/* Branches slow the loop of twins, so two and four inputs have loops of their own. */
#define NARROW_SUMS(format, element, add, can_average)                                     \
    PLAIN_SUM(format, f32, element, load_##format)                                         \
    TWIN_SUM(format, add, can_average)                                                     \
    static void sum_##format(const void *left, const void *right, void *out, size_t count) \
    {                                                                                      \
        const void *const in[] = {left, right};                                            \
        const size_t done = twins_##format(in, 2, false, out, count);                      \
        plain_##format(in, 2, false, out, done, count - done);                             \
    }                                                                                      \
    static void sum_many_##format(const void *const *restrict in, int ranks, void *out,    \
                                  size_t count, sum_result result)                         \
    {                                                                                      \
        if (result == SUM_PARTIAL) {                                                       \
            EACH_VECTOR(f32, float32, tree_##format(in, ranks, i, n))                      \
            return;                                                                        \
        }                                                                                  \
        const bool average = result == SUM_AVERAGED;                                       \
        const size_t done = ranks == 4 && !average                                         \
                                ? twins_##format(in, 4, false, out, count)                 \
                                : twins_##format(in, ranks, average, out, count);          \
        plain_##format(in, ranks, average, out, done, count - done);                       \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

WIDE_SUMS(float64, f64, double)
WIDE_SUMS(float32, f32, float)
NARROW_SUMS(float16, uint16_t, add_twins_by_multiplier, true)
NARROW_SUMS(bfloat16, uint16_t, add_twins, true)
NARROW_SUMS(e4m3, uint8_t, add_twins_by_multiplier, false)
NARROW_SUMS(e5m2, uint8_t, add_twins_by_multiplier, false)

#endif
