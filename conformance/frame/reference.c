/* The reference for reductions. It favours being plainly right over being fast. */
#include "reference.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

typedef enum { RAW, SIGNED, UNSIGNED, REAL } family;

typedef struct {
    size_t bytes, value_bytes;
    family family;
    int exponent_bits, fraction_bits;
    size_t index_at; /* 0 unless it is a pair */
} format;

#define PAIR(c_type, family, exponent_bits, fraction_bits)                                  \
    {                                                                                       \
        sizeof(c_type), sizeof(((c_type *)0)->value), family, exponent_bits, fraction_bits, \
            offsetof(c_type, index)                                                         \
    }

static format format_of(ferry_type type)
{
    static const format formats[] = {
        [FERRY_BYTE - FIRST_TYPE] = {1, 1, UNSIGNED, 0, 0, 0},
        [FERRY_INT8 - FIRST_TYPE] = {1, 1, SIGNED, 0, 0, 0},
        [FERRY_INT16 - FIRST_TYPE] = {2, 2, SIGNED, 0, 0, 0},
        [FERRY_INT32 - FIRST_TYPE] = {4, 4, SIGNED, 0, 0, 0},
        [FERRY_INT64 - FIRST_TYPE] = {8, 8, SIGNED, 0, 0, 0},
        [FERRY_UINT8 - FIRST_TYPE] = {1, 1, UNSIGNED, 0, 0, 0},
        [FERRY_UINT16 - FIRST_TYPE] = {2, 2, UNSIGNED, 0, 0, 0},
        [FERRY_UINT32 - FIRST_TYPE] = {4, 4, UNSIGNED, 0, 0, 0},
        [FERRY_UINT64 - FIRST_TYPE] = {8, 8, UNSIGNED, 0, 0, 0},
        [FERRY_FLOAT16 - FIRST_TYPE] = {2, 2, REAL, 5, 10, 0},
        [FERRY_BFLOAT16 - FIRST_TYPE] = {2, 2, REAL, 8, 7, 0},
        [FERRY_FLOAT32 - FIRST_TYPE] = {4, 4, REAL, 8, 23, 0},
        [FERRY_FLOAT64 - FIRST_TYPE] = {8, 8, REAL, 11, 52, 0},
        [FERRY_FLOAT8_E4M3 - FIRST_TYPE] = {1, 1, REAL, 4, 3, 0},
        [FERRY_FLOAT8_E5M2 - FIRST_TYPE] = {1, 1, REAL, 5, 2, 0},
        [FERRY_INT16_INDEX - FIRST_TYPE] = PAIR(ferry_int16_index, SIGNED, 0, 0),
        [FERRY_INT32_INDEX - FIRST_TYPE] = PAIR(ferry_int32_index, SIGNED, 0, 0),
        [FERRY_INT64_INDEX - FIRST_TYPE] = PAIR(ferry_int64_index, SIGNED, 0, 0),
        [FERRY_FLOAT32_INDEX - FIRST_TYPE] = PAIR(ferry_float32_index, REAL, 8, 23),
        [FERRY_FLOAT64_INDEX - FIRST_TYPE] = PAIR(ferry_float64_index, REAL, 11, 52)};
    if (type >= FIRST_TYPE && type <= LAST_TYPE)
        return formats[type - FIRST_TYPE];
    return (format){.bytes = type & 0x7fffffffU, .value_bytes = 1, .family = RAW};
}

size_t reference_size(ferry_type type)
{
    return format_of(type).bytes;
}

size_t reference_alignment(ferry_type type)
{
    const format f = format_of(type);
    return f.index_at ? f.index_at : f.value_bytes;
}

bool reference_has_op(ferry_type type, ferry_op op)
{
    const format f = format_of(type);
    if (op == FERRY_REPLACE)
        return true;
    if (f.index_at || op == FERRY_MINLOC || op == FERRY_MAXLOC)
        return f.index_at && (op == FERRY_MINLOC || op == FERRY_MAXLOC);
    if (type == FERRY_BYTE)
        return op == FERRY_BAND || op == FERRY_BOR || op == FERRY_BXOR;
    return f.family == REAL ? op <= FERRY_MAX : f.family != RAW;
}

/* ---- Elements as numbers -------------------------------------------------------------------- */

typedef struct {
    uint64_t integer; /* a signed one is extended */
    double real;
    int32_t index;
} number;

/* The first code past the finite values. Only E4M3 spends its top exponent on finite ones. */
static uint64_t overflow_code(const format *f)
{
    return f->exponent_bits == 4 ? 0x7f : ((1ULL << f->exponent_bits) - 1) << f->fraction_bits;
}

static double decode_real(const format *f, uint64_t bits)
{
    const int sign_at = f->exponent_bits + f->fraction_bits,
              bias = (1 << (f->exponent_bits - 1)) - 1;
    const uint64_t code = bits & ((1ULL << sign_at) - 1), one = 1ULL << f->fraction_bits;
    const int exponent = (int)(code >> f->fraction_bits);
    double magnitude = NAN;
    if (code < overflow_code(f))
        magnitude = ldexp((double)(exponent ? one + (code % one) : code),
                          (exponent ? exponent : 1) - bias - f->fraction_bits);
    else if (code % one == 0)
        magnitude = INFINITY;
    return (bits >> sign_at) & 1 ? -magnitude : magnitude;
}

/* Rounds to nearest even. */
static uint64_t encode_real(const format *f, double value)
{
    const int sign_at = f->exponent_bits + f->fraction_bits,
              bias = (1 << (f->exponent_bits - 1)) - 1;
    if (isnan(value))
        return (1ULL << sign_at) - 1;
    uint64_t code = overflow_code(f);
    if (!isinf(value)) {
        const int exponent = value == 0 || ilogb(value) < 1 - bias ? 1 - bias : ilogb(value);
        const double steps = nearbyint(ldexp(fabs(value), f->fraction_bits - exponent));
        const uint64_t finite =
            ((uint64_t)(exponent + bias - 1) << f->fraction_bits) + (uint64_t)steps;
        code = finite < code ? finite : code;
    }
    return code | ((uint64_t)(signbit(value) != 0) << sign_at);
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value is its word's first bytes");

static uint64_t wrap(const format *f, uint64_t integer)
{
    const uint64_t top = 1ULL << ((8 * f->value_bytes) - 1), kept = integer & (top | (top - 1));
    return f->family == SIGNED ? (kept ^ top) - top : kept;
}

static number load(const format *f, const uint8_t *element)
{
    number n = {0};
    memcpy(&n.integer, element, f->value_bytes);
    n.integer = wrap(f, n.integer);
    if (f->family == REAL)
        n.real = decode_real(f, n.integer);
    if (f->index_at)
        memcpy(&n.index, element + f->index_at, sizeof n.index);
    return n;
}

static void store(const format *f, number n, uint8_t *element)
{
    const uint64_t bits = f->family == REAL ? encode_real(f, n.real) : n.integer;
    memset(element, 0, f->bytes);
    memcpy(element, &bits, f->value_bytes);
    if (f->index_at)
        memcpy(element + f->index_at, &n.index, sizeof n.index);
}

bool reference_equivalent(ferry_type type, const void *a, const void *b)
{
    const format f = format_of(type);
    if (f.family == RAW)
        return memcmp(a, b, f.bytes) == 0;
    const number x = load(&f, a), y = load(&f, b);
    return x.index == y.index && (x.integer == y.integer || (isnan(x.real) && isnan(y.real)));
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

/* Whether MIN (or, without `least`, MAX) strictly prefers a to b. */
static bool beats(const format *f, bool least, number a, number b)
{
    if (isnan(a.real) || isnan(b.real))
        return !isnan(b.real);
    const number low = least ? a : b, high = least ? b : a;
    if (f->family == REAL)
        return low.real < high.real || (signbit(low.real) && !signbit(high.real));
    return f->family == SIGNED ? (int64_t)low.integer < (int64_t)high.integer
                               : low.integer < high.integer;
}

/* A double has over twice a float's digits, so rounding its result again gives the float's own. */
static number rounded(const format *f, uint64_t integer, double real)
{
    return (number){wrap(f, integer), f->value_bytes == 8 ? real : (double)(float)real, 0};
}

static number combine(const format *f, ferry_op op, number a, number b)
{
    const bool least = op == FERRY_MIN || op == FERRY_MINLOC;
    switch (op) {
    case FERRY_SUM:
    case FERRY_AVG:
        return rounded(f, a.integer + b.integer, a.real + b.real);
    case FERRY_PROD:
        return rounded(f, a.integer * b.integer, a.real * b.real);
    case FERRY_MIN:
    case FERRY_MAX:
    case FERRY_MINLOC:
    case FERRY_MAXLOC:
        return beats(f, least, a, b) || (!beats(f, least, b, a) && a.index < b.index) ? a : b;
    case FERRY_LAND:
    case FERRY_BAND:
        return (number){.integer = a.integer & b.integer};
    case FERRY_LOR:
    case FERRY_BOR:
        return (number){.integer = a.integer | b.integer};
    case FERRY_LXOR:
    case FERRY_BXOR:
        return (number){.integer = a.integer ^ b.integer};
    default:
        return (number){.integer = scramble((uint8_t)a.integer, (uint8_t)b.integer)};
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): it is the promise's own definition */
static number tree(const format *f, ferry_op op, const uint8_t *elements, size_t n)
{
    if (n == 1) {
        number leaf = load(f, elements);
        if (op == FERRY_LAND || op == FERRY_LOR || op == FERRY_LXOR)
            leaf.integer = leaf.integer != 0;
        return leaf;
    }
    size_t left = 1;
    while (2 * left < n)
        left *= 2;
    return combine(f, op, tree(f, op, elements, left),
                   tree(f, op, elements + (left * f->bytes), n - left));
}

void reference_reduce(ferry_type type, ferry_op op, const void *elements, int n, void *result)
{
    const format f = format_of(type);
    const uint8_t *first = elements;
    if (op == FERRY_REPLACE) {
        memcpy(result, first + ((size_t)(n - 1) * f.bytes), f.bytes);
    } else if (!is_built_in(op)) {
        const format byte = {.bytes = f.bytes, .value_bytes = 1, .family = RAW};
        for (size_t i = 0; i < f.bytes; i++)
            ((uint8_t *)result)[i] = (uint8_t)tree(&byte, op, first + i, (size_t)n).integer;
    } else {
        number total = tree(&f, op, first, (size_t)n);
        if (op == FERRY_AVG)
            total = rounded(&f,
                            f.family == SIGNED ? (uint64_t)((int64_t)total.integer / n)
                                               : total.integer / (uint64_t)n,
                            total.real / n);
        store(&f, total, result);
    }
}

/* ---- Inputs --------------------------------------------------------------------------------- */

static double real_input(const format *f, ferry_op op, value_kind values, int rank, uint64_t seed)
{
    static const double specials[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, INFINITY, NAN};
    const uint64_t draw = mix(seed, 1);
    const double sign = seed & 1 ? -1 : 1;
    if (values == VALUES_SPECIAL)
        return sign * specials[draw % COUNT_OF(specials)];
    if (values == VALUES_ROUGH) {
        const int spread = op == FERRY_PROD ? 2 : 2 * f->exponent_bits;
        return sign * ldexp(1 + ldexp((double)(draw >> 12), -52),
                            (int)(mix(seed, 2) % (uint64_t)spread) - (spread / 2));
    }
    if (f->index_at)
        return sign * (double)(draw % 3);
    if (op == FERRY_PROD) /* 3^12 fits a float's digits */
        return sign *
               (rank < 12 && draw % 4 == 0 ? 1.5 : ldexp(1, rank < 64 ? (int)(draw % 3) - 1 : 0));
    /* Sums of 2,048 of these are exact in a float, but need more digits than a narrow type has. */
    const int digits = f->value_bytes == 8 ? 38 : (f->fraction_bits < 10 ? f->fraction_bits : 10);
    return sign * ldexp((double)((1ULL << digits) + (draw % (1ULL << digits))),
                        (int)(mix(seed, 2) % 3) - digits);
}

static uint64_t integer_input(const format *f, ferry_op op, uint64_t seed)
{
    const uint64_t draw = mix(seed, 1), bit = 1ULL << (draw % (8 * f->value_bytes));
    if (f->index_at) /* few values, so that there are ties */
        return ((draw % 5) - 2) << ((8 * f->value_bytes) - 3);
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
    const format f = format_of(type);
    seed = mix(seed, (uint64_t)rank);
    if (f.family == RAW || !is_built_in(op)) {
        fill_pattern(element, f.bytes, seed);
        return;
    }
    const number n = {.integer = integer_input(&f, op, seed),
                      .real = f.family == REAL ? real_input(&f, op, values, rank, seed) : 0,
                      .index = (int32_t)(mix(seed, 3) % 1000) - 100};
    store(&f, n, element);
}
