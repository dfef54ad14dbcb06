/* Operations: which of Ferry's serves an MPI_Op on an MPI_Datatype. */
#ifndef MPI_COLLECTIVES_OP_H
#define MPI_COLLECTIVES_OP_H

#include "datatypes/datatype.h"

/* A program's function together with the datatype that it is to be told. */
typedef struct op_binding op_binding;

/* Ferry is given the elements packed, but for pairs with padding, which it takes as C has them. */
typedef struct {
    ferry_type type;
    ferry_op op;    /* 0 where the type lacks the operation */
    uint32_t bytes; /* that Ferry is given for one of MPI's elements */
    uint8_t parts;  /* Ferry's elements in those: a complex sum has two, an empty type none */
    bool is_padded;
} reduction;

/* Filled by ops_open(). */
extern reduction ops_predefined[ABI_TYPE_NUMBERS][ABI_OP_NUMBERS];

int ops_open(void);
/* NULL unless it is predefined. */
const char *op_name(MPI_Op op);

/* An operation's function with a state. `destroy`, or NULL, is called once nothing uses that. */
typedef struct {
    void (*function)(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *state);
    void (*destroy)(void *state);
    void *state;
} op_closure;

int op_create_closure(op_closure closure, int commute, MPI_Op *op);

int op_bind(MPI_Op op, type_info *type, reduction *found, op_binding **binding);
/* NULL is ignored. */
void op_release(op_binding *binding);

/* If it sets *binding, the caller releases that once the reduction has ended. */
INLINE int op_find(MPI_Op op, type_info *type, reduction *found, op_binding **binding)
{
    if (type->basic && ABI_OP_NUMBER(op) < ABI_OP_NUMBERS) {
        *found = ops_predefined[ABI_TYPE_NUMBER(type->basic->handle)][ABI_OP_NUMBER(op)];
        if (found->op)
            return MPI_SUCCESS;
    }
    /* Copies keep the caller's structs in registers. */
    reduction bound;
    op_binding *held = NULL;
    TRY(op_bind(op, type, &bound, &held));
    *found = (reduction){bound.type, bound.op, bound.bytes, bound.parts, false};
    *binding = held;
    return MPI_SUCCESS;
}

/* Copies pairs with padding, and leaves the padding alone. */
void pairs_copy(uintptr_t to, uintptr_t from, size_t count, const type_info *pair);

#endif
