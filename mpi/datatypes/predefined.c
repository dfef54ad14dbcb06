/* The table of predefined datatypes. Fortran's have the sizes of gfortran's defaults. */
#include "datatypes/datatype.h"

#define AT(handle) (&datatypes_predefined[ABI_TYPE_NUMBER(handle)])

#define NAMED(its_handle, text, ...)                                 \
    [ABI_TYPE_NUMBER(its_handle)] = {.handle = (its_handle),         \
                                     .name = {text},                 \
                                     .is_committed = true,           \
                                     .combiner = MPI_COMBINER_NAMED, \
                                     .basic = AT(its_handle),        \
                                     __VA_ARGS__}

#define DENSE(length, aligned)                                                       \
    .is_plain = true, .size = (length), .extent = (length), .true_extent = (length), \
    .alignment = (aligned), .shape = {.count = 1, .bytes = (length)}

/* `external` is its size in external32. */
#define BASIC(handle, c_type, its_family, its_element, external)                   \
    NAMED(handle, #handle, DENSE(sizeof(c_type), _Alignof(c_type)), .elements = 1, \
          .external_size = (external), .family = FAMILY_##its_family, .element = (its_element))
#define INTEGER(handle, c_type, external)                                          \
    NAMED(handle, #handle, DENSE(sizeof(c_type), _Alignof(c_type)), .elements = 1, \
          .external_size = (external), .family = FAMILY_INTEGER,                   \
          .element = FERRY_TYPE_OF((c_type *)0))
#define LONG_DOUBLE(handle, c_type, its_family)                                    \
    NAMED(handle, #handle, DENSE(sizeof(c_type), _Alignof(c_type)), .elements = 1, \
          .external_size = sizeof(c_type), .family = FAMILY_##its_family, .is_long_double = true)
#define MARKER(handle) NAMED(handle, #handle, DENSE(0, 1))

#define PARTS(first, second, its_element, external)                                           \
    .components = (const component[]){{AT(first), 1}, {AT(second), 1}}, .component_count = 2, \
    .elements = 2, .external_size = (external), .family = FAMILY_PAIR, .element = (its_element)
#define DENSE_PAIR(handle, c_type, first, second, element)              \
    NAMED(handle, #handle, DENSE(2 * sizeof(c_type), _Alignof(c_type)), \
          PARTS(first, second, element, 2 * sizeof(c_type)))
/* A value and an int, with padding after the int. */
#define PADDED_PAIR(handle, c_type, first, element, external)                                  \
    NAMED(handle, #handle, .size = sizeof(c_type) + sizeof(int), .extent = 2 * sizeof(c_type), \
          .true_extent = sizeof(c_type) + sizeof(int), .alignment = _Alignof(c_type),          \
          .shape = {.count = 1, .bytes = sizeof(c_type) + sizeof(int)},                        \
          PARTS(first, MPI_INT, element, external))

_Static_assert(sizeof(long) == sizeof(int64_t) && sizeof(long double) == 16,
               "the sizes that MPICH's handles tell");

static const layout short_and_int = {2,
                                     (const size_t[]){sizeof(short), sizeof(short) + sizeof(int)},
                                     .offsets = (const ptrdiff_t[]){0, sizeof(int)}};

typedef quadruple quadruple_complex[2];

/* The standard gives MPI_CHAR no operations, but every MPI does, and programs rely on it. */
type_info datatypes_predefined[ABI_TYPE_NUMBERS] = {
    INTEGER(MPI_CHAR, char, 1),
    INTEGER(MPI_SIGNED_CHAR, signed char, 1),
    INTEGER(MPI_UNSIGNED_CHAR, unsigned char, 1),
    INTEGER(MPI_SHORT, short, 2),
    INTEGER(MPI_UNSIGNED_SHORT, unsigned short, 2),
    INTEGER(MPI_INT, int, 4),
    INTEGER(MPI_UNSIGNED, unsigned, 4),
    INTEGER(MPI_LONG, long, 4),
    INTEGER(MPI_UNSIGNED_LONG, unsigned long, 4),
    INTEGER(MPI_LONG_LONG_INT, long long, 8),
    INTEGER(MPI_UNSIGNED_LONG_LONG, unsigned long long, 8),
    INTEGER(MPI_INT8_T, int8_t, 1),
    INTEGER(MPI_INT16_T, int16_t, 2),
    INTEGER(MPI_INT32_T, int32_t, 4),
    INTEGER(MPI_INT64_T, int64_t, 8),
    INTEGER(MPI_UINT8_T, uint8_t, 1),
    INTEGER(MPI_UINT16_T, uint16_t, 2),
    INTEGER(MPI_UINT32_T, uint32_t, 4),
    INTEGER(MPI_UINT64_T, uint64_t, 8),
    INTEGER(MPI_AINT, MPI_Aint, 8),
    INTEGER(MPI_OFFSET, MPI_Offset, 8),
    INTEGER(MPI_COUNT, MPI_Count, 8),
    INTEGER(MPI_CHARACTER, char, 1),
    INTEGER(MPI_INTEGER, MPI_Fint, 4),
    INTEGER(MPI_INTEGER1, int8_t, 1),
    INTEGER(MPI_INTEGER2, int16_t, 2),
    INTEGER(MPI_INTEGER4, int32_t, 4),
    INTEGER(MPI_INTEGER8, int64_t, 8),

    BASIC(MPI_BYTE, char, BYTE, FERRY_BYTE, 1),
    BASIC(MPI_PACKED, char, NONE, 0, 1),
    BASIC(MPI_WCHAR, wchar_t, NONE, 0, 2),
    BASIC(MPI_C_BOOL, bool, LOGICAL, FERRY_UINT8, 1),
    BASIC(MPI_CXX_BOOL, bool, LOGICAL, FERRY_UINT8, 1),
    BASIC(MPI_LOGICAL, MPI_Fint, LOGICAL, FERRY_INT32, 4),

    BASIC(MPIX_C_FLOAT16, uint16_t, REAL, FERRY_FLOAT16, 2),
    BASIC(MPI_FLOAT, float, REAL, FERRY_FLOAT32, 4),
    BASIC(MPI_REAL, float, REAL, FERRY_FLOAT32, 4),
    BASIC(MPI_REAL4, float, REAL, FERRY_FLOAT32, 4),
    BASIC(MPI_DOUBLE, double, REAL, FERRY_FLOAT64, 8),
    BASIC(MPI_DOUBLE_PRECISION, double, REAL, FERRY_FLOAT64, 8),
    BASIC(MPI_REAL8, double, REAL, FERRY_FLOAT64, 8),
    BASIC(MPI_REAL16, quadruple, REAL, 0, 16),
    LONG_DOUBLE(MPI_LONG_DOUBLE, long double, REAL),

    BASIC(MPI_C_FLOAT_COMPLEX, float _Complex, COMPLEX, FERRY_FLOAT32, 8),
    BASIC(MPI_CXX_FLOAT_COMPLEX, float _Complex, COMPLEX, FERRY_FLOAT32, 8),
    BASIC(MPI_COMPLEX, float _Complex, COMPLEX, FERRY_FLOAT32, 8),
    BASIC(MPI_COMPLEX8, float _Complex, COMPLEX, FERRY_FLOAT32, 8),
    BASIC(MPI_C_DOUBLE_COMPLEX, double _Complex, COMPLEX, FERRY_FLOAT64, 16),
    BASIC(MPI_CXX_DOUBLE_COMPLEX, double _Complex, COMPLEX, FERRY_FLOAT64, 16),
    BASIC(MPI_DOUBLE_COMPLEX, double _Complex, COMPLEX, FERRY_FLOAT64, 16),
    BASIC(MPI_COMPLEX16, double _Complex, COMPLEX, FERRY_FLOAT64, 16),
    BASIC(MPI_COMPLEX32, quadruple_complex, COMPLEX, 0, 32),
    LONG_DOUBLE(MPI_C_LONG_DOUBLE_COMPLEX, long double _Complex, COMPLEX),
    LONG_DOUBLE(MPI_CXX_LONG_DOUBLE_COMPLEX, long double _Complex, COMPLEX),

    DENSE_PAIR(MPI_2INT, int, MPI_INT, MPI_INT, FERRY_INT32_INDEX),
    DENSE_PAIR(MPI_FLOAT_INT, float, MPI_FLOAT, MPI_INT, FERRY_FLOAT32_INDEX),
    DENSE_PAIR(MPI_2INTEGER, MPI_Fint, MPI_INTEGER, MPI_INTEGER, FERRY_INT32_INDEX),
    DENSE_PAIR(MPI_2REAL, float, MPI_REAL, MPI_REAL, 0),
    DENSE_PAIR(MPI_2DOUBLE_PRECISION, double, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, 0),
    PADDED_PAIR(MPI_DOUBLE_INT, double, MPI_DOUBLE, FERRY_FLOAT64_INDEX, 12),
    PADDED_PAIR(MPI_LONG_INT, long, MPI_LONG, FERRY_INT64_INDEX, 8),
    PADDED_PAIR(MPI_LONG_DOUBLE_INT, long double, MPI_LONG_DOUBLE, 0, 20),
    NAMED(MPI_SHORT_INT, "MPI_SHORT_INT", .size = 6, .extent = 8, .true_extent = 8, .alignment = 4,
          .shape = {.count = 1, .bytes = 6, .inner = &short_and_int},
          PARTS(MPI_SHORT, MPI_INT, FERRY_INT16_INDEX, 6)),

    MARKER(MPI_LB),
    MARKER(MPI_UB),
};
