/* Datatypes. Data moves packed, as bytes, so two types with the same signature agree without being
 * compared. */
#ifndef MPI_DATATYPES_DATATYPE_H
#define MPI_DATATYPES_DATATYPE_H

#include "base/entry.h"
#include "communicators/attributes.h"
#include "datatypes/shape.h"

#include <stdatomic.h>

/* Which predefined operations a type has, and how it is written in external32. */
typedef enum {
    FAMILY_NONE,
    FAMILY_INTEGER,
    FAMILY_REAL,
    FAMILY_COMPLEX,
    FAMILY_LOGICAL,
    FAMILY_BYTE,
    FAMILY_PAIR
} type_family;

/* The three arrays in which MPI_Type_get_contents gives a constructor's numbers. */
typedef enum { CONTENT_INTEGER, CONTENT_ADDRESS, CONTENT_LARGE_COUNT, CONTENT_KINDS } content_kind;

typedef struct type_info type_info;

/* One of the types that another is made of, with how many of it that has. */
typedef struct {
    type_info *type;
    size_t count;
} component;

struct type_info {
    MPI_Datatype handle;
    bool is_committed;
    bool is_plain; /* committed, and an array of it is one run that begins at its address */
    size_t size;
    MPI_Aint lower_bound, extent, true_lower_bound, true_extent;
    shape shape;

    /* Its signature: the components one after another, or else one basic element. */
    const component *components;
    size_t component_count;
    size_t elements, external_size;
    size_t alignment;

    /* Of a predefined type. */
    type_family family;
    ferry_type element;  /* of it, or of a complex number's parts; 0 where Ferry has none */
    bool is_long_double; /* which a quadruple of the same size is not, on some processors */
    /* The predefined type that it is or stands for, whose operations it has; or NULL. */
    const type_info *basic;

    /* Its constructor's arguments. */
    int combiner;
    size_t number_count;
    const MPI_Count *numbers;
    const unsigned char *number_kinds;

    /* Of a derived type. */
    layout_pool layouts;
    atomic_int holders; /* the program's handles, other types, requests and operations */
    atomic_int program_holders;

    attribute *attributes;
    char name[MPI_MAX_OBJECT_NAME];
};

/* Entries that are no type have the handle 0 and no name. */
extern HIDDEN type_info datatypes_predefined[ABI_TYPE_NUMBERS];

#if __LDBL_MANT_DIG__ == 113
typedef long double quadruple;
#else
__extension__ typedef __float128 quadruple;
#endif

INLINE bool datatype_find_predefined(MPI_Datatype handle, type_info **found)
{
    *found = &datatypes_predefined[ABI_TYPE_NUMBER(handle)];
    return LIKELY((*found)->handle == handle && handle != 0);
}

INLINE int datatype_find(MPI_Datatype handle, type_info **found)
{
    if (datatype_find_predefined(handle, found))
        return MPI_SUCCESS;
    *found = handle_find(HANDLE_DATATYPE, handle);
    return handle_check(*found, HANDLE_DATATYPE, handle, MPI_ERR_TYPE);
}

/* The types of Fortran's kinds count as predefined, although they have a constructor. */
INLINE bool datatype_is_permanent(const type_info *type)
{
    return type->combiner == MPI_COMBINER_NAMED || type->combiner == MPI_COMBINER_F90_INTEGER ||
           type->combiner == MPI_COMBINER_F90_REAL || type->combiner == MPI_COMBINER_F90_COMPLEX;
}

/* A type and its handle outlast MPI_Type_free while they are held. Both ignore NULL. */
INLINE void datatype_hold(type_info *type)
{
    if (type && !datatype_is_permanent(type))
        type->holders++;
}

void datatype_drop(type_info *type);
void datatype_commit(type_info *type);

/* ---- Constructors, in construct.c ----------------------------------------------------------- */

/* A constructor's argument: one number, or an array of them. */
typedef struct {
    content_kind kind;
    numbers values;
    MPI_Count count;
} type_argument;

/* The arguments are in the standard's order for that combiner. */
int datatype_construct(int combiner, const type_argument *arguments, size_t argument_count,
                       const MPI_Datatype *types, MPI_Count type_count, MPI_Datatype *newtype);

/* ---- Signatures, in signature.c ------------------------------------------------------------- */

/* The basic elements in so many packed bytes, or MPI_UNDEFINED if they end within one. */
MPI_Count datatype_elements_in(const type_info *type, size_t bytes);
/* The packed bytes of so many basic elements. */
size_t datatype_bytes_of(const type_info *type, size_t elements);

#endif
