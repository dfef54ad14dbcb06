/* One step of a reduction: two operands, or one, to a partial or a finished result. */
#include "reduce/reduce.h"

#include "reduce/kernels.h"
#include "reduce/scratch.h"

#include <string.h>

static void copy(const ferry_call *call, const void *from, void *to, size_t count)
{
    if (from != to && count > 0)
        memcpy(to, from, count * call->element_bytes);
}

static reduce_operand skip(const ferry_call *call, reduce_operand operand, size_t count)
{
    const size_t bytes = operand.partial ? reduce_partial_bytes(call) : call->element_bytes;
    return (reduce_operand){(const char *)operand.data + count * bytes, operand.partial};
}

static bool divides(const ferry_call *call, int ranks)
{
    return call->op == FERRY_AVG && ranks > 1;
}

static void pair_to_partial(const ferry_call *call, reduce_operand left, reduce_operand right,
                            void *out, size_t count)
{
    const type_kernels *const kernels = reduce_kernels(call->type, count);
    const size_t op = OP_INDEX(call->op);
    if (!reduce_widens(call))
        kernels->combine[op](left.data, right.data, out, count);
    else if (left.partial && right.partial)
        reduce_kernels(FERRY_FLOAT32, count)->combine[op](left.data, right.data, out, count);
    else if (left.partial)
        kernels->accumulate[op](left.data, right.data, out, count);
    else if (right.partial)
        kernels->accumulate[op](right.data, left.data, out, count);
    else
        kernels->start[op](left.data, right.data, out, count);
}

static void one_to_partial(const ferry_call *call, reduce_operand only, void *out, size_t count)
{
    const ferry_type type = reduce_widens(call) && only.partial ? FERRY_FLOAT32 : call->type;
    const type_kernels *const kernels = reduce_kernels(type, count);
    if (reduce_widens(call) && !only.partial)
        kernels->widen(only.data, out, count);
    else
        kernels->combine[OP_INDEX(reduce_ops[OP_INDEX(call->op)].alone)](only.data, only.data, out,
                                                                         count);
}

/* Averages or rounds, or both, a block at a time. `right` is NULL where there is one operand. */
static void finish(const ferry_call *call, reduce_operand left, const reduce_operand *right,
                   char *out, size_t count, int ranks)
{
    alignas(SCRATCH_ALIGNMENT) char block[BLOCK_BYTES];
    const size_t block_count = BLOCK_BYTES / sizeof(double);
    const type_kernels *const kernels = reduce_kernels(call->type, count);
    for (size_t done = 0; done < count; done += block_count) {
        const size_t n = reduce_least(block_count, count - done);
        void *const result = out + done * call->element_bytes;
        if (right)
            pair_to_partial(call, skip(call, left, done), skip(call, *right, done), block, n);
        else
            one_to_partial(call, skip(call, left, done), block, n);
        if (divides(call, ranks))
            kernels->divide(block, reduce_widens(call) ? block : result, n, ranks);
        if (reduce_widens(call))
            kernels->narrow(block, result, n);
    }
}

/* The user's function overwrites its right operand, so it is given a copy: in `out` if that does
 * not hold the left operand, and else in scratch. */
__attribute__((noinline)) static ferry_status
apply_user_op(const ferry_call *call, const char *left, const char *right, char *out, size_t count)
{
    const size_t bytes = call->element_bytes;
    if (out != left) {
        const size_t block_count = out == right ? count : SCRATCH_BYTES / bytes + 1;
        for (size_t done = 0; done < count; done += block_count) {
            const size_t n = reduce_least(block_count, count - done);
            const size_t at = done * bytes;
            copy(call, right + at, out + at, n);
            call->function(left + at, out + at, n, call->type, call->function_context);
        }
        return FERRY_OK;
    }
    reduce_scratch scratch;
    TRY(scratch_open(&scratch, 1, bytes));
    for (size_t done = 0; done < count; done += scratch.slot_count) {
        const size_t n = reduce_least(scratch.slot_count, count - done);
        const size_t at = done * bytes;
        copy(call, right + at, scratch.base, n);
        call->function(left + at, scratch.base, n, call->type, call->function_context);
        copy(call, scratch.base, out + at, n);
    }
    scratch_close(&scratch);
    return FERRY_OK;
}

ferry_status reduce_pair(const ferry_call *call, reduce_operand left, reduce_operand right,
                         void *out, size_t count, int ranks)
{
    if (count == 0)
        return FERRY_OK;
    if (call->function)
        return apply_user_op(call, left.data, right.data, out, count);

    if (call->op == FERRY_REPLACE)
        copy(call, right.data, out, count);
    else if (ranks == 0)
        pair_to_partial(call, left, right, out, count);
    else if (divides(call, ranks) || (reduce_widens(call) && (left.partial || right.partial)))
        finish(call, left, &right, out, count, ranks);
    else
        reduce_kernels(call->type, count)
            ->combine[OP_INDEX(call->op)](left.data, right.data, out, count);
    return FERRY_OK;
}

void reduce_one(const ferry_call *call, reduce_operand only, void *out, size_t count, int ranks)
{
    if (!reduce_has_kernels(call))
        copy(call, only.data, out, count);
    else if (divides(call, ranks) || (reduce_widens(call) && ranks > 0))
        finish(call, only, NULL, out, count, ranks);
    else
        one_to_partial(call, only, out, count);
}
