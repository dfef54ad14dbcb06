/* Vectors of VECTOR_BYTES bytes, and the one loop that every kernel is made of. */
#ifndef REDUCE_KERNELS_VECTOR_H
#define REDUCE_KERNELS_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types */

/* Defines the vector type `name`, with load_name() and store_name(). They move n elements at index
 * i, where n is a constant: all the lanes, or 1 for the first lane alone. */
#define VECTOR(name, element, bytes)                                                           \
    typedef element name __attribute__((vector_size(bytes)));                                  \
    typedef element name##_whole __attribute__((vector_size(bytes), aligned(1), may_alias));   \
    typedef element name##_lane __attribute__((aligned(1), may_alias));                        \
    INLINE __attribute__((unused)) name load_##name(const void *from, size_t i, size_t n)      \
    {                                                                                          \
        const name##_lane *const at = (const name##_lane *)from + i;                           \
        if (n == 1)                                                                            \
            return (name){*at};                                                                \
        return *(const name##_whole *)at;                                                      \
    }                                                                                          \
    INLINE __attribute__((unused)) void store_##name(void *to, size_t i, size_t n, name value) \
    {                                                                                          \
        name##_lane *const at = (name##_lane *)to + i;                                         \
        if (n == 1)                                                                            \
            *at = value[0];                                                                    \
        else                                                                                   \
            *(name##_whole *)at = value;                                                       \
    }

VECTOR(u8, uint8_t, VECTOR_BYTES)
VECTOR(u16, uint16_t, VECTOR_BYTES)
VECTOR(u32, uint32_t, VECTOR_BYTES)
VECTOR(u64, uint64_t, VECTOR_BYTES)
VECTOR(i8, int8_t, VECTOR_BYTES)
VECTOR(i16, int16_t, VECTOR_BYTES)
VECTOR(i32, int32_t, VECTOR_BYTES)
VECTOR(i64, int64_t, VECTOR_BYTES)
VECTOR(f32, float, VECTOR_BYTES)
VECTOR(f64, double, VECTOR_BYTES)

#define LANES(vector) (sizeof(vector) / sizeof(vector##_lane))

/* Lane by lane, `mask ? yes : no`, where the mask comes from a comparison. */
#define SELECT(vector, mask, yes, no) (((vector)(mask) & (yes)) | (~(vector)(mask) & (no)))

/* Runs `step` on the n elements at i, until `count` are done. The last few go one at a time through
 * the same vector instructions: that gives the same bits, and makes a count of 1 cheap. */
#define EACH_VECTOR(vector, step)                                   \
    size_t i = 0;                                                   \
    for (; i < count - count % LANES(vector); i += LANES(vector)) { \
        const size_t n = LANES(vector);                             \
        step;                                                       \
    }                                                               \
    for (; i < count; i++) {                                        \
        const size_t n = 1;                                         \
        step;                                                       \
    }

/* A combine_kernel that gives `result`, an expression in the vectors a and b. Each of the three
 * formats names a load_ or store_ function. */
#define MIXED_KERNEL(name, vector, left_format, right_format, out_format, result)  \
    static void name(const void *left, const void *right, void *out, size_t count) \
    {                                                                              \
        EACH_VECTOR(vector, {                                                      \
            const vector a = load_##left_format(left, i, n);                       \
            const vector b = load_##right_format(right, i, n);                     \
            store_##out_format(out, i, n, (vector)(result));                       \
        })                                                                         \
    }

#define KERNEL(name, vector, result) MIXED_KERNEL(name, vector, vector, vector, vector, result)

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
