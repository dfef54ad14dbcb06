/* The loops that combine vectors, and the choice of an instruction set to run them.
 *
 * All sets give the same bits, wherever in a vector an element lies. CPUs and compilers differ in
 * which NaN they pass on, so every NaN that a kernel writes is the same: a clear sign bit and all
 * other bits set. That also makes every kernel commute. */
#ifndef REDUCE_KERNELS_H
#define REDUCE_KERNELS_H

#include "reduce/types.h"

/* `out` may be an operand whose elements have the same size. */
typedef void (*combine_kernel)(const void *left, const void *right, void *out, size_t count);
typedef void (*convert_kernel)(const void *in, void *out, size_t count);
typedef void (*divide_kernel)(const void *in, void *out, size_t count, int ranks);
/* A partial sum of narrow floats is float32, and its `out` is none of the inputs. */
typedef enum { SUM_PARTIAL, SUM_FINISHED, SUM_AVERAGED } sum_result;

/* Sums up to SUM_INPUTS_MAX inputs in the reproducible order. More would be more streams than a
 * CPU's prefetcher and first-level cache keep apart. */
typedef void (*sum_kernel)(const void *const *inputs, int ranks, void *out, size_t count,
                           sum_result result);

enum { SUM_INPUTS_MAX = 8, ROUNDING_OP_COUNT = OP_INDEX(FERRY_PROD) + 1 };

/* One type's kernels. FERRY_AVG has those of FERRY_SUM, and is finished by `divide`. */
typedef struct {
    combine_kernel combine[OP_COUNT]; /* type op type, to type */
    divide_kernel divide;             /* narrow floats use float32's */
    sum_kernel sum_many;              /* for floats alone */
    /* For narrow floats alone: */
    combine_kernel start[ROUNDING_OP_COUNT];      /* type op type, to float32 */
    combine_kernel accumulate[ROUNDING_OP_COUNT]; /* float32 op type, to float32 */
    convert_kernel widen, narrow;                 /* to and from float32 */
} type_kernels;

typedef struct {
    const char *name;
    type_kernels types[TYPE_COUNT];
} kernel_set;

/* The baseline is what every CPU of the target has: SSE2 on x86-64, and NEON on AArch64. */
extern const kernel_set reduce_baseline, reduce_avx2, reduce_avx512;

enum { KERNEL_SETS_MAX = 3 };

/* Lists the sets that this CPU can run, narrowest first, and returns how many there are. */
size_t reduce_usable_sets(const kernel_set *sets[KERNEL_SETS_MAX]);

/* The sets in use. They are written as the library loads, and later by tests alone. */
typedef struct {
    const kernel_set *for_short, *for_long;
} kernel_choice;

extern kernel_choice reduce_choice;

static inline const type_kernels *reduce_kernels(ferry_type type, size_t count)
{
    enum { LONG_COUNT = 64 };
    const kernel_set *set = count < LONG_COUNT ? reduce_choice.for_short : reduce_choice.for_long;
    return &set->types[TYPE_INDEX(type)];
}

#endif
