/* Datatypes. All are contiguous, so data moves as bytes: two types with the same signature then
 * agree without being compared. */
#ifndef COMPAT_DATATYPE_H
#define COMPAT_DATATYPE_H

#include "error.h"
#include "handle.h"

#include <stdatomic.h>

enum { PREDEFINED_TYPES = MPI_LONG_DOUBLE_INT - MPI_CHAR + 1 };

/* Which predefined operations a type has. */
typedef enum {
    FAMILY_NONE,
    FAMILY_INTEGER,
    FAMILY_REAL,
    FAMILY_COMPLEX,
    FAMILY_LOGICAL,
    FAMILY_BYTE,
    FAMILY_PAIR
} type_family;

typedef struct {
    size_t extent, size; /* they differ by a pair's padding */
    const char *name;
    type_family family;
    ferry_type element; /* of it, or of a complex number's parts; 0 where Ferry has none */
    bool committed;
    bool freed;         /* by the program, while it has other holders */
    atomic_int holders; /* of a derived type: the program, and operations that are bound to it */
} type_info;

typedef struct {
    long double value;
    int index;
} long_double_index;

extern const type_info datatypes_predefined[PREDEFINED_TYPES];

INLINE bool datatype_is_predefined(MPI_Datatype handle)
{
    return handle >= MPI_CHAR && handle < MPI_CHAR + PREDEFINED_TYPES;
}

/* Keep a handle valid after MPI_Type_free, for the function of a reduction that still runs. */
void datatype_hold(MPI_Datatype handle);
void datatype_drop(MPI_Datatype handle);

INLINE int datatype_find(MPI_Datatype handle, const type_info **found)
{
    *found = datatype_is_predefined(handle) ? &datatypes_predefined[handle - MPI_CHAR]
                                            : handle_find(HANDLE_DATATYPE, handle);
    if (*found)
        return MPI_SUCCESS;
    return handle == MPI_DATATYPE_NULL
               ? FAIL(MPI_ERR_TYPE, "the datatype is MPI_DATATYPE_NULL")
               : FAIL(MPI_ERR_TYPE, "%#x is not a datatype, or was freed", (unsigned)handle);
}

INLINE int measure_elements(int count, size_t extent, size_t *bytes)
{
    TRY(check_count(count));
    if (__builtin_mul_overflow((size_t)count, extent, bytes) || *bytes > PTRDIFF_MAX)
        return FAIL(MPI_ERR_COUNT, "%d elements of %zu bytes cannot fit in memory", count, extent);
    return MPI_SUCCESS;
}

/* The bytes of a buffer that a call is to send or receive. */
INLINE int datatype_measure(int count, MPI_Datatype handle, size_t *bytes)
{
    const type_info *type = NULL;
    TRY(datatype_find(handle, &type));
    if (!type->committed)
        return FAIL(MPI_ERR_TYPE, "the datatype is not committed: call MPI_Type_commit first");
    return measure_elements(count, type->extent, bytes);
}

INLINE int check_not_in_place(const void *buffer)
{
    return buffer != MPI_IN_PLACE ? MPI_SUCCESS
                                  : FAIL(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this "
                                                         "buffer, or on this rank");
}

/* The same, for a buffer that must be a real one. */
INLINE int buffer_measure(const void *buffer, int count, MPI_Datatype type, size_t *bytes)
{
    TRY(datatype_measure(count, type, bytes));
    if (!buffer && *bytes > 0)
        return FAIL(MPI_ERR_BUFFER, "a buffer is NULL, but its count is %d", count);
    return check_not_in_place(buffer);
}

#endif
