/* The calls of files that take counts: each way of reading and of writing, and representations. */
#include "files/access.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are parameters and types */
#define DATA(buffer_type) buffer_type *buf, count_type count, MPI_Datatype datatype
#define THIS(way, kind, offset) ((access_call){way, kind, offset, buf, count, datatype})

/* The other arguments are the parameters between the file and the result. */
#define BLOCKING(name, call, ...)                                      \
    COUNTED(File_##name, MPI_File fh, __VA_ARGS__, MPI_Status *status) \
    {                                                                  \
        return END_FILE(fh, access_run(fh, call, status));             \
    }
#define STARTING(name, call, ...)                                         \
    COUNTED(File_i##name, MPI_File fh, __VA_ARGS__, MPI_Request *request) \
    {                                                                     \
        return END_FILE(fh, access_start(fh, call, request));             \
    }
#define SPLIT(name, call, ...)                             \
    COUNTED(File_##name##_begin, MPI_File fh, __VA_ARGS__) \
    {                                                      \
        return END_FILE(fh, access_begin(fh, call));       \
    }

/* clang-format off */
#define EVERY_WAY(verb, way, type)                                                           \
    BLOCKING(verb,          THIS(way, AT_POINTER, 0),         DATA(type))                    \
    STARTING(verb,          THIS(way, AT_POINTER, 0),         DATA(type))                    \
    BLOCKING(verb##_all,    THIS(way, ALL_AT_POINTER, 0),     DATA(type))                    \
    STARTING(verb##_all,    THIS(way, ALL_AT_POINTER, 0),     DATA(type))                    \
    SPLIT(verb##_all,       THIS(way, ALL_AT_POINTER, 0),     DATA(type))                    \
    BLOCKING(verb##_at,     THIS(way, AT_OFFSET, offset),     MPI_Offset offset, DATA(type)) \
    STARTING(verb##_at,     THIS(way, AT_OFFSET, offset),     MPI_Offset offset, DATA(type)) \
    BLOCKING(verb##_at_all, THIS(way, ALL_AT_OFFSET, offset), MPI_Offset offset, DATA(type)) \
    STARTING(verb##_at_all, THIS(way, ALL_AT_OFFSET, offset), MPI_Offset offset, DATA(type)) \
    SPLIT(verb##_at_all,    THIS(way, ALL_AT_OFFSET, offset), MPI_Offset offset, DATA(type)) \
    BLOCKING(verb##_shared, THIS(way, AT_SHARED_POINTER, 0),  DATA(type))                    \
    STARTING(verb##_shared, THIS(way, AT_SHARED_POINTER, 0),  DATA(type))                    \
    BLOCKING(verb##_ordered, THIS(way, ALL_IN_ORDER, 0),      DATA(type))                    \
    SPLIT(verb##_ordered,   THIS(way, ALL_IN_ORDER, 0),       DATA(type))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

EVERY_WAY(read, UNPACK, void)
EVERY_WAY(write, PACK, const void)

COUNTED(File_get_type_extent, MPI_File fh, MPI_Datatype datatype, MPI_Aint *extent)
{
    open_file *file = NULL;
    type_info *type = NULL;
    type_info *stored = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    NEED_FILE(fh, datatype_find(datatype, &type));
    NEED_FILE(fh, GIVEN(extent));
    NEED_FILE(fh, representation_store(file->view.representation, type, &stored));
    *extent = stored->extent;
    datatype_drop(stored);
    return MPI_SUCCESS;
}

#ifdef WIDE_COUNTS
typedef MPI_Datarep_conversion_function_c conversion_function;
#define CONVERT convert_wide
#else
typedef MPI_Datarep_conversion_function conversion_function;
#define CONVERT convert
#endif

COUNTED(Register_datarep, const char *datarep, conversion_function *read_conversion_fn,
        conversion_function *write_conversion_fn, MPI_Datarep_extent_function *dtype_file_extent_fn,
        void *extra_state)
{
    const representation_functions functions = {
        .extent = dtype_file_extent_fn,
        .CONVERT = {[PACK] = write_conversion_fn, [UNPACK] = read_conversion_fn},
        .extra_state = extra_state};
    return END_FILE(MPI_FILE_NULL, representation_register(datarep, functions));
}
