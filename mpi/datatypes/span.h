/* Spans: a call's buffer, count and datatype, checked and seen as packed bytes. */
#ifndef MPI_DATATYPES_SPAN_H
#define MPI_DATATYPES_SPAN_H

#include "datatypes/datatype.h"

#include <string.h>

typedef struct {
    uintptr_t address;
    size_t bytes;
    type_info *type; /* NULL if the data is one run, which then begins at the address */
    size_t count;
} span;

INLINE span span_of_bytes(const void *buffer, size_t bytes)
{
    return (span){.address = (uintptr_t)buffer, .bytes = bytes};
}

INLINE int check_committed(const type_info *type)
{
    return REQUIRE(type->is_committed, MPI_ERR_TYPE,
                   "the datatype is not committed: call MPI_Type_commit first");
}

INLINE int measure_elements(MPI_Count count, size_t size, size_t *bytes)
{
    TRY(check_count(count));
    return REQUIRE(!__builtin_mul_overflow((size_t)count, size, bytes) && *bytes <= PTRDIFF_MAX,
                   MPI_ERR_COUNT, "%ld elements of %zu bytes cannot fit in memory", count, size);
}

INLINE int check_not_in_place(const void *buffer)
{
    return REQUIRE(buffer != MPI_IN_PLACE, MPI_ERR_BUFFER,
                   "MPI_IN_PLACE is not allowed for this buffer, or on this rank");
}

/* The buffer may be NULL. */
INLINE int span_measure(uintptr_t address, MPI_Count count, type_info *type, span *found)
{
    *found = (span){.address = address};
    TRY(measure_elements(count, type->size, &found->bytes));
    if (LIKELY(type->is_plain))
        return MPI_SUCCESS;
    TRY(check_committed(type));
    if (found->bytes == 0 ||
        (shape_is_run(type->shape) && (count == 1 || type->extent == (MPI_Aint)type->size))) {
        found->address += (uintptr_t)type->shape.offset;
    } else {
        found->type = type;
        found->count = (size_t)count;
    }
    return MPI_SUCCESS;
}

/* NULL is MPI_BOTTOM too, so it is right where the type holds addresses. */
INLINE int span_check(span data)
{
    const bool is_null =
        UNLIKELY(data.address == 0) && (!data.type || data.type->true_lower_bound == 0);
    return REQUIRE(!is_null || data.bytes == 0, MPI_ERR_BUFFER,
                   "a buffer is NULL, but is to hold %zu bytes", data.bytes);
}

/* As in MPICH, no elements need no type. */
INLINE int span_find(const void *buffer, MPI_Count count, MPI_Datatype handle, span *found)
{
    type_info *type = NULL;
    if (UNLIKELY(count == 0) && handle == MPI_DATATYPE_NULL)
        handle = MPI_BYTE;
    TRY(datatype_find(handle, &type));
    TRY(span_measure((uintptr_t)buffer, count, type, found));
    TRY(span_check(*found));
    return check_not_in_place(buffer);
}

/* Copies `bytes` of its packed bytes, past the first `from`. */
static inline void span_copy(direction way, const span *data, size_t from, size_t bytes,
                             void *packed)
{
    void *const run = (void *)(data->address + from);
    if (data->type)
        shape_copy(way, &data->type->shape, data->address, data->count, data->type->extent, from,
                   bytes, packed);
    else if (bytes > 0)
        memcpy(way == PACK ? packed : run, way == PACK ? run : packed, bytes);
}

/* Turns the first `bytes` of its packed bytes into external32, or back where `way` is UNPACK.
 * `external` has room for all of it. `type` is its datatype, even if it is one run. */
int span_convert(direction way, const span *data, const type_info *type, size_t bytes,
                 void *external);

#endif
