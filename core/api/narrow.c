/* Turns the 32-bit arrays of a ferry_call32 into the counts and offsets that plugins take. */
#include "api/narrow.h"

#include "api/check.h"

/* One buffer's shares as they are made. */
typedef struct {
    const void *base;
    size_t *counts, *offsets;
    int64_t first, end; /* in units: what offset 0 stands for, and where the last share ends */
} widened;

/* Returns false for a negative count. */
static INLINED bool pack(const int32_t *counts, size_t ranks, size_t unit, widened *to)
{
    int32_t signs = 0;
    int64_t end = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        const int32_t count = counts[rank];
        to->counts[rank] = (size_t)count * unit;
        to->offsets[rank] = (size_t)end * unit;
        signs |= count;
        end += count;
    }
    to->end = end;
    return signs >= 0;
}

/* For the usual arrays, in which nothing is negative and no share ends past INT32_MAX. Returns
 * where the last ends, or -1 for any others. It has no branch and stays in 32 bits, so it is
 * vectorised.
 */
static OUT_OF_LINE int32_t spread(const int32_t *restrict counts, const int32_t *restrict offsets,
                                  size_t ranks, uint32_t unit, size_t *restrict wide_counts,
                                  size_t *restrict wide_offsets)
{
    uint32_t signs = 0;
    int32_t last = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        const uint32_t count = (uint32_t)counts[rank];
        const uint32_t offset = (uint32_t)offsets[rank];
        const int32_t end = count > 0 ? (int32_t)(offset + count) : 0;
        wide_counts[rank] = (size_t)count * unit;
        wide_offsets[rank] = (size_t)offset * unit;
        signs |= count | offset | (uint32_t)end;
        last = end > last ? end : last;
    }
    return signs > INT32_MAX ? -1 : last;
}

/* For any arrays. Returns false for a negative count. */
static OUT_OF_LINE bool spread_from_lowest(const ferry_shares32 *given, size_t ranks, size_t unit,
                                           widened *to)
{
    int64_t lowest = INT32_MAX;
    int64_t last = INT32_MIN;
    for (size_t rank = 0; rank < ranks; rank++) {
        const int64_t count = given->counts[rank];
        const int64_t offset = given->offsets[rank];
        if (count < 0)
            return false;
        lowest = count > 0 && offset < lowest ? offset : lowest;
        last = count > 0 && offset + count > last ? offset + count : last;
    }
    to->first = last > lowest ? lowest : 0;
    to->end = last > lowest ? last - lowest : 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        const int32_t count = given->counts[rank];
        to->counts[rank] = (size_t)count * unit;
        to->offsets[rank] = count > 0 ? (size_t)(given->offsets[rank] - lowest) * unit : 0;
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

static INLINED bool fill(const ferry_shares32 *given, size_t ranks, size_t unit, bool from_lowest,
                         widened *to)
{
    if (!given->offsets)
        return pack(given->counts, ranks, unit, to);
    if (!from_lowest && unit <= UINT32_MAX) {
        to->end =
            spread(given->counts, given->offsets, ranks, (uint32_t)unit, to->counts, to->offsets);
        if (to->end >= 0)
            return true;
    }
    return spread_from_lowest(given, ranks, unit, to);
}

/* `half` is 0 for the input, and 1 for the output. */
static INLINED ferry_status widen(const ferry_request *request, const ferry_shares32 *given,
                                  size_t half, bool from_lowest, widened *to, size_t *end)
{
    const ferry_call *const call = &request->call;
    const size_t ranks = (size_t)request->comm->size;
    const size_t unit = given->unit > 0 ? given->unit : 1;
    size_t *const room = request->arrays + 2 * half * ranks;
    *to = (widened){.base = half ? call->out : call->in, .counts = room, .offsets = room + ranks};
    if (!given->counts)
        return check_given(ferry_collective_name(call->collective), NULL, "the array of counts");
    if (!fill(given, ranks, unit, from_lowest, to))
        return refuse_negative(call, given->counts);

    /* No entry of a share is above its buffer's end, so if that fits, none has wrapped. */
    if (__builtin_mul_overflow(to->end, unit, end))
        return refuse_reach(call);
    if (to->first == 0 || !to->base)
        return FERRY_OK;
    ptrdiff_t shift = 0;
    if (__builtin_mul_overflow(to->first, unit, &shift) ||
        __builtin_mul_overflow(shift, call->element_bytes, &shift))
        return refuse_reach(call);
    to->base = (const char *)to->base + shift;
    return FERRY_OK;
}

INLINED ferry_status narrow_widen(ferry_request *request, const ferry_shares32 *in,
                                  const ferry_shares32 *out, size_t ends[2])
{
    ferry_call *const call = &request->call;
    widened sent = {.base = call->in};
    widened received = {.base = call->out};
    if (in || out)
        TRY(request_take_arrays(request));
    if (in)
        TRY(widen(request, in, 0, false, &sent, &ends[0]));
    if (out)
        TRY(widen(request, out, 1, false, &received, &ends[1]));

    /* To a plugin, equal addresses mean in place. Two sides that lie apart differ in their first.
     */
    if (in && out && sent.base == received.base &&
        (in->offsets != out->offsets || in->counts != out->counts || in->unit != out->unit)) {
        TRY(widen(request, in, 0, true, &sent, &ends[0]));
        TRY(widen(request, out, 1, true, &received, &ends[1]));
    }
    call->in = sent.base;
    call->in_counts = sent.counts;
    call->in_offsets = sent.offsets;
    call->out = (void *)received.base;
    call->out_counts = received.counts;
    call->out_offsets = received.offsets;
    return FERRY_OK;
}
