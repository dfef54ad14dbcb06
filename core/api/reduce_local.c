/* The entry point that combines two vectors of this rank's own. */
#include "base/error.h"
#include "reduce/reduce.h"

static ferry_status check(ferry_call *call, const void *left, const void *right, size_t count)
{
    TRY(reduce_resolve_type(call));
    TRY(reduce_resolve_op(call));
    if (count > (size_t)PTRDIFF_MAX / call->element_bytes)
        return error_set(FERRY_ERR_ARGUMENT, "%zu elements of %zu bytes are more than memory holds",
                         count, call->element_bytes);
    if (count > 0 && (!left || !right))
        return error_set(FERRY_ERR_ARGUMENT, "`%s` is NULL, but the count is %zu",
                         left ? "right" : "left", count);
    const uintptr_t a = (uintptr_t)left;
    const uintptr_t b = (uintptr_t)right;
    if (a != b && (a < b ? b - a : a - b) < count * call->element_bytes)
        return error_set(FERRY_ERR_ARGUMENT,
                         "`left` and `right` overlap; give separate buffers, or the same one");
    return FERRY_OK;
}

ferry_status ferry_reduce_local(const void *left, void *right, size_t count, ferry_type type,
                                ferry_op op)
{
    ferry_call call = {.type = type, .op = op};
    const ferry_status status = check(&call, left, right, count);
    if (status != FERRY_OK)
        return error_set(status, "ferry_reduce_local: %s", ferry_last_error());
    const void *const inputs[] = {left, right};
    return reduce_all(&call, inputs, 2, right, count);
}
