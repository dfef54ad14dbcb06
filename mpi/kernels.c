/* Plain loops for the types that Ferry takes as opaque. */
#include "kernels.h"

#include <math.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the second argument is a type */
#define KERNEL(name, c_type, combined)                                                            \
    static void name(const void *left, void *right, size_t count, ferry_type type, void *context) \
    {                                                                                             \
        (void)type;                                                                               \
        (void)context;                                                                            \
        for (size_t i = 0; i < count; i++) {                                                      \
            const c_type a = ((const c_type *)left)[i];                                           \
            const c_type b = ((c_type *)right)[i];                                                \
            ((c_type *)right)[i] = (combined);                                                    \
        }                                                                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* As for Ferry's own floats (promise 6): a NaN wins, and -0 is below +0. */
static bool wins_min(long double a, long double b)
{
    return !isnan(b) && (isnan(a) || a < b || (a == b && signbit(a) && !signbit(b)));
}

static bool wins_max(long double a, long double b)
{
    return wins_min(-a, -b);
}

static long_double_index pick(bool (*wins)(long double, long double), long_double_index a,
                              long_double_index b)
{
    return wins(a.value, b.value) || (!wins(b.value, a.value) && a.index < b.index) ? a : b;
}

KERNEL(sum_real, long double, (a + b))
KERNEL(prod_real, long double, (a * b))
KERNEL(min_real, long double, wins_min(a, b) ? a : b)
KERNEL(max_real, long double, wins_max(a, b) ? a : b)
KERNEL(minloc, long_double_index, pick(wins_min, a, b))
KERNEL(maxloc, long_double_index, pick(wins_max, a, b))
KERNEL(prod_float_complex, float _Complex, (a * b))
KERNEL(prod_double_complex, double _Complex, (a * b))
KERNEL(prod_long_complex, long double _Complex, (a * b))
KERNEL(sum_long_complex, long double _Complex, (a + b))

const kernel kernels[KERNELS] = {
    {MPI_SUM, FAMILY_REAL, sizeof(long double), sum_real},
    {MPI_PROD, FAMILY_REAL, sizeof(long double), prod_real},
    {MPI_MIN, FAMILY_REAL, sizeof(long double), min_real},
    {MPI_MAX, FAMILY_REAL, sizeof(long double), max_real},
    {MPI_MINLOC, FAMILY_PAIR, sizeof(long_double_index), minloc},
    {MPI_MAXLOC, FAMILY_PAIR, sizeof(long_double_index), maxloc},
    {MPI_PROD, FAMILY_COMPLEX, sizeof(float _Complex), prod_float_complex},
    {MPI_PROD, FAMILY_COMPLEX, sizeof(double _Complex), prod_double_complex},
    {MPI_PROD, FAMILY_COMPLEX, sizeof(long double _Complex), prod_long_complex},
    {MPI_SUM, FAMILY_COMPLEX, sizeof(long double _Complex), sum_long_complex},
};
