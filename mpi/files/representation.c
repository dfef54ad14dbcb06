/* Keeps the data representations, and converts types and data to them. */
#include "files/representation.h"

#include "base/process.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>

struct representation {
    const representation *next;
    char name[MPI_MAX_DATAREP_STRING + 1];
    bool is_native;
    representation_functions own; /* zeros, unless the program has registered it */
};

const representation representation_native = {.name = "native", .is_native = true};
static const representation internal = {&representation_native, "internal", .is_native = true};
static const representation external32 = {&internal, "external32", .is_native = false};
static const representation *_Atomic newest = &external32;

/* ---- Names ---------------------------------------------------------------------------------- */

static const representation *named(const char *name)
{
    const representation *each = newest;
    while (each && strcmp(each->name, name) != 0)
        each = each->next;
    return each;
}

int representation_find(const char *name, const representation **found)
{
    TRY(REQUIRE(name, MPI_ERR_UNSUPPORTED_DATAREP, "`datarep` is NULL"));
    /* MPICH takes capitals too, and Fortran programs rely on it. */
    *found = named(name);
    for (const representation *each = &external32; each && !*found; each = each->next)
        *found = strcasecmp(each->name, name) == 0 ? each : NULL;
    return REQUIRE(*found, MPI_ERR_UNSUPPORTED_DATAREP,
                   "\"%.128s\" is not \"native\", \"internal\" or \"external32\", and was not "
                   "registered",
                   name);
}

const char *representation_name(const representation *given)
{
    return given->name;
}

int representation_register(const char *name, representation_functions functions)
{
    TRY(REQUIRE(name && *name && strlen(name) <= MPI_MAX_DATAREP_STRING, MPI_ERR_ARG,
                "a representation's name must have 1 to %d characters", MPI_MAX_DATAREP_STRING));
    TRY(REQUIRE(functions.extent, MPI_ERR_ARG, "the extent function is NULL"));
    representation *const made = calloc(1, sizeof *made);
    TRY(check_memory(made));
    memcpy(made->name, name, strlen(name) + 1);
    made->own = functions;
    objects_lock();
    const bool is_new = !named(name);
    made->next = newest;
    if (is_new)
        newest = made;
    objects_unlock();
    if (!is_new)
        free(made);
    return REQUIRE(is_new, MPI_ERR_DUP_DATAREP, "\"%s\" is a representation already", name);
}

/* ---- Types ---------------------------------------------------------------------------------- */

static int add_stored_size(const representation *given, const type_info *predefined, MPI_Aint *sum)
{
    MPI_Aint bytes = 0;
    if (!given->own.extent) {
        bytes = (MPI_Aint)predefined->external_size;
    } else if (predefined->component_count == 0) {
        const int code = given->own.extent(predefined->handle, &bytes, given->own.extra_state);
        TRY(REQUIRE(code == MPI_SUCCESS && bytes > 0 && bytes <= INT_MAX, MPI_ERR_CONVERSION,
                    "the program's extent function returned %d, and %ld bytes for %s", code, bytes,
                    predefined->name));
    } else {
        for (size_t i = 0; i < predefined->component_count; i++)
            TRY(add_stored_size(given, predefined->components[i].type, &bytes));
    }
    *sum += bytes;
    return MPI_SUCCESS;
}

static int construct(int combiner, const MPI_Count *values, size_t value_count,
                     const MPI_Datatype *types, size_t type_count, type_info **made)
{
    const type_argument all = {CONTENT_LARGE_COUNT, NUMBERS(values), (MPI_Count)value_count};
    MPI_Datatype handle = MPI_DATATYPE_NULL;
    TRY(datatype_construct(combiner, &all, 1, types, (MPI_Count)type_count, &handle));
    return datatype_find(handle, made);
}

/* It makes the type again, of bytes in place of numbers. So, as the standard wants, displacements
 * that count extents change with the representation, and those that count bytes do not. */
int representation_store(const representation *given, type_info *type, type_info **stored)
{
    if (given->is_native || (datatype_is_permanent(type) && type->size == 0)) {
        datatype_hold(*stored = type);
        return MPI_SUCCESS;
    }
    if (datatype_is_permanent(type)) {
        MPI_Aint bytes = 0;
        TRY(add_stored_size(given, type, &bytes));
        return construct(MPI_COMBINER_CONTIGUOUS, &bytes, 1, &(MPI_Datatype){MPI_BYTE}, 1, stored);
    }
    MPI_Datatype *const parts = calloc(type->component_count + 1, sizeof *parts);
    int code = check_memory(parts);
    size_t count = 0;
    while (code == MPI_SUCCESS && count < type->component_count) {
        type_info *part = NULL;
        code = representation_store(given, type->components[count].type, &part);
        if (code == MPI_SUCCESS)
            parts[count++] = part->handle;
    }
    if (code == MPI_SUCCESS)
        code = construct(type->combiner, type->numbers, type->number_count, parts, count, stored);
    for (size_t i = 0; i < count; i++)
        datatype_drop(handle_find(HANDLE_DATATYPE, parts[i]));
    free(parts);
    return code;
}

/* The packed bytes of the whole numbers among so many stored bytes. */
static size_t native_bytes(const type_info *type, const type_info *stored, size_t bytes)
{
    if (stored->size == 0)
        return 0;
    size_t native = bytes / stored->size * type->size;
    bytes %= stored->size;
    for (size_t i = 0; bytes > 0 && !datatype_is_permanent(type); i++) {
        const component part = stored->components[i];
        const size_t all = part.count * part.type->size;
        const size_t taken = all < bytes ? all : bytes;
        native += native_bytes(type->components[i].type, part.type, taken);
        bytes -= taken;
    }
    return native;
}

/* ---- Data ----------------------------------------------------------------------------------- */

static int convert_by_program(const conversion *c, direction way, size_t bytes)
{
    const representation_functions *const own = &c->representation->own;
    void *const buffer = (void *)(uintptr_t)c->buffer;
    void *const stored = (void *)c->stored.address;
    const MPI_Datatype type = c->type->handle;
    const MPI_Count count = datatype_elements_in(c->type, bytes);
    int code = MPI_SUCCESS;
    if (own->convert_wide[way]) {
        code = own->convert_wide[way](buffer, type, count, stored, 0, own->extra_state);
    } else if (own->convert[way]) {
        TRY(REQUIRE(count <= INT_MAX, MPI_ERR_CONVERSION,
                    "%ld elements are too many for an int: use MPI_Register_datarep_c", count));
        code = own->convert[way](buffer, type, (int)count, stored, 0, own->extra_state);
    } else {
        TRY(REQUIRE(c->data.bytes == c->stored.bytes, MPI_ERR_CONVERSION,
                    "the representation has other sizes than memory, but no conversion function"));
        span_copy(way, &c->data, 0, bytes, stored);
    }
    return REQUIRE(code == MPI_SUCCESS, MPI_ERR_CONVERSION,
                   "the program's conversion function returned %d", code);
}

/* The first `bytes` of the program's. */
static int convert(const conversion *c, direction way, size_t bytes)
{
    if (bytes == 0)
        return MPI_SUCCESS;
    if (c->representation->own.extent)
        return convert_by_program(c, way, bytes);
    return span_convert(way, &c->data, c->type, bytes, (void *)c->stored.address);
}

int conversion_begin(const representation *given, direction way, const void *buffer,
                     MPI_Count count, MPI_Datatype datatype, conversion *made)
{
    span data;
    *made = (conversion){.representation = given, .buffer = buffer};
    TRY(span_find(buffer, count, datatype, &data));
    made->data = data;
    datatype_hold(data.type);
    if (given->is_native || data.bytes == 0) {
        made->stored = data;
        return MPI_SUCCESS;
    }
    size_t bytes = 0;
    TRY(datatype_find(datatype, &made->type));
    datatype_hold(made->type);
    TRY(representation_store(given, made->type, &made->stored_type));
    TRY(measure_elements(count, made->stored_type->size, &bytes));
    void *const stored = calloc(1, bytes);
    TRY(check_memory(stored));
    made->stored = span_of_bytes(stored, bytes);
    return way == PACK ? convert(made, way, data.bytes) : MPI_SUCCESS;
}

int conversion_end(const conversion *begun, direction way, size_t *bytes)
{
    if (!begun->type)
        return MPI_SUCCESS;
    *bytes = native_bytes(begun->type, begun->stored_type, *bytes);
    return way == UNPACK ? convert(begun, way, *bytes) : MPI_SUCCESS;
}

void conversion_free(const conversion *ended)
{
    if (ended->type)
        free((void *)ended->stored.address);
    datatype_drop(ended->stored_type);
    datatype_drop(ended->type);
    datatype_drop(ended->data.type);
}
