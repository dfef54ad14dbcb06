/* Combines n inputs in the reproducible order. Each block goes through the whole tree before the
 * next, so the inputs are read once and the partial results never leave the cache. */
#include "reduce/reduce.h"

#include "reduce/kernels.h"
#include "reduce/scratch.h"

#include <limits.h>

typedef struct {
    const ferry_call *call;
    const void *const *inputs;
    combine_kernel kernel; /* where one kernel does every step, else NULL */
    sum_kernel sum;        /* for the lowest levels of a sum of floats, else NULL */
    size_t slot_bytes;
    size_t offset, count; /* the block: where it starts in bytes, and its elements */
} tree_block;

/* The levels of steps above n inputs, for n of 2 or more: log2(n), rounded up. */
static unsigned height(unsigned n)
{
    return (unsigned)(sizeof n * CHAR_BIT) - (unsigned)__builtin_clz(n - 1);
}

static inline combine_kernel only_kernel(const ferry_call *call, size_t count)
{
    if (!reduce_has_kernels(call) || call->op == FERRY_AVG || reduce_widens(call))
        return NULL;
    return reduce_kernels(call->type, count)->combine[OP_INDEX(call->op)];
}

static inline sum_kernel sum_of_floats(const ferry_call *call, size_t count)
{
    const bool sums = call->op == FERRY_SUM || call->op == FERRY_AVG;
    return sums ? reduce_kernels(call->type, count)->sum_many : NULL;
}

static reduce_operand input(const tree_block *block, unsigned rank)
{
    return (reduce_operand){(const char *)block->inputs[rank] + block->offset, .partial = false};
}

/* Combines the n inputs from `first` into `out`, using height(n) slots from `slot` on. The right
 * half takes the first slot, since a user operation leaves its result in the right operand. A left
 * operand is thus never in `out`, and no step can fail. */
/* NOLINTNEXTLINE(misc-no-recursion): 31 deep at most */
static void combine(const tree_block *block, unsigned first, unsigned n, char *slot, void *out,
                    int ranks)
{
    if (block->sum && n <= SUM_INPUTS_MAX) {
        const void *leaves[SUM_INPUTS_MAX];
        for (unsigned k = 0; k < n; k++)
            leaves[k] = input(block, first + k).data;
        block->sum(leaves, (int)n, out, block->count, SUM_PARTIAL);
        return;
    }
    const unsigned left_n = 1U << (height(n) - 1);
    reduce_operand left = input(block, first);
    reduce_operand right = input(block, first + left_n);
    if (n - left_n > 1) {
        combine(block, first + left_n, n - left_n, slot, slot, 0);
        right = (reduce_operand){slot, .partial = true};
    }
    if (left_n > 1) {
        char *const next = slot + block->slot_bytes;
        combine(block, first, left_n, next, next, 0);
        left = (reduce_operand){next, .partial = true};
    }
    if (block->kernel)
        block->kernel(left.data, right.data, out, block->count);
    else
        (void)reduce_pair(block->call, left, right, out, block->count, ranks);
}

/* Not inlined, like the next, so that the shorter paths do not pay for this stack frame. */
__attribute__((noinline)) static ferry_status
combine_blocks(const ferry_call *call, const void *const *inputs, int n, char *out, size_t count)
{
    if (count == 0)
        return FERRY_OK;
    const reduce_operand last = {inputs[n - 1], .partial = false};
    if (n == 1 || call->op == FERRY_REPLACE) {
        reduce_one(call, last, out, count, n);
        return FERRY_OK;
    }
    if (n == 2)
        return reduce_pair(call, (reduce_operand){inputs[0], .partial = false}, last, out, count,
                           n);

    reduce_scratch scratch;
    TRY(scratch_open(&scratch, height((unsigned)n), reduce_partial_bytes(call)));
    tree_block block = {.call = call,
                        .inputs = inputs,
                        .kernel = only_kernel(call, count),
                        .sum = sum_of_floats(call, count),
                        .slot_bytes = scratch.slot_bytes};
    for (size_t done = 0; done < count; done += scratch.slot_count) {
        block.offset = done * call->element_bytes;
        block.count = reduce_least(scratch.slot_count, count - done);
        combine(&block, 0, (unsigned)n, scratch.base, out + block.offset, n);
    }
    scratch_close(&scratch);
    return FERRY_OK;
}

enum { SHORT_INPUTS_MAX = 32, SHORT_BYTES_MAX = SCRATCH_BYTES / (SHORT_INPUTS_MAX / 2) };

/* The same tree a level at a time, which costs less to start where a whole level fits the cache. */
__attribute__((noinline)) static ferry_status
combine_levels(const ferry_call *call, const void *const *inputs, int n, char *out, size_t count)
{
    const combine_kernel kernel = only_kernel(call, count);
    const size_t bytes = count * call->element_bytes;
    if (!kernel || n < 2 || n > SHORT_INPUTS_MAX || bytes > SHORT_BYTES_MAX)
        return combine_blocks(call, inputs, n, out, count);

    alignas(SCRATCH_ALIGNMENT) char slots[SCRATCH_BYTES];
    const void *level[SHORT_INPUTS_MAX / 2];
    while (n > 2) {
        int made = 0;
        for (char *slot = slots; n > 1; n -= 2, inputs += 2, slot += bytes) {
            kernel(inputs[0], inputs[1], slot, count);
            level[made++] = slot;
        }
        if (n == 1)
            level[made++] = inputs[0];
        inputs = level;
        n = made;
    }
    kernel(inputs[0], inputs[1], out, count);
    return FERRY_OK;
}

ferry_status reduce_all(const ferry_call *call, const void *const *inputs, int n, void *out,
                        size_t count)
{
    if (n == 2 && reduce_has_kernels(call) && call->op != FERRY_AVG) {
        reduce_kernels(call->type, count)
            ->combine[OP_INDEX(call->op)](inputs[0], inputs[1], out, count);
        return FERRY_OK;
    }
    const sum_kernel sum = sum_of_floats(call, count);
    if (!sum || n > SUM_INPUTS_MAX)
        return combine_levels(call, inputs, n, out, count);
    sum(inputs, n, out, count, call->op == FERRY_AVG ? SUM_AVERAGED : SUM_FINISHED);
    return FERRY_OK;
}
