/* Combines n inputs in promise 7's order. Each block goes through the whole tree before the next,
 * so the inputs are read once and the partial results never leave the cache. */
#include "reduce/reduce.h"

#include "reduce/kernels.h"
#include "reduce/scratch.h"

#include <limits.h>

typedef struct {
    const ferry_call *call;
    const void *const *inputs;
    combine_kernel kernel; /* where one kernel does every step, else NULL */
    size_t slot_bytes;
    size_t offset, count; /* the block: where it starts in bytes, and its elements */
} tree_block;

/* The levels of steps above n inputs, for n of 2 or more: log2(n), rounded up. */
static unsigned height(unsigned n)
{
    return (unsigned)(sizeof n * CHAR_BIT) - (unsigned)__builtin_clz(n - 1);
}

/* The kernel that takes two inputs to their finished result, if there is one. */
static inline combine_kernel finishing_kernel(const ferry_call *call, size_t count)
{
    if (!reduce_has_kernels(call) || call->op == FERRY_AVG)
        return NULL;
    return reduce_kernels(call->type, count)->combine[OP_INDEX(call->op)];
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

/* Not inlined, so that the short path of reduce_all() does not pay for this stack frame. */
__attribute__((noinline)) static ferry_status
combine_blocks(const ferry_call *call, const void *const *inputs, int n, char *out, size_t count)
{
    reduce_scratch scratch;
    TRY(scratch_open(&scratch, height((unsigned)n), reduce_partial_bytes(call)));
    tree_block block = {.call = call, .inputs = inputs, .slot_bytes = scratch.slot_bytes};
    if (!reduce_widens(call))
        block.kernel = finishing_kernel(call, count);
    for (size_t done = 0; done < count; done += scratch.slot_count) {
        block.offset = done * call->element_bytes;
        block.count = reduce_least(scratch.slot_count, count - done);
        combine(&block, 0, (unsigned)n, scratch.base, out + block.offset, n);
    }
    scratch_close(&scratch);
    return FERRY_OK;
}

ferry_status reduce_all(const ferry_call *call, const void *const *inputs, int n, void *out,
                        size_t count)
{
    const combine_kernel kernel = finishing_kernel(call, count);
    if (n == 2 && kernel) {
        kernel(inputs[0], inputs[1], out, count);
        return FERRY_OK;
    }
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
    return combine_blocks(call, inputs, n, out, count);
}
