/* The suite's inputs and right results, for any type and for its user operation too. */
#include "reference.h"

#include "arithmetic.h"

#include <pthread.h>

static bool is_opaque(ferry_type type)
{
    return type < FIRST_TYPE || type > LAST_TYPE;
}

static model model_of(ferry_type type)
{
    return is_opaque(type) ? (model){type, RAW, type & 0x7fffffffU, 1, 0, 0}
                           : models[type - FIRST_TYPE];
}

size_t reference_size(ferry_type type)
{
    return model_of(type).bytes;
}

size_t reference_alignment(ferry_type type)
{
    const model m = model_of(type);
    return m.index_offset ? m.index_offset : m.value_bytes;
}

bool reference_has_op(ferry_type type, ferry_op op)
{
    const model m = model_of(type);
    return is_opaque(type) ? op == FERRY_REPLACE : model_has(&m, op);
}

bool reference_equivalent(ferry_type type, const void *a, const void *b)
{
    const model m = model_of(type);
    if (m.kind == RAW)
        return memcmp(a, b, m.bytes) == 0;
    const number x = read_number(&m, a), y = read_number(&m, b);
    return x.index == y.index && (x.bits == y.bits || (isnan(x.real) && isnan(y.real)));
}

/* ---- Operations ----------------------------------------------------------------------------- */

static uint8_t scramble(uint8_t left, uint8_t right)
{
    return (uint8_t)((left * 5) + (right * 3) + (left >> 3) + 1);
}

static void user_function(const void *left, void *right, size_t count, ferry_type type,
                          void *context)
{
    (void)context;
    const uint8_t *from = left;
    uint8_t *to = right;
    for (size_t i = 0, bytes = count * reference_size(type); i < bytes; i++)
        to[i] = scramble(from[i], to[i]);
}

static ferry_op user_op, renamed_op;

static void create_user_ops(void)
{
    ferry_op_create("scramble", user_function, NULL, &user_op);
    ferry_op_create(REFERENCE_OTHER_NAME, user_function, NULL, &renamed_op);
}

ferry_op reference_user_op(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_user_ops);
    return user_op;
}

ferry_op reference_renamed_op(void)
{
    (void)reference_user_op();
    return renamed_op;
}

static bool is_built_in(ferry_op op)
{
    return op >= FIRST_OP && op <= LAST_OP;
}

/* NOLINTNEXTLINE(misc-no-recursion): the order is defined by recursion */
static uint8_t scramble_all(const uint8_t *first, size_t stride, int n)
{
    if (n == 1)
        return *first;
    const int p = split_of(n);
    return scramble(scramble_all(first, stride, p),
                    scramble_all(first + ((size_t)p * stride), stride, n - p));
}

void reference_reduce(ferry_type type, ferry_op op, const void *elements, int n, void *result)
{
    const model m = model_of(type);
    if (is_built_in(op))
        model_reduce(&m, op, (operands){.elements = elements}, n, result);
    for (size_t i = 0; !is_built_in(op) && i < m.bytes; i++)
        ((uint8_t *)result)[i] = scramble_all((const uint8_t *)elements + i, m.bytes, n);
}

bool reference_within_rounding(ferry_type type, ferry_op op, const void *elements, int n,
                               const void *result)
{
    const model m = model_of(type);
    if (m.kind != REAL || op > FERRY_PROD)
        return false;
    double exact = op == FERRY_PROD, magnitude = 0;
    for (int rank = 0; rank < n; rank++) {
        const double x = read_number(&m, (const char *)elements + ((size_t)rank * m.bytes)).real;
        exact = op == FERRY_PROD ? exact * x : exact + (op == FERRY_AVG ? x / n : x);
        magnitude += fabs(op == FERRY_AVG ? x / n : x);
    }
    const double error = fabs(read_number(&m, result).real - exact);
    return isfinite(exact) &&
           error <= (n + 1) * ldexp(op == FERRY_PROD ? fabs(exact) : magnitude, -m.fraction_bits);
}

/* ---- Inputs --------------------------------------------------------------------------------- */

static double real_input(const model *m, ferry_op op, value_kind values, int rank, uint64_t seed)
{
    static const double specials[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, INFINITY, NAN};
    const uint64_t draw = mix(seed, 1);
    const double sign = seed & 1 ? -1 : 1;
    if (values == VALUES_SPECIAL)
        return sign * specials[draw % COUNT_OF(specials)];
    if (values == VALUES_ROUGH) {
        const int exponent_bits = (8 * (int)m->value_bytes) - 1 - m->fraction_bits;
        const int spread = op == FERRY_PROD ? 2 : 2 * exponent_bits;
        return sign * ldexp(1 + ldexp((double)(draw >> 12), -52),
                            (int)(mix(seed, 2) % (uint64_t)spread) - (spread / 2));
    }
    if (m->index_offset)
        return sign * (double)(draw % 3);
    if (op == FERRY_PROD) /* 3^12 fits a float's digits */
        return sign *
               (rank < 12 && draw % 4 == 0 ? 1.5 : ldexp(1, rank < 64 ? (int)(draw % 3) - 1 : 0));
    /* Sums of 2,048 of these are exact in a float, but need more digits than a narrow type has. */
    const int digits = m->value_bytes == 8 ? 38 : (m->fraction_bits < 10 ? m->fraction_bits : 10);
    return sign * ldexp((double)((1ULL << digits) + (draw % (1ULL << digits))),
                        (int)(mix(seed, 2) % 3) - digits);
}

static uint64_t integer_input(const model *m, ferry_op op, uint64_t seed)
{
    const uint64_t draw = mix(seed, 1), bit = 1ULL << (draw % (8 * m->value_bytes));
    if (m->index_offset) /* few values, so that there are ties */
        return ((draw % 5) - 2) << ((8 * m->value_bytes) - 3);
    switch (op) { /* such that many ranks do not always give the same result */
    case FERRY_PROD:
        return draw | (seed % 16 != 0);
    case FERRY_LAND:
        return seed % 8 ? bit : 0;
    case FERRY_LOR:
    case FERRY_LXOR:
        return seed % 4 ? 0 : bit;
    case FERRY_BAND:
        return ~bit;
    case FERRY_BOR:
        return bit;
    default:
        return draw;
    }
}

void reference_input(ferry_type type, ferry_op op, value_kind values, int rank, uint64_t seed,
                     void *element)
{
    const model m = model_of(type);
    seed = mix(seed, (uint64_t)rank);
    if (is_opaque(type) || !is_built_in(op)) {
        fill_pattern(element, m.bytes, seed);
        return;
    }
    const number n = {.bits = integer_input(&m, op, seed),
                      .real = m.kind == REAL ? real_input(&m, op, values, rank, seed) : 0,
                      .index = (int32_t)(mix(seed, 3) % 1000) - 100};
    write_number(&m, n, element);
}
