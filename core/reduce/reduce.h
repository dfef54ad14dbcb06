/* Types, operations, and combining vectors of them. */
#ifndef REDUCE_REDUCE_H
#define REDUCE_REDUCE_H

#include <ferry/plugin.h>

/* Sets the call's element_bytes from its type, or says that it is none. */
ferry_status reduce_resolve_type(ferry_call *call);
/* Checks that the call's type has its operation, and for a user's sets function, function_context
 * and op_name, which start out empty. */
ferry_status reduce_resolve_op(ferry_call *call);

/* Whether the operation is the user's, whose value differs between ranks and whose order is fixed.
 */
bool reduce_is_user_op(ferry_op op);

/* The service of plugin.h: n whole inputs to a finished result, in the reproducible order. With n
 * of 1 it still finishes: a logical operation gives 0 or 1. Inputs and `out` need only their
 * element's alignment. */
ferry_status reduce_all(const ferry_call *call, const void *const *inputs, int n, void *out,
                        size_t count);

/* The same in steps. A partial result has elements of this many bytes: 4 for floats of 16 and 8
 * bits under an operation that rounds, else the type's own. */
size_t reduce_partial_bytes(const ferry_call *call);

/* An operand of a step: an input as the program gave it, or a partial result. */
typedef struct {
    const void *data;
    bool partial;
} reduce_operand;

/* out = left op right, where left comes from the lower ranks. With `ranks` of 0, `out` is a partial
 * result; else it is the finished result of that many ranks: averaged, and rounded to the type.
 * `out` may be either operand where their elements have one size. It fails only for lack of
 * memory, and only with a user operation. */
ferry_status reduce_pair(const ferry_call *call, reduce_operand left, reduce_operand right,
                         void *out, size_t count, int ranks);
/* The same with one operand. */
void reduce_one(const ferry_call *call, reduce_operand only, void *out, size_t count, int ranks);

#endif
