/* Reductions worked out an element at a time from the text of ferry.h, with none of the library's
 * tables or bit tricks. The suite and the tests of the kernels both compare with it. */
#ifndef CONFORMANCE_ARITHMETIC_H
#define CONFORMANCE_ARITHMETIC_H

#include <ferry/ferry.h>

#include <math.h>
#include <string.h>

typedef enum { RAW, SIGNED, UNSIGNED, REAL } number_kind;

typedef struct {
    ferry_type type;
    number_kind kind;
    size_t bytes, value_bytes;
    size_t index_offset; /* 0 unless it is a pair */
    int fraction_bits;
} model;

static const model models[] = {
    {FERRY_BYTE, RAW, 1, 1, 0, 0},
    {FERRY_INT8, SIGNED, 1, 1, 0, 0},
    {FERRY_INT16, SIGNED, 2, 2, 0, 0},
    {FERRY_INT32, SIGNED, 4, 4, 0, 0},
    {FERRY_INT64, SIGNED, 8, 8, 0, 0},
    {FERRY_UINT8, UNSIGNED, 1, 1, 0, 0},
    {FERRY_UINT16, UNSIGNED, 2, 2, 0, 0},
    {FERRY_UINT32, UNSIGNED, 4, 4, 0, 0},
    {FERRY_UINT64, UNSIGNED, 8, 8, 0, 0},
    {FERRY_FLOAT16, REAL, 2, 2, 0, 10},
    {FERRY_BFLOAT16, REAL, 2, 2, 0, 7},
    {FERRY_FLOAT32, REAL, 4, 4, 0, 23},
    {FERRY_FLOAT64, REAL, 8, 8, 0, 52},
    {FERRY_FLOAT8_E4M3, REAL, 1, 1, 0, 3},
    {FERRY_FLOAT8_E5M2, REAL, 1, 1, 0, 2},
    {FERRY_INT16_INDEX, SIGNED, 8, 2, 4, 0},
    {FERRY_INT32_INDEX, SIGNED, 8, 4, 4, 0},
    {FERRY_INT64_INDEX, SIGNED, 16, 8, 8, 0},
    {FERRY_FLOAT32_INDEX, REAL, 8, 4, 4, 23},
    {FERRY_FLOAT64_INDEX, REAL, 16, 8, 8, 52},
};

enum { MODEL_COUNT = sizeof models / sizeof *models };

static inline bool model_has(const model *m, ferry_op op)
{
    if (op == FERRY_REPLACE)
        return true;
    if (m->index_offset || op >= FERRY_MINLOC)
        return m->index_offset && op >= FERRY_MINLOC;
    if (op >= FERRY_BAND)
        return m->kind != REAL;
    return m->kind != RAW && (op <= FERRY_MAX || m->kind != REAL);
}

static inline uint64_t sign_bit(const model *m)
{
    return UINT64_C(1) << (8 * m->value_bytes - 1);
}

/* Of a float: the code of infinity, or of NaN where there is no infinity. */
static inline uint64_t past_finite(const model *m)
{
    return sign_bit(m) - (m->type == FERRY_FLOAT8_E4M3 ? 1 : UINT64_C(1) << m->fraction_bits);
}

static inline int bias_of(const model *m)
{
    return (int)(sign_bit(m) >> m->fraction_bits) / 2 - 1;
}

/* What a code without its sign would mean if the format had no infinity and no NaN. */
static inline double magnitude_of(const model *m, uint64_t code)
{
    const uint64_t one = UINT64_C(1) << m->fraction_bits;
    const int exponent = (int)(code / one);
    return ldexp((double)(code % one + (exponent ? one : 0)),
                 (exponent ? exponent : 1) - bias_of(m) - m->fraction_bits);
}

static inline double real_of(const model *m, uint64_t code)
{
    const uint64_t magnitude = code % sign_bit(m);
    if (magnitude > past_finite(m) || magnitude == sign_bit(m) - 1)
        return NAN;
    const double value = magnitude == past_finite(m) ? INFINITY : magnitude_of(m, magnitude);
    return code & sign_bit(m) ? -value : value;
}

/* The nearest code, and of two the even one. */
static inline uint64_t code_of(const model *m, double value)
{
    const uint64_t nan = sign_bit(m) - 1;
    if (isnan(value))
        return nan;
    uint64_t code = past_finite(m);
    if (!isinf(value)) {
        const int least = 1 - bias_of(m);
        const int exponent = value == 0 || ilogb(value) < least ? least : ilogb(value);
        const uint64_t steps = (uint64_t)rint(ldexp(fabs(value), m->fraction_bits - exponent));
        const uint64_t rounded = ((uint64_t)(exponent - least) << m->fraction_bits) + steps;
        code = rounded < code ? rounded : code;
    }
    return code != nan && signbit(value) ? code + sign_bit(m) : code;
}

typedef struct {
    uint64_t bits; /* of an integer, sign-extended */
    double real;
    int32_t index;
} number;

static inline uint64_t wrapped(const model *m, uint64_t bits)
{
    const uint64_t mask = 2 * sign_bit(m) - 1;
    return m->kind == SIGNED && (bits & sign_bit(m)) ? bits | ~mask : bits & mask;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value is its word's first bytes");

static inline number read_number(const model *m, const char *from)
{
    number x = {0};
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it cannot see that n > 0 */
    memcpy(&x.bits, from, m->value_bytes);
    x.bits = wrapped(m, x.bits);
    if (m->kind == REAL)
        x.real = real_of(m, x.bits);
    if (m->index_offset)
        memcpy(&x.index, from + m->index_offset, sizeof x.index);
    return x;
}

/* Padding becomes zeros. */
static inline void write_number(const model *m, number x, char *to)
{
    const uint64_t bits = m->kind == REAL ? code_of(m, x.real) : x.bits;
    memset(to, 0, m->bytes);
    memcpy(to, &bits, m->value_bytes);
    if (m->index_offset)
        memcpy(to + m->index_offset, &x.index, sizeof x.index);
}

static inline bool beats(const model *m, number a, number b, bool lowest_wins)
{
    const number low = lowest_wins ? a : b;
    const number high = lowest_wins ? b : a;
    if (m->kind != REAL)
        return m->kind == SIGNED ? (int64_t)low.bits < (int64_t)high.bits : low.bits < high.bits;
    if (isnan(a.real) || isnan(b.real))
        return !isnan(b.real);
    return low.real < high.real || (signbit(low.real) && !signbit(high.real));
}

/* A double has more than twice a float's digits, so rounding through it changes no result. */
static inline double as_partial(const model *m, double value)
{
    return m->value_bytes == 8 ? value : (double)(float)value;
}

static inline number apply(const model *m, ferry_op op, number a, number b)
{
    const bool lowest_wins = op == FERRY_MIN || op == FERRY_MINLOC;
    switch (op) {
    case FERRY_SUM:
    case FERRY_AVG:
        return (number){wrapped(m, a.bits + b.bits), as_partial(m, a.real + b.real), 0};
    case FERRY_PROD:
        return (number){wrapped(m, a.bits * b.bits), as_partial(m, a.real * b.real), 0};
    case FERRY_LAND:
        return (number){.bits = a.bits && b.bits};
    case FERRY_LOR:
        return (number){.bits = a.bits || b.bits};
    case FERRY_LXOR:
        return (number){.bits = !a.bits != !b.bits};
    case FERRY_BAND:
        return (number){.bits = a.bits & b.bits};
    case FERRY_BOR:
        return (number){.bits = a.bits | b.bits};
    case FERRY_BXOR:
        return (number){.bits = a.bits ^ b.bits};
    default:
        if (beats(m, a, b, lowest_wins))
            return a;
        return beats(m, b, a, lowest_wins) || b.index < a.index ? b : a;
    }
}

/* Where the reproducible order splits n ranks. */
static inline int split_of(int n)
{
    int p = 1;
    while (2 * p < n)
        p *= 2;
    return p;
}

/* Where each rank's element is: `at` bytes into its vector, or else one after another. */
typedef struct {
    const void *const *vectors;
    size_t at;
    const char *elements;
} operands;

static inline const char *operand_of(const model *m, operands all, int rank)
{
    return all.vectors ? (const char *)all.vectors[rank] + all.at
                       : all.elements + (size_t)rank * m->bytes;
}

/* NOLINTNEXTLINE(misc-no-recursion): the order is defined by recursion */
static inline number fold(const model *m, ferry_op op, operands all, int first, int n)
{
    if (n == 1)
        return read_number(m, operand_of(m, all, first));
    const int p = split_of(n);
    return apply(m, op, fold(m, op, all, first, p), fold(m, op, all, first + p, n - p));
}

/* One element of the result of n ranks, for a built-in operation. */
static inline void model_reduce(const model *m, ferry_op op, operands all, int n, char *out)
{
    if (op == FERRY_REPLACE) {
        memcpy(out, operand_of(m, all, n - 1), m->bytes);
        return;
    }
    number x = fold(m, op, all, 0, n);
    if (op == FERRY_LAND || op == FERRY_LOR || op == FERRY_LXOR)
        x.bits = x.bits != 0;
    if (op == FERRY_AVG) {
        x.real = as_partial(m, x.real / n);
        x.bits = m->kind == SIGNED ? (uint64_t)((int64_t)x.bits / n) : x.bits / (uint64_t)n;
    }
    write_number(m, x, out);
}

#endif
