/* Operations: which of Ferry's serves an MPI_Op on an MPI_Datatype. */
#ifndef COMPAT_OP_H
#define COMPAT_OP_H

#include "datatype.h"

enum { PREDEFINED_OPS = MPI_MAXLOC - MPI_MAX + 1 };

/* A program's function together with the datatype that it is to be told. */
typedef struct op_binding op_binding;

typedef struct {
    ferry_type type;
    ferry_op op; /* 0 where the type lacks the operation */
    /* Ferry's elements in one of MPI's: a complex sum has two, an empty type none. */
    uint32_t parts;
    uint32_t extent; /* the bytes in one of MPI's */
} reduction;

/* Filled by ops_open(). */
extern reduction ops_predefined[PREDEFINED_TYPES][PREDEFINED_OPS];

int ops_open(void);
void ops_close(void);

int op_bind(MPI_Op op, MPI_Datatype type, reduction *found, op_binding **binding);
void op_release(op_binding *binding);

/* If it sets *binding, the caller releases that once the reduction has ended. */
INLINE int op_find(MPI_Op op, MPI_Datatype type, reduction *found, op_binding **binding)
{
    if (datatype_is_predefined(type) && op >= MPI_MAX && op <= MPI_MAXLOC) {
        *found = ops_predefined[type - MPI_CHAR][op - MPI_MAX];
        if (found->op)
            return MPI_SUCCESS;
    }
    /* Copies keep the caller's structs in registers. */
    reduction bound;
    op_binding *held = NULL;
    TRY(op_bind(op, type, &bound, &held));
    *found = (reduction){bound.type, bound.op, bound.parts, bound.extent};
    *binding = held;
    return MPI_SUCCESS;
}

#endif
