/* Inputs for reductions, and their right results, worked out an element at a time with none of
 * Ferry's code. */
#ifndef CONFORMANCE_REFERENCE_H
#define CONFORMANCE_REFERENCE_H

#include "suite.h"

enum {
    FIRST_TYPE = FERRY_BYTE,
    LAST_TYPE = FERRY_FLOAT64_INDEX,
    FIRST_OP = FERRY_SUM,
    LAST_OP = FERRY_REPLACE
};

/* Which floats the inputs hold. */
typedef enum {
    VALUES_EXACT,   /* no partial result rounds, so the order cannot matter */
    VALUES_SPECIAL, /* zeros, ones, infinities and NaNs, whose order cannot matter either */
    VALUES_ROUGH    /* their bits depend on the order */
} value_kind;

size_t reference_size(ferry_type type);
size_t reference_alignment(ferry_type type);
bool reference_has_op(ferry_type type, ferry_op op);

/* A user operation on any type's bytes that neither commutes nor associates. */
ferry_op reference_user_op(void);
/* The same function under a name that is as long as can be. */
ferry_op reference_renamed_op(void);
#define REFERENCE_OTHER_NAME "scramble, but by 100% new rules"

/* Writes one element that suits the operation. */
void reference_input(ferry_type type, ferry_op op, value_kind values, int rank, uint64_t seed,
                     void *element);
/* Combines n elements that lie one after another, in the reproducible order. */
void reference_reduce(ferry_type type, ferry_op op, const void *elements, int n, void *result);
/* Whether a sum, average or product of floats could be that, in any order and rounded at each step.
 */
bool reference_within_rounding(ferry_type type, ferry_op op, const void *elements, int n,
                               const void *result);
/* Whether two results differ only where that is allowed: in padding, or in a NaN's bits. */
bool reference_equivalent(ferry_type type, const void *a, const void *b);

#endif
