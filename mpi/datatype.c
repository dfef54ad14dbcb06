/* The predefined datatypes, and contiguous ones made of them. */
#include "datatype.h"

#include "communicator.h"

#include <limits.h>

#define TYPE(handle, name, extent, size, family, element) \
    [(handle)-MPI_CHAR] = {extent, size, name, family, element, .committed = true}
#define PLAIN(handle, c_type, family, element) \
    TYPE(handle, #handle, sizeof(c_type), sizeof(c_type), family, element)
#define INTEGER(handle, c_type)                                           \
    TYPE(handle, #handle, sizeof(c_type), sizeof(c_type), FAMILY_INTEGER, \
         FERRY_TYPE_OF((c_type *)0))
#define PAIR(handle, c_type, layout, element) \
    TYPE(handle, #handle, sizeof(layout), sizeof(c_type) + sizeof(int), FAMILY_PAIR, element)

_Static_assert(sizeof(long) == sizeof(int64_t), "MPI_LONG_INT is taken for a pair of 64 bits");

/* The standard gives MPI_CHAR no operations, but every MPI does, and programs rely on it. */
const type_info datatypes_predefined[PREDEFINED_TYPES] = {
    INTEGER(MPI_CHAR, char),
    INTEGER(MPI_SIGNED_CHAR, signed char),
    INTEGER(MPI_UNSIGNED_CHAR, unsigned char),
    INTEGER(MPI_SHORT, short),
    INTEGER(MPI_UNSIGNED_SHORT, unsigned short),
    INTEGER(MPI_INT, int),
    INTEGER(MPI_UNSIGNED, unsigned),
    INTEGER(MPI_LONG, long),
    INTEGER(MPI_UNSIGNED_LONG, unsigned long),
    INTEGER(MPI_LONG_LONG, long long),
    INTEGER(MPI_UNSIGNED_LONG_LONG, unsigned long long),
    INTEGER(MPI_INT8_T, int8_t),
    INTEGER(MPI_INT16_T, int16_t),
    INTEGER(MPI_INT32_T, int32_t),
    INTEGER(MPI_INT64_T, int64_t),
    INTEGER(MPI_UINT8_T, uint8_t),
    INTEGER(MPI_UINT16_T, uint16_t),
    INTEGER(MPI_UINT32_T, uint32_t),
    INTEGER(MPI_UINT64_T, uint64_t),
    INTEGER(MPI_AINT, MPI_Aint),
    INTEGER(MPI_OFFSET, MPI_Offset),
    INTEGER(MPI_COUNT, MPI_Count),
    PLAIN(MPI_FLOAT, float, FAMILY_REAL, FERRY_FLOAT32),
    PLAIN(MPI_DOUBLE, double, FAMILY_REAL, FERRY_FLOAT64),
    PLAIN(MPI_LONG_DOUBLE, long double, FAMILY_REAL, 0),
    PLAIN(MPI_BYTE, char, FAMILY_BYTE, FERRY_BYTE),
    PLAIN(MPI_WCHAR, wchar_t, FAMILY_NONE, 0),
    PLAIN(MPI_C_BOOL, bool, FAMILY_LOGICAL, FERRY_UINT8),
    PLAIN(MPI_CXX_BOOL, bool, FAMILY_LOGICAL, FERRY_UINT8),
    PLAIN(MPI_C_FLOAT_COMPLEX, float _Complex, FAMILY_COMPLEX, FERRY_FLOAT32),
    PLAIN(MPI_CXX_FLOAT_COMPLEX, float _Complex, FAMILY_COMPLEX, FERRY_FLOAT32),
    PLAIN(MPI_C_DOUBLE_COMPLEX, double _Complex, FAMILY_COMPLEX, FERRY_FLOAT64),
    PLAIN(MPI_CXX_DOUBLE_COMPLEX, double _Complex, FAMILY_COMPLEX, FERRY_FLOAT64),
    PLAIN(MPI_C_LONG_DOUBLE_COMPLEX, long double _Complex, FAMILY_COMPLEX, 0),
    PLAIN(MPI_CXX_LONG_DOUBLE_COMPLEX, long double _Complex, FAMILY_COMPLEX, 0),
    PAIR(MPI_FLOAT_INT, float, ferry_float32_index, FERRY_FLOAT32_INDEX),
    PAIR(MPI_DOUBLE_INT, double, ferry_float64_index, FERRY_FLOAT64_INDEX),
    PAIR(MPI_LONG_INT, long, ferry_int64_index, FERRY_INT64_INDEX),
    PAIR(MPI_2INT, int, ferry_int32_index, FERRY_INT32_INDEX),
    PAIR(MPI_SHORT_INT, short, ferry_int16_index, FERRY_INT16_INDEX),
    PAIR(MPI_LONG_DOUBLE_INT, long double, long_double_index, 0),
};

static int int_or_undefined(size_t number)
{
    return number <= INT_MAX ? (int)number : MPI_UNDEFINED;
}

static int make_contiguous(int count, MPI_Datatype old, MPI_Datatype *made)
{
    const type_info *part = NULL;
    TRY(check_count(count));
    TRY(datatype_find(old, &part));
    TRY(check_given(made, "newtype"));
    MPI_Aint extent = 0;
    if (__builtin_mul_overflow(count, part->extent, &extent))
        return FAIL(MPI_ERR_COUNT, "the new type would be larger than memory can be");
    const type_info whole = {.extent = (size_t)extent,
                             .size = (size_t)count * part->size,
                             .name = "a derived type",
                             .holders = 1};
    return handle_create(HANDLE_DATATYPE, &whole, sizeof whole, made);
}

int MPI_Type_contiguous(int count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return finish(MPI_COMM_WORLD, __func__, make_contiguous(count, oldtype, newtype));
}

static int commit(const MPI_Datatype *handle)
{
    const type_info *type = NULL;
    TRY(check_given(handle, "datatype"));
    TRY(datatype_find(*handle, &type));
    if (!type->committed)
        ((type_info *)type)->committed = true;
    return MPI_SUCCESS;
}

int MPI_Type_commit(MPI_Datatype *datatype)
{
    return finish(MPI_COMM_WORLD, __func__, commit(datatype));
}

void datatype_hold(MPI_Datatype handle)
{
    type_info *const derived = handle_find(HANDLE_DATATYPE, handle);
    if (derived)
        derived->holders++;
}

void datatype_drop(MPI_Datatype handle)
{
    type_info *const derived = handle_find(HANDLE_DATATYPE, handle);
    if (derived && --derived->holders == 0)
        handle_free(&handle);
}

static int release(MPI_Datatype *handle)
{
    const type_info *type = NULL;
    TRY(check_given(handle, "datatype"));
    TRY(datatype_find(*handle, &type));
    if (datatype_is_predefined(*handle))
        return FAIL(MPI_ERR_TYPE, "%s is predefined, and cannot be freed", type->name);
    if (type->freed)
        return FAIL(MPI_ERR_TYPE, "the datatype was freed already");
    ((type_info *)type)->freed = true;
    datatype_drop(*handle);
    *handle = MPI_DATATYPE_NULL;
    return MPI_SUCCESS;
}

int MPI_Type_free(MPI_Datatype *datatype)
{
    return finish(MPI_COMM_WORLD, __func__, release(datatype));
}

int MPI_Type_size(MPI_Datatype datatype, int *size)
{
    const type_info *type = NULL;
    TRY(finish(MPI_COMM_WORLD, __func__, datatype_find(datatype, &type)));
    return finish(MPI_COMM_WORLD, __func__, give(size, "size", int_or_undefined(type->size)));
}

static int get_extent(MPI_Datatype handle, MPI_Aint *lower_bound, MPI_Aint *extent)
{
    const type_info *type = NULL;
    TRY(datatype_find(handle, &type));
    TRY(check_given(lower_bound, "lb"));
    TRY(check_given(extent, "extent"));
    *lower_bound = 0;
    *extent = (MPI_Aint)type->extent;
    return MPI_SUCCESS;
}

int MPI_Type_get_extent(MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent)
{
    return finish(MPI_COMM_WORLD, __func__, get_extent(datatype, lb, extent));
}

static int count_elements(const MPI_Status *status, MPI_Datatype handle, int *count)
{
    const type_info *type = NULL;
    TRY(check_given(status, "status"));
    TRY(datatype_find(handle, &type));
    if (type->extent == 0)
        return give(count, "count", 0);
    if (status->ferry_bytes % type->extent != 0)
        return give(count, "count", MPI_UNDEFINED);
    return give(count, "count", int_or_undefined(status->ferry_bytes / type->extent));
}

int MPI_Get_count(const MPI_Status *status, MPI_Datatype datatype, int *count)
{
    return finish(MPI_COMM_WORLD, __func__, count_elements(status, datatype, count));
}
