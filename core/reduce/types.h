/* The table of built-in types and the table of built-in operations. */
#ifndef REDUCE_TYPES_H
#define REDUCE_TYPES_H

#include <ferry/plugin.h>

#define TYPE_INDEX(type) ((ferry_type)(type) - (ferry_type)FERRY_BYTE)
#define OP_INDEX(op) ((ferry_op)(op) - (ferry_op)FERRY_SUM)

enum { TYPE_COUNT = TYPE_INDEX(FERRY_FLOAT64_INDEX) + 1, OP_COUNT = OP_INDEX(FERRY_REPLACE) + 1 };

/* Each type is of one kind, and each operation serves a set of kinds. */
enum {
    KIND_OPAQUE = 1,
    KIND_BYTE = 2,
    KIND_INTEGER = 4,
    KIND_FLOAT = 8,
    KIND_NARROW = 16, /* a float of 16 or 8 bits */
    KIND_PAIR = 32
};

typedef struct {
    const char *name;
    unsigned bytes, kind;
} type_row;

typedef struct {
    const char *name;
    unsigned kinds;
    bool rounds;    /* its result on floats may be inexact */
    ferry_op alone; /* its result on one input x is `x alone x` */
} op_row;

extern const type_row reduce_types[TYPE_COUNT];
extern const op_row reduce_ops[OP_COUNT];

/* Whether a resolved call has kernels: all do but FERRY_REPLACE and the user's operations. */
static inline bool reduce_has_kernels(const ferry_call *call)
{
    return call->op < FERRY_REPLACE;
}

/* Whether a resolved call's partial results are float32 while its type is narrower. */
static inline bool reduce_widens(const ferry_call *call)
{
    return reduce_has_kernels(call) && reduce_types[TYPE_INDEX(call->type)].kind == KIND_NARROW &&
           reduce_ops[OP_INDEX(call->op)].rounds;
}

#endif
