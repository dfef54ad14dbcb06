/* Turns the 32-bit arrays of a ferry_call32 into the counts and offsets that plugins take. */
#include "api/narrow.h"

#include "api/check.h"

static int64_t start_of(const ferry_shares32 *given, size_t rank, int64_t packed)
{
    return given->offsets ? given->offsets[rank] : packed;
}

ferry_status narrow_widen(const ferry_call *call, const ferry_shares32 *given, size_t ranks,
                          size_t *wide, layout *buffer, size_t *elements)
{
    /* Where the blocks that are not empty lie, in units. */
    int64_t first = INT64_MAX;
    int64_t end = INT64_MIN;
    int64_t packed = 0;
    for (size_t rank = 0; rank < ranks; packed += given->counts[rank++]) {
        const int32_t count = given->counts[rank];
        const int64_t start = start_of(given, rank, packed);
        if (count < 0)
            return REFUSE(ferry_collective_name(call->collective),
                          "the count for rank %zu is %d, below 0", rank, (int)count);
        first = count > 0 && start < first ? start : first;
        end = count > 0 && start + count > end ? start + count : end;
    }
    if (first > end)
        first = end = 0;

    /* No block reaches past the buffer's end, so if that fits, they all do. */
    const size_t unit = given->unit > 0 ? given->unit : 1;
    ptrdiff_t shift = 0;
    if (__builtin_mul_overflow(end - first, unit, elements) ||
        __builtin_mul_overflow(first, unit, &shift) ||
        __builtin_mul_overflow(shift, call->element_bytes, &shift))
        return refuse_reach(call);
    size_t *const offsets = wide + ranks;
    size_t reached = 0;
    buffer->in_order = true;
    packed = 0;
    for (size_t rank = 0; rank < ranks; packed += given->counts[rank++]) {
        wide[rank] = (size_t)given->counts[rank] * unit;
        offsets[rank] =
            wide[rank] > 0 ? (size_t)(start_of(given, rank, packed) - first) * unit : reached;
        buffer->in_order &= offsets[rank] >= reached;
        reached = offsets[rank] + wide[rank];
    }
    if (buffer->base)
        buffer->base = (const char *)buffer->base + shift;
    buffer->counts = wide;
    buffer->offsets = offsets;
    return FERRY_OK;
}
