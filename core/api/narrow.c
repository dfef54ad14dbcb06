/* Turns the 32-bit arrays of a ferry_call32 into the counts and offsets that plugins take. */
#include "api/narrow.h"

#include "api/check.h"

static RARE ferry_status refuse_negative(const ferry_call *call, size_t rank, int32_t count)
{
    return REFUSE(ferry_collective_name(call->collective), "the count for rank %zu is %d, below 0",
                  rank, (int)count);
}

INLINED ferry_status narrow_widen(const ferry_call *call, const ferry_shares32 *given, size_t ranks,
                                  size_t *wide, layout *buffer, size_t *elements)
{
    const int32_t *const counts = given->counts, *const starts = given->offsets;
    const size_t unit = given->unit > 0 ? given->unit : 1;
    size_t *const offsets = wide + ranks;
    /* Where the shares that are not empty lie, in units. */
    int64_t first = INT64_MAX, end = INT64_MIN, packed = 0;
    buffer->in_order = true;
    for (size_t rank = 0; rank < ranks; rank++) {
        const int32_t count = counts[rank];
        const int64_t start = starts && count != 0 ? starts[rank] : packed;
        wide[rank] = (size_t)count * unit;
        offsets[rank] = (size_t)start * unit;
        if (UNLIKELY(count < 0))
            return refuse_negative(call, rank, count);
        if (UNLIKELY(count == 0))
            continue;
        packed = start + count;
        if (UNLIKELY(start < end))
            buffer->in_order = false;
        first = start < first ? start : first;
        end = packed > end ? packed : end;
    }
    if (UNLIKELY(first > end))
        first = end = 0;
    buffer->counts = wide;
    buffer->offsets = offsets;

    /* No share reaches past the buffer's end, so if that fits, they all do. */
    if (__builtin_mul_overflow(end - first, unit, elements))
        return refuse_reach(call);
    if (LIKELY(first == 0))
        return FERRY_OK;
    ptrdiff_t shift = 0;
    if (__builtin_mul_overflow(first, unit, &shift) ||
        __builtin_mul_overflow(shift, call->element_bytes, &shift))
        return refuse_reach(call);
    for (size_t rank = 0; rank < ranks; rank++)
        offsets[rank] = counts[rank] > 0 ? offsets[rank] - (size_t)first * unit : 0;
    if (buffer->base)
        buffer->base = (const char *)buffer->base + shift;
    return FERRY_OK;
}
