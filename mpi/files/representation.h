/* Data representations: how numbers are stored in a file. */
#ifndef MPI_FILES_REPRESENTATION_H
#define MPI_FILES_REPRESENTATION_H

#include "datatypes/span.h"

typedef struct representation representation;

extern const representation representation_native;

/* The arrays go by direction: PACK is a write. */
typedef struct {
    MPI_Datarep_extent_function *extent;
    MPI_Datarep_conversion_function *convert[2];
    MPI_Datarep_conversion_function_c *convert_wide[2];
    void *extra_state;
} representation_functions;

int representation_register(const char *name, representation_functions functions);
int representation_find(const char *name, const representation **found);
const char *representation_name(const representation *given);

/* The type that lies in a file as `type` does in memory. The caller drops it. */
int representation_store(const representation *given, type_info *type, type_info **stored);

/* A call's data, and the same as the file has it. The types are NULL if there is no difference. */
typedef struct {
    const representation *representation;
    const void *buffer;
    type_info *type, *stored_type;
    span data, stored;
} conversion;

/* For a write it converts the data. Whatever it returns, conversion_free() must follow. */
int conversion_begin(const representation *given, direction way, const void *buffer,
                     MPI_Count count, MPI_Datatype datatype, conversion *made);
/* Given the stored bytes that have moved, it sets *bytes to the program's. It converts a read's. */
int conversion_end(const conversion *begun, direction way, size_t *bytes);
void conversion_free(const conversion *ended);

#endif
