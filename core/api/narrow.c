/* Turns the 32-bit arrays of a ferry_call32 into the counts and offsets that plugins take. */
#include "api/narrow.h"

#include "api/check.h"
#include "api/widen.h"

/* For a unit of more than 32 bits. Returns false if a count overflows. */
static RARE bool multiply(size_t *wide, size_t ranks, size_t unit)
{
    for (size_t rank = 0; rank < ranks; rank++) {
        if (__builtin_mul_overflow(wide[rank], unit, &wide[rank]))
            return false;
        wide[ranks + rank] *= unit;
    }
    return true;
}

static RARE ferry_status refuse_negative(const ferry_call *call, const int32_t *counts)
{
    int rank = 0;
    while (counts[rank] >= 0)
        rank++;
    return REFUSE(ferry_collective_name(call->collective), "the count for rank %d is %d, below 0",
                  rank, (int)counts[rank]);
}

INLINED ferry_status narrow_widen(const ferry_call *call, const ferry_shares32 *given, size_t ranks,
                                  size_t *wide, layout *buffer, size_t *elements)
{
    const size_t unit = given->unit > 0 ? given->unit : 1;
    const bool is_huge = unit > UINT32_MAX;
    extent found;
    if (!widen(given->counts, given->offsets, ranks, is_huge ? 1 : (uint32_t)unit, wide, &found))
        return refuse_negative(call, given->counts);

    /* No share's offset is above its buffer's end, so if that fits, none has wrapped. */
    ptrdiff_t shift = 0;
    if ((is_huge && !multiply(wide, ranks, unit)) ||
        __builtin_mul_overflow(found.end - found.first, unit, elements) ||
        __builtin_mul_overflow(found.first, unit, &shift) ||
        __builtin_mul_overflow(shift, call->element_bytes, &shift))
        return refuse_reach(call);
    if (buffer->base)
        buffer->base = (const char *)buffer->base + shift;
    buffer->counts = wide;
    buffer->offsets = wide + ranks;
    buffer->in_order = found.in_order;
    return FERRY_OK;
}
