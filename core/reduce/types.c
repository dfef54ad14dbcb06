/* What types and operations there are, and which go together. */
#include "reduce/types.h"

#include "base/error.h"
#include "reduce/reduce.h"
#include "reduce/user_ops.h"

#include <inttypes.h>

#define OPAQUE_BIT UINT32_C(0x80000000)

enum {
    KINDS_NUMBER = KIND_INTEGER | KIND_FLOAT | KIND_NARROW,
    KINDS_BITS = KIND_INTEGER | KIND_BYTE,
    KINDS_ALL = KINDS_NUMBER | KIND_BYTE | KIND_PAIR | KIND_OPAQUE
};

const type_row reduce_types[TYPE_COUNT] = {
    [TYPE_INDEX(FERRY_BYTE)] = {"byte", 1, KIND_BYTE},
    [TYPE_INDEX(FERRY_INT8)] = {"int8", 1, KIND_INTEGER},
    [TYPE_INDEX(FERRY_INT16)] = {"int16", 2, KIND_INTEGER},
    [TYPE_INDEX(FERRY_INT32)] = {"int32", 4, KIND_INTEGER},
    [TYPE_INDEX(FERRY_INT64)] = {"int64", 8, KIND_INTEGER},
    [TYPE_INDEX(FERRY_UINT8)] = {"uint8", 1, KIND_INTEGER},
    [TYPE_INDEX(FERRY_UINT16)] = {"uint16", 2, KIND_INTEGER},
    [TYPE_INDEX(FERRY_UINT32)] = {"uint32", 4, KIND_INTEGER},
    [TYPE_INDEX(FERRY_UINT64)] = {"uint64", 8, KIND_INTEGER},
    [TYPE_INDEX(FERRY_FLOAT16)] = {"float16", 2, KIND_NARROW},
    [TYPE_INDEX(FERRY_BFLOAT16)] = {"bfloat16", 2, KIND_NARROW},
    [TYPE_INDEX(FERRY_FLOAT32)] = {"float32", 4, KIND_FLOAT},
    [TYPE_INDEX(FERRY_FLOAT64)] = {"float64", 8, KIND_FLOAT},
    [TYPE_INDEX(FERRY_FLOAT8_E4M3)] = {"float8_e4m3", 1, KIND_NARROW},
    [TYPE_INDEX(FERRY_FLOAT8_E5M2)] = {"float8_e5m2", 1, KIND_NARROW},
    [TYPE_INDEX(FERRY_INT16_INDEX)] = {"int16_index", sizeof(ferry_int16_index), KIND_PAIR},
    [TYPE_INDEX(FERRY_INT32_INDEX)] = {"int32_index", sizeof(ferry_int32_index), KIND_PAIR},
    [TYPE_INDEX(FERRY_INT64_INDEX)] = {"int64_index", sizeof(ferry_int64_index), KIND_PAIR},
    [TYPE_INDEX(FERRY_FLOAT32_INDEX)] = {"float32_index", sizeof(ferry_float32_index), KIND_PAIR},
    [TYPE_INDEX(FERRY_FLOAT64_INDEX)] = {"float64_index", sizeof(ferry_float64_index), KIND_PAIR},
};

const op_row reduce_ops[OP_COUNT] = {
    [OP_INDEX(FERRY_SUM)] = {"sum", KINDS_NUMBER, .rounds = true, .alone = FERRY_MAX},
    [OP_INDEX(FERRY_AVG)] = {"avg", KINDS_NUMBER, .rounds = true, .alone = FERRY_MAX},
    [OP_INDEX(FERRY_PROD)] = {"prod", KINDS_NUMBER, .rounds = true, .alone = FERRY_MAX},
    [OP_INDEX(FERRY_MIN)] = {"min", KINDS_NUMBER, .alone = FERRY_MIN},
    [OP_INDEX(FERRY_MAX)] = {"max", KINDS_NUMBER, .alone = FERRY_MAX},
    [OP_INDEX(FERRY_LAND)] = {"land", KIND_INTEGER, .alone = FERRY_LAND},
    [OP_INDEX(FERRY_LOR)] = {"lor", KIND_INTEGER, .alone = FERRY_LOR},
    [OP_INDEX(FERRY_LXOR)] = {"lxor", KIND_INTEGER, .alone = FERRY_LOR},
    [OP_INDEX(FERRY_BAND)] = {"band", KINDS_BITS, .alone = FERRY_BAND},
    [OP_INDEX(FERRY_BOR)] = {"bor", KINDS_BITS, .alone = FERRY_BOR},
    [OP_INDEX(FERRY_BXOR)] = {"bxor", KINDS_BITS, .alone = FERRY_BOR},
    [OP_INDEX(FERRY_MINLOC)] = {"minloc", KIND_PAIR, .alone = FERRY_MINLOC},
    [OP_INDEX(FERRY_MAXLOC)] = {"maxloc", KIND_PAIR, .alone = FERRY_MAXLOC},
    [OP_INDEX(FERRY_REPLACE)] = {"replace", KINDS_ALL, .alone = FERRY_REPLACE},
};

/* All zero for what is no type. */
static inline type_row describe(ferry_type type)
{
    if (LIKELY(TYPE_INDEX(type) < TYPE_COUNT))
        return reduce_types[TYPE_INDEX(type)];
    if (type == FERRY_BOOL)
        return (type_row){"bool", 1, KIND_INTEGER};
    if (type > OPAQUE_BIT)
        return (type_row){"opaque", type - OPAQUE_BIT, KIND_OPAQUE};
    return (type_row){0};
}

INLINED size_t ferry_type_size(ferry_type type)
{
    return describe(type).bytes;
}

const char *ferry_type_name(ferry_type type)
{
    return describe(type).name;
}

const char *ferry_op_name(ferry_op op)
{
    if (OP_INDEX(op) < OP_COUNT)
        return reduce_ops[OP_INDEX(op)].name;
    return user_op_name(op);
}

__attribute__((cold)) static ferry_status refuse_type(ferry_type type)
{
    const char *const op = ferry_op_name(type);
    if (op)
        return error_set(FERRY_ERR_ARGUMENT,
                         "the operation '%s' was given as the type; the type comes first", op);
    return error_set(FERRY_ERR_ARGUMENT,
                     "0x%" PRIx32 " is not a type; give one such as FERRY_FLOAT32, or "
                     "FERRY_OPAQUE(bytes) with 1 to 2^31 - 1 bytes",
                     type);
}

__attribute__((cold)) static ferry_status refuse_op(ferry_type type, ferry_op op)
{
    if (!ferry_type_name(type))
        return refuse_type(type);
    if (OP_INDEX(op) < OP_COUNT)
        return error_set(FERRY_ERR_ARGUMENT,
                         "the type %s has no operation '%s'; use another type, or an operation "
                         "from ferry_op_create()",
                         ferry_type_name(type), ferry_op_name(op));
    if (ferry_type_name(op))
        return error_set(FERRY_ERR_ARGUMENT,
                         "the type %s was given as the operation; give one such as FERRY_SUM",
                         ferry_type_name(op));
    return error_set(FERRY_ERR_ARGUMENT,
                     "0x%" PRIx32 " is not an operation; give one such as FERRY_SUM, or one from "
                     "ferry_op_create() that has not been freed",
                     op);
}

/* No kernel or plugin ever sees a boolean. */
__attribute__((cold)) static ferry_status resolve_bool(ferry_call *call)
{
    if (call->op == FERRY_AVG)
        return refuse_op(call->type, call->op);
    if (call->op == FERRY_SUM || call->op == FERRY_MAX)
        call->op = FERRY_LOR;
    else if (call->op == FERRY_PROD || call->op == FERRY_MIN)
        call->op = FERRY_LAND;
    call->type = FERRY_UINT8;
    call->element_bytes = 1;
    return FERRY_OK;
}

INLINED ferry_status reduce_resolve_type(ferry_call *call)
{
    if (UNLIKELY(call->type == FERRY_BOOL))
        return resolve_bool(call);
    call->element_bytes = describe(call->type).bytes;
    return call->element_bytes ? FERRY_OK : refuse_type(call->type);
}

INLINED ferry_status reduce_resolve_op(ferry_call *call)
{
    unsigned kinds = 0;
    if (LIKELY(OP_INDEX(call->op) < OP_COUNT))
        kinds = reduce_ops[OP_INDEX(call->op)].kinds;
    else if (user_op_resolve(call))
        kinds = KINDS_ALL;
    return kinds & describe(call->type).kind ? FERRY_OK : refuse_op(call->type, call->op);
}

size_t reduce_partial_bytes(const ferry_call *call)
{
    return reduce_widens(call) ? sizeof(float) : call->element_bytes;
}
