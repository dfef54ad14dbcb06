/* Follows a datatype's signature, which is its basic elements in their packed order. */
#include "datatypes/span.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "external32 is in the reverse order");

MPI_Count datatype_elements_in(const type_info *type, size_t bytes)
{
    if (type->size == 0)
        return 0;
    size_t elements = bytes / type->size * type->elements;
    bytes %= type->size;
    for (size_t i = 0; i < type->component_count && bytes > 0; i++) {
        const component part = type->components[i];
        if (bytes < part.count * part.type->size) {
            const MPI_Count rest = datatype_elements_in(part.type, bytes);
            return rest == MPI_UNDEFINED ? rest : (MPI_Count)elements + rest;
        }
        bytes -= part.count * part.type->size;
        elements += part.count * part.type->elements;
    }
    return bytes == 0 ? (MPI_Count)elements : MPI_UNDEFINED;
}

size_t datatype_bytes_of(const type_info *type, size_t elements)
{
    if (type->elements == 0)
        return 0;
    size_t bytes = elements / type->elements * type->size;
    elements %= type->elements;
    for (size_t i = 0; elements > 0; i++) {
        const component part = type->components[i];
        if (elements < part.count * part.type->elements)
            return bytes + datatype_bytes_of(part.type, elements);
        elements -= part.count * part.type->elements;
        bytes += part.count * part.type->size;
    }
    return bytes;
}

/* ---- external32 ----------------------------------------------------------------------------- */

/* An integer may be shorter there, and a long double is a quadruple. */
static void convert_number(direction way, const type_info *type, unsigned char *native,
                           size_t bytes, unsigned char *external, size_t external_bytes)
{
    union {
        unsigned char bytes[sizeof(quadruple)];
        long double native;
        quadruple portable;
    } number = {0};
    if (way == PACK) {
        memcpy(number.bytes, native, bytes);
        if (type->is_long_double)
            number.portable = number.native;
        for (size_t i = 0; i < external_bytes; i++)
            external[i] = number.bytes[external_bytes - 1 - i];
        return;
    }
    if (type->element == FERRY_INT64 && external[0] >= 0x80)
        memset(number.bytes, 0xff, sizeof number.bytes);
    for (size_t i = 0; i < external_bytes; i++)
        number.bytes[i] = external[external_bytes - 1 - i];
    if (type->is_long_double)
        number.native = (long double)number.portable;
    memcpy(native, number.bytes, bytes);
}

static void convert_elements(direction way, const type_info *type, size_t count, void *packed,
                             void *external)
{
    unsigned char *native = packed;
    unsigned char *portable = external;
    if (type->size == 0)
        return;
    if (type->component_count == 1) {
        convert_elements(way, type->components[0].type, count * type->components[0].count, packed,
                         external);
    } else if (type->component_count == 0) {
        const size_t parts = type->family == FAMILY_COMPLEX ? 2 : 1;
        const size_t bytes = type->size / parts, external_bytes = type->external_size / parts;
        for (size_t i = 0; i < count * parts; i++)
            convert_number(way, type, native + i * bytes, bytes, portable + i * external_bytes,
                           external_bytes);
    } else {
        for (size_t i = 0; i < count * type->component_count; i++) {
            const component part = type->components[i % type->component_count];
            convert_elements(way, part.type, part.count, native, portable);
            native += part.count * part.type->size;
            portable += part.count * part.type->external_size;
        }
    }
}

int span_convert(direction way, const span *data, const type_info *type, size_t bytes,
                 void *external)
{
    if (bytes == 0)
        return MPI_SUCCESS;
    void *const packed = malloc(data->bytes);
    TRY(check_memory(packed));
    if (way == PACK)
        span_copy(PACK, data, 0, bytes, packed);
    convert_elements(way, type, (bytes - 1) / type->size + 1, packed, external);
    if (way == UNPACK)
        span_copy(UNPACK, data, 0, bytes, packed);
    free(packed);
    return MPI_SUCCESS;
}
