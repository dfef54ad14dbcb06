/* Every predefined type, with every predefined operation that the standard gives it. The results
 * are noted, for comparing, and checked against the same arithmetic in C. */
#include "transcript.h"

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

enum { COUNT = 5 };

/* Holds any element exactly. A pair's index is the imaginary part. */
typedef long double _Complex number;

typedef enum { MAX, MIN, SUM, PROD, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC } operation;

static const MPI_Op ops[] = {MPI_MAX,  MPI_MIN,  MPI_SUM, MPI_PROD, MPI_LAND,   MPI_LOR,
                             MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MINLOC, MPI_MAXLOC};

enum {
    COMPLEX = 1 << SUM | 1 << PROD,
    REAL = COMPLEX | 1 << MAX | 1 << MIN,
    LOGICAL = 1 << LAND | 1 << LOR | 1 << LXOR,
    BITWISE = 1 << BAND | 1 << BOR | 1 << BXOR,
    ADDRESS = REAL | BITWISE,
    INTEGER = ADDRESS | LOGICAL,
    PAIR = 1 << MINLOC | 1 << MAXLOC
};

/* clang-format off */
#define EACH_INTEGER(X)                                    \
    X(MPI_CHAR, char, 0)                                   \
    X(MPI_WCHAR, wchar_t, 0)                               \
    X(MPI_BYTE, unsigned char, BITWISE)                    \
    X(MPI_C_BOOL, bool, LOGICAL)                           \
    X(MPI_SIGNED_CHAR, signed char, INTEGER)               \
    X(MPI_UNSIGNED_CHAR, unsigned char, INTEGER)           \
    X(MPI_SHORT, short, INTEGER)                           \
    X(MPI_UNSIGNED_SHORT, unsigned short, INTEGER)         \
    X(MPI_INT, int, INTEGER)                               \
    X(MPI_UNSIGNED, unsigned, INTEGER)                     \
    X(MPI_LONG, long, INTEGER)                             \
    X(MPI_UNSIGNED_LONG, unsigned long, INTEGER)           \
    X(MPI_LONG_LONG_INT, long long, INTEGER)               \
    X(MPI_UNSIGNED_LONG_LONG, unsigned long long, INTEGER) \
    X(MPI_INT8_T, int8_t, INTEGER)                         \
    X(MPI_INT16_T, int16_t, INTEGER)                       \
    X(MPI_INT32_T, int32_t, INTEGER)                       \
    X(MPI_INT64_T, int64_t, INTEGER)                       \
    X(MPI_UINT8_T, uint8_t, INTEGER)                       \
    X(MPI_UINT16_T, uint16_t, INTEGER)                     \
    X(MPI_UINT32_T, uint32_t, INTEGER)                     \
    X(MPI_UINT64_T, uint64_t, INTEGER)                     \
    X(MPI_AINT, MPI_Aint, ADDRESS)                         \
    X(MPI_OFFSET, MPI_Offset, ADDRESS)                     \
    X(MPI_COUNT, MPI_Count, ADDRESS)
#define EACH_FLOAT(X)                                 \
    X(MPI_FLOAT, float, REAL)                         \
    X(MPI_DOUBLE, double, REAL)                       \
    X(MPI_LONG_DOUBLE, long double, REAL)             \
    X(MPI_C_COMPLEX, float _Complex, COMPLEX)         \
    X(MPI_C_DOUBLE_COMPLEX, double _Complex, COMPLEX) \
    X(MPI_C_LONG_DOUBLE_COMPLEX, long double _Complex, COMPLEX)
#define EACH_PAIR(X)          \
    X(MPI_FLOAT_INT, float)   \
    X(MPI_DOUBLE_INT, double) \
    X(MPI_LONG_INT, long)     \
    X(MPI_2INT, int)          \
    X(MPI_SHORT_INT, short)   \
    X(MPI_LONG_DOUBLE_INT, long double)
/* clang-format on */

/* The low 64 bits of a whole number. */
static uint64_t bits(number x)
{
    return creall(x) < 0 ? (uint64_t)(int64_t)creall(x) : (uint64_t)creall(x);
}

/* access_NAME stores *x as element i, unless x is NULL, and returns that element. */
/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types */
#define ACCESS(function, c_type, stored, loaded)                 \
    static number function(void *buffer, int i, const number *x) \
    {                                                            \
        c_type *const at = (c_type *)buffer + i;                 \
        if (x)                                                   \
            *at = stored;                                        \
        return loaded;                                           \
    }
#define ACCESS_INTEGER(type, c_type, set) \
    ACCESS(access_##type, c_type, (c_type)bits(*x), (number)*at)
#define ACCESS_FLOAT(type, c_type, set) ACCESS(access_##type, c_type, (c_type)*x, (number)*at)
#define ACCESS_PAIR(type, c_type)                                                            \
    typedef struct {                                                                         \
        c_type value;                                                                        \
        int index;                                                                           \
    } pair_##type;                                                                           \
    ACCESS(access_##type, pair_##type, ((pair_##type){(c_type)creall(*x), (int)cimagl(*x)}), \
           (number)at->value + at->index * I)
/* NOLINTEND(bugprone-macro-parentheses) */

EACH_INTEGER(ACCESS_INTEGER)
EACH_FLOAT(ACCESS_FLOAT)
EACH_PAIR(ACCESS_PAIR)

typedef struct {
    const char *name;
    number (*access)(void *buffer, int i, const number *x);
    size_t size, extent;
    unsigned operations;
    MPI_Datatype type;
} entry;

#define PLAIN_ENTRY(type, c_type, set) \
    {#type, access_##type, sizeof(c_type), sizeof(c_type), set, type},
#define PAIR_ENTRY(type, c_type) \
    {#type, access_##type, sizeof(c_type) + sizeof(int), sizeof(pair_##type), PAIR, type},

static const entry entries[] = {EACH_INTEGER(PLAIN_ENTRY) EACH_FLOAT(PLAIN_ENTRY)
                                    EACH_PAIR(PAIR_ENTRY)};

/* What the type makes of x. */
static number as_stored(const entry *e, number x)
{
    number room[1];
    return e->access(room, 0, &x);
}

/* Zeros, ties and negative numbers, which an unsigned type turns into large ones. */
static number input(const entry *e, operation op, int from, int i)
{
    /* Open MPI 4.1 compares these two with the wrong signedness, so ../corners.c checks that. */
    const bool is_misread = op <= MIN && (e->type == MPI_UNSIGNED_LONG || e->type == MPI_OFFSET);
    const int real = (from * (i + 1) + i) % 5 - (op == SUM || op == PROD || is_misread ? 0 : 2);
    return as_stored(e, (op == PROD ? real % 3 : real) + (5 - from) * I);
}

static number combine(operation op, number a, number b)
{
    const long double x = creall(a), y = creall(b);
    const bool is_first = x == y && cimagl(a) < cimagl(b);
    switch (op) {
    case MAX:
    case MAXLOC:
        return x > y || is_first ? a : b;
    case MIN:
    case MINLOC:
        return x < y || is_first ? a : b;
    case SUM:
        return a + b;
    case PROD:
        return a * b;
    case LAND:
        return x != 0 && y != 0;
    case LOR:
        return x != 0 || y != 0;
    case LXOR:
        return (x != 0) != (y != 0);
    case BAND:
        return bits(a) & bits(b);
    case BOR:
        return bits(a) | bits(b);
    default:
        return bits(a) ^ bits(b);
    }
}

static void reduce(const entry *e, operation op)
{
    number in[COUNT] = {0}, out[COUNT] = {0};
    for (int i = 0; i < COUNT; i++)
        e->access(in, i, &(number){input(e, op, rank, i)});
    MPI_Allreduce(in, out, COUNT, e->type, ops[op], MPI_COMM_WORLD);
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        number wanted = input(e, op, 0, i), got = e->access(out, i, NULL);
        for (int from = 1; from < size; from++)
            wanted = as_stored(e, combine(op, wanted, input(e, op, from, i)));
        if (size == 1 && 1 << op & LOGICAL) { /* with nothing to combine, any true value will do */
            wanted = wanted != 0;
            got = got != 0;
        }
        wrong += got != wanted;
        note("%s, operation %d: %.0Lf %.0Lf", e->name, op, creall(got) + 0, cimagl(got) + 0);
    }
    expect(e->name, op, "the number of wrong elements", wrong, 0);
}

static void check_layout(MPI_Datatype type, size_t wanted_bytes, size_t wanted_extent)
{
    int bytes = 0;
    MPI_Aint lower_bound = 1, extent = 0;
    MPI_Type_size(type, &bytes);
    MPI_Type_get_extent(type, &lower_bound, &extent);
    EXPECT(bytes, wanted_bytes);
    EXPECT(lower_bound, 0);
    EXPECT(extent, wanted_extent);
}

static void pass_on(const entry *e)
{
    MPI_Datatype whole = contiguous(COUNT, e->type);
    check_layout(e->type, e->size, e->extent);
    check_layout(whole, COUNT * e->size, COUNT * e->extent);
    number in[COUNT] = {0}, out[COUNT] = {0};
    MPI_Status status;
    e->access(in, COUNT - 1, &(number){input(e, MAX, rank + 1, 0)});
    MPI_Sendrecv(in, 1, whole, right, 0, out, COUNT, e->type, left, 0, MPI_COMM_WORLD, &status);
    EXPECT(e->access(out, COUNT - 1, NULL) == input(e, MAX, left + 1, 0), 1);
    EXPECT(count_in(&status, e->type), COUNT);
    MPI_Type_free(&whole);
}

void test_types(void)
{
    for (const entry *e = entries; e < entries + COUNT_OF(entries); e++) {
        pass_on(e);
        for (operation op = MAX; op <= MAXLOC; op++)
            if (e->operations & 1U << op)
                reduce(e, op);
    }
}
