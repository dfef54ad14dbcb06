/* The calls of datatypes that take counts: constructors, sizes, packing, and a status's length. */
#include "communicators/communicator.h"
#include "datatypes/span.h"

/* ---- Constructors --------------------------------------------------------------------------- */

#define ARGUMENT(narrow_kind, array, length)                                                    \
    {                                                                                           \
        sizeof(count_type) > sizeof(int) ? CONTENT_LARGE_COUNT : (narrow_kind), NUMBERS(array), \
            length                                                                              \
    }
#define COUNTS(array, length) ARGUMENT(CONTENT_INTEGER, array, length)
#define ADDRESSES(array, length) ARGUMENT(CONTENT_ADDRESS, array, length)
#define INTEGERS(array, length)                 \
    {                                           \
        CONTENT_INTEGER, NUMBERS(array), length \
    }

#define CONSTRUCT_OF(combiner, types, type_count, ...)                                           \
    END(datatype_construct(MPI_COMBINER_##combiner, (const type_argument[]){__VA_ARGS__},        \
                           sizeof((const type_argument[]){__VA_ARGS__}) / sizeof(type_argument), \
                           types, type_count, newtype))
#define CONSTRUCT(combiner, ...) CONSTRUCT_OF(combiner, &oldtype, 1, __VA_ARGS__)

COUNTED(Type_contiguous, count_type count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CONSTRUCT(CONTIGUOUS, COUNTS(&count, 1));
}

COUNTED(Type_vector, count_type count, count_type blocklength, count_type stride,
        MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CONSTRUCT(VECTOR, COUNTS(&count, 1), COUNTS(&blocklength, 1), COUNTS(&stride, 1));
}

COUNTED(Type_create_hvector, count_type count, count_type blocklength, MPI_Aint stride,
        MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CONSTRUCT(HVECTOR, COUNTS(&count, 1), COUNTS(&blocklength, 1), ADDRESSES(&stride, 1));
}

COUNTED(Type_indexed, count_type count, const count_type blocklengths[],
        const count_type displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CONSTRUCT(INDEXED, COUNTS(&count, 1), COUNTS(blocklengths, count),
                     COUNTS(displacements, count));
}

COUNTED(Type_create_hindexed, count_type count, const count_type blocklengths[],
        const MPI_Aint displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CONSTRUCT(HINDEXED, COUNTS(&count, 1), COUNTS(blocklengths, count),
                     ADDRESSES(displacements, count));
}

COUNTED(Type_create_indexed_block, count_type count, count_type blocklength,
        const count_type displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CONSTRUCT(INDEXED_BLOCK, COUNTS(&count, 1), COUNTS(&blocklength, 1),
                     COUNTS(displacements, count));
}

COUNTED(Type_create_hindexed_block, count_type count, count_type blocklength,
        const MPI_Aint displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CONSTRUCT(HINDEXED_BLOCK, COUNTS(&count, 1), COUNTS(&blocklength, 1),
                     ADDRESSES(displacements, count));
}

COUNTED(Type_create_struct, count_type count, const count_type blocklengths[],
        const MPI_Aint displacements[], const MPI_Datatype types[], MPI_Datatype *newtype)
{
    return CONSTRUCT_OF(STRUCT, types, count, COUNTS(&count, 1), COUNTS(blocklengths, count),
                        ADDRESSES(displacements, count));
}

COUNTED(Type_create_subarray, int ndims, const count_type sizes[], const count_type subsizes[],
        const count_type starts[], int order, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CONSTRUCT(SUBARRAY, INTEGERS(&ndims, 1), COUNTS(sizes, ndims), COUNTS(subsizes, ndims),
                     COUNTS(starts, ndims), INTEGERS(&order, 1));
}

COUNTED(Type_create_darray, int size, int rank, int ndims, const count_type gsizes[],
        const int distribs[], const int dargs[], const int psizes[], int order,
        MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CONSTRUCT(DARRAY, INTEGERS(&size, 1), INTEGERS(&rank, 1), INTEGERS(&ndims, 1),
                     COUNTS(gsizes, ndims), INTEGERS(distribs, ndims), INTEGERS(dargs, ndims),
                     INTEGERS(psizes, ndims), INTEGERS(&order, 1));
}

COUNTED(Type_create_resized, MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent,
        MPI_Datatype *newtype)
{
    return CONSTRUCT(RESIZED, ADDRESSES(&lb, 1), ADDRESSES(&extent, 1));
}

/* ---- Sizes ---------------------------------------------------------------------------------- */

COUNTED(Type_size, MPI_Datatype datatype, count_type *size)
{
    type_info *type = NULL;
    NEED(datatype_find(datatype, &type));
    return END(GIVE(size, count_or_undefined((MPI_Count)type->size)));
}

COUNTED(Type_get_extent, MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent)
{
    type_info *type = NULL;
    NEED(datatype_find(datatype, &type));
    NEED(GIVE(lb, type->lower_bound));
    return END(GIVE(extent, type->extent));
}

COUNTED(Type_get_true_extent, MPI_Datatype datatype, MPI_Aint *true_lb, MPI_Aint *true_extent)
{
    type_info *type = NULL;
    NEED(datatype_find(datatype, &type));
    NEED(GIVE(true_lb, type->true_lower_bound));
    return END(GIVE(true_extent, type->true_extent));
}

/* ---- A status's length ---------------------------------------------------------------------- */

COUNTED(Get_count, const MPI_Status *status, MPI_Datatype datatype, count_type *count)
{
    type_info *type = NULL;
    NEED(check_status(status));
    NEED(datatype_find(datatype, &type));
    const size_t bytes = status_bytes(status);
    if (type->size == 0)
        return END(GIVE(count, 0));
    return END(GIVE(count, bytes % type->size != 0
                               ? MPI_UNDEFINED
                               : count_or_undefined((MPI_Count)(bytes / type->size))));
}

COUNTED(Get_elements, const MPI_Status *status, MPI_Datatype datatype, count_type *count)
{
    type_info *type = NULL;
    NEED(check_status(status));
    NEED(datatype_find(datatype, &type));
    return END(GIVE(count, count_or_undefined(datatype_elements_in(type, status_bytes(status)))));
}

COUNTED(Status_set_elements, MPI_Status *status, MPI_Datatype datatype, count_type count)
{
    type_info *type = NULL;
    NEED(check_status(status));
    NEED(datatype_find(datatype, &type));
    NEED(check_count(count));
    status_set_length(status, datatype_bytes_of(type, (size_t)count), status_is_cancelled(status));
    return MPI_SUCCESS;
}

/* ---- Packing -------------------------------------------------------------------------------- */

/* Finds the next `bytes` bytes of a packed buffer. */
static int find_place(const void *buffer, MPI_Count size, MPI_Count position, size_t bytes,
                      void **place)
{
    TRY(REQUIRE(position >= 0 && position <= size, MPI_ERR_ARG,
                "the position is %ld in a buffer of %ld bytes", position, size));
    TRY(REQUIRE(bytes <= (size_t)(size - position), MPI_ERR_TRUNCATE,
                "the data has %zu bytes, but the buffer only %ld past its position", bytes,
                size - position));
    *place = (void *)((uintptr_t)buffer + (size_t)position);
    return span_check(span_of_bytes(buffer, bytes));
}

static int copy_packed(direction way, const void *buffer, MPI_Count count, MPI_Datatype datatype,
                       const void *packed, MPI_Count size, count_type *position, MPI_Comm comm)
{
    communicator *found = NULL;
    span data;
    void *place = NULL;
    TRY(communicator_find(comm, &found));
    TRY(span_find(buffer, count, datatype, &data));
    TRY(GIVEN(position));
    TRY(find_place(packed, size, *position, data.bytes, &place));
    span_copy(way, &data, 0, data.bytes, place);
    *position += (count_type)data.bytes;
    return MPI_SUCCESS;
}

COUNTED(Pack, const void *inbuf, count_type incount, MPI_Datatype datatype, void *outbuf,
        count_type outsize, count_type *position, MPI_Comm comm)
{
    return END_ON(comm,
                  copy_packed(PACK, inbuf, incount, datatype, outbuf, outsize, position, comm));
}

COUNTED(Unpack, const void *inbuf, count_type insize, count_type *position, void *outbuf,
        count_type outcount, MPI_Datatype datatype, MPI_Comm comm)
{
    return END_ON(comm,
                  copy_packed(UNPACK, outbuf, outcount, datatype, inbuf, insize, position, comm));
}

COUNTED(Pack_size, count_type incount, MPI_Datatype datatype, MPI_Comm comm, count_type *size)
{
    communicator *found = NULL;
    type_info *type = NULL;
    size_t bytes = 0;
    NEED(communicator_find(comm, &found));
    NEED_ON(comm, datatype_find(datatype, &type));
    NEED_ON(comm, measure_elements(incount, type->size, &bytes));
    return END_ON(comm, GIVE(size, count_or_undefined((MPI_Count)bytes)));
}

static int measure_external(const char *datarep, MPI_Count count, MPI_Datatype datatype,
                            type_info **type, size_t *bytes)
{
    TRY(GIVEN(datarep));
    TRY(REQUIRE(strcmp(datarep, "external32") == 0, MPI_ERR_UNSUPPORTED_DATAREP,
                "the only data representation is \"external32\""));
    TRY(datatype_find(datatype, type));
    return measure_elements(count, (*type)->external_size, bytes);
}

static int copy_external(direction way, const char *datarep, const void *buffer, MPI_Count count,
                         MPI_Datatype datatype, const void *external, MPI_Aint size,
                         MPI_Aint *position)
{
    type_info *type = NULL;
    span data;
    size_t bytes = 0;
    void *place = NULL;
    TRY(measure_external(datarep, count, datatype, &type, &bytes));
    TRY(span_find(buffer, count, datatype, &data));
    TRY(GIVEN(position));
    TRY(find_place(external, size, *position, bytes, &place));
    TRY(span_convert(way, &data, type, data.bytes, place));
    *position += (MPI_Aint)bytes;
    return MPI_SUCCESS;
}

COUNTED(Pack_external, const char *datarep, const void *inbuf, count_type incount,
        MPI_Datatype datatype, void *outbuf, MPI_Aint outsize, MPI_Aint *position)
{
    return END(copy_external(PACK, datarep, inbuf, incount, datatype, outbuf, outsize, position));
}

COUNTED(Unpack_external, const char *datarep, const void *inbuf, MPI_Aint insize,
        MPI_Aint *position, void *outbuf, count_type outcount, MPI_Datatype datatype)
{
    return END(copy_external(UNPACK, datarep, outbuf, outcount, datatype, inbuf, insize, position));
}

COUNTED(Pack_external_size, const char *datarep, count_type incount, MPI_Datatype datatype,
        MPI_Aint *size)
{
    type_info *type = NULL;
    size_t bytes = 0;
    NEED(measure_external(datarep, incount, datatype, &type, &bytes));
    return END(GIVE(size, (MPI_Aint)bytes));
}
