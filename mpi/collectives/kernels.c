/* Plain loops for the types that Ferry takes as opaque. */
#include "collectives/kernels.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types */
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

/* As for Ferry's own floats, a NaN wins, and -0 is below +0. */
#define WINS_MIN(a, b)                   \
    (!__builtin_isnan(b) &&              \
     (__builtin_isnan(a) || (a) < (b) || \
      ((a) == (b) && is_negative((double)(a)) && !is_negative((double)(b)))))
#define WINS_MAX(a, b) WINS_MIN(-(a), -(b))

#define REAL_KERNELS(name, c_type)                     \
    KERNEL(sum_##name, c_type, (a + b))                \
    KERNEL(prod_##name, c_type, (a * b))               \
    KERNEL(min_##name, c_type, WINS_MIN(a, b) ? a : b) \
    KERNEL(max_##name, c_type, WINS_MAX(a, b) ? a : b)

#define PICK(WINS) \
    (WINS(a.value, b.value) || (!WINS(b.value, a.value) && a.index < b.index) ? a : b)
#define PAIR_KERNELS(name, value_type, index_type) \
    typedef struct {                               \
        value_type value;                          \
        index_type index;                          \
    } name;                                        \
    KERNEL(minloc_##name, name, PICK(WINS_MIN))    \
    KERNEL(maxloc_##name, name, PICK(WINS_MAX))
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_negative(double number)
{
    return __builtin_signbit(number) != 0;
}

typedef struct {
    quadruple real, imaginary;
} quadruple_complex;

REAL_KERNELS(long_double, long double)
REAL_KERNELS(quadruple, quadruple)
PAIR_KERNELS(long_double_int, long double, int)
PAIR_KERNELS(two_floats, float, float)
PAIR_KERNELS(two_doubles, double, double)
KERNEL(prod_float_complex, float _Complex, (a * b))
KERNEL(prod_double_complex, double _Complex, (a * b))
KERNEL(prod_long_complex, long double _Complex, (a * b))
KERNEL(sum_long_complex, long double _Complex, (a + b))
KERNEL(sum_quadruple_complex, quadruple_complex,
       ((quadruple_complex){a.real + b.real, a.imaginary + b.imaginary}))
KERNEL(prod_quadruple_complex, quadruple_complex,
       ((quadruple_complex){a.real * b.real - a.imaginary * b.imaginary,
                            a.real *b.imaginary + a.imaginary *b.real}))

const kernel kernels[KERNELS] = {
    {MPI_SUM, MPI_LONG_DOUBLE, sum_long_double},
    {MPI_PROD, MPI_LONG_DOUBLE, prod_long_double},
    {MPI_MIN, MPI_LONG_DOUBLE, min_long_double},
    {MPI_MAX, MPI_LONG_DOUBLE, max_long_double},
    {MPI_SUM, MPI_REAL16, sum_quadruple},
    {MPI_PROD, MPI_REAL16, prod_quadruple},
    {MPI_MIN, MPI_REAL16, min_quadruple},
    {MPI_MAX, MPI_REAL16, max_quadruple},
    {MPI_MINLOC, MPI_LONG_DOUBLE_INT, minloc_long_double_int},
    {MPI_MAXLOC, MPI_LONG_DOUBLE_INT, maxloc_long_double_int},
    {MPI_MINLOC, MPI_2REAL, minloc_two_floats},
    {MPI_MAXLOC, MPI_2REAL, maxloc_two_floats},
    {MPI_MINLOC, MPI_2DOUBLE_PRECISION, minloc_two_doubles},
    {MPI_MAXLOC, MPI_2DOUBLE_PRECISION, maxloc_two_doubles},
    {MPI_PROD, MPI_C_FLOAT_COMPLEX, prod_float_complex},
    {MPI_PROD, MPI_C_DOUBLE_COMPLEX, prod_double_complex},
    {MPI_PROD, MPI_C_LONG_DOUBLE_COMPLEX, prod_long_complex},
    {MPI_SUM, MPI_C_LONG_DOUBLE_COMPLEX, sum_long_complex},
    {MPI_SUM, MPI_COMPLEX32, sum_quadruple_complex},
    {MPI_PROD, MPI_COMPLEX32, prod_quadruple_complex},
};
