/* Turns the 32-bit arrays of a ferry_call32 into the counts and offsets that plugins take. */
#include "api/narrow.h"

#include "api/check.h"

/* Where the shares that are not empty lie, in units. */
typedef struct {
    int64_t first, end;
    bool in_order;
} region;

/* Both factors have 32 bits, so loops of it are vectorised. */
static INLINED size_t scaled(int32_t entry, int32_t origin, uint32_t unit)
{
    return (size_t)((uint32_t)entry - (uint32_t)origin) * unit;
}

/* Returns false if an entry is negative. */
static OUT_OF_LINE bool widen_array(const int32_t *restrict entries, size_t ranks, int32_t origin,
                                    uint32_t unit, size_t *restrict wide)
{
    int32_t signs = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        wide[rank] = scaled(entries[rank], origin, unit);
        signs |= entries[rank];
    }
    return signs >= 0;
}

/* The new offsets count from `origin`, and wrap below it. Returns whether no count is negative and
 * each share ends before the next begins. */
static OUT_OF_LINE bool widen_shares(const int32_t *restrict counts,
                                     const int32_t *restrict offsets, size_t last, int32_t origin,
                                     uint32_t unit, size_t *restrict wide_counts,
                                     size_t *restrict wide_offsets)
{
    int32_t signs = counts[last];
    int32_t overlaps = 0;
    for (size_t rank = 0; rank < last; rank++) {
        wide_counts[rank] = scaled(counts[rank], 0, unit);
        wide_offsets[rank] = scaled(offsets[rank], origin, unit);
        const int32_t end = (int32_t)((uint32_t)offsets[rank] + (uint32_t)counts[rank]);
        signs |= counts[rank];
        overlaps |= -(end < offsets[rank]) | -(offsets[rank + 1] < end);
    }
    wide_counts[last] = scaled(counts[last], 0, unit);
    wide_offsets[last] = scaled(offsets[last], origin, unit);
    return signs >= 0 && !overlaps;
}

/* For shares in order. */
static INLINED region trim(const int32_t *counts, const int32_t *offsets, size_t last)
{
    size_t first = 0;
    while (last > 0 && counts[last] == 0)
        last--;
    if (counts[last] == 0)
        return (region){.in_order = true};
    while (counts[first] == 0)
        first++;
    return (region){offsets[first], (int64_t)offsets[last] + counts[last], true};
}

/* For any shares. Returns false for a negative count. */
static INLINED bool search(const int32_t *counts, const int32_t *offsets, size_t ranks,
                           region *found)
{
    int64_t first = INT32_MAX;
    int64_t end = INT32_MIN;
    for (size_t rank = 0; rank < ranks; rank++) {
        const int64_t count = counts[rank];
        if (count < 0)
            return false;
        if (count == 0)
            continue;
        first = offsets[rank] < first ? offsets[rank] : first;
        end = offsets[rank] + count > end ? offsets[rank] + count : end;
    }
    *found = first < end ? (region){.first = first, .end = end} : (region){0};
    return true;
}

/* `wide` gets the counts and then any offsets. Returns false for a negative count. */
static INLINED bool fill(const int32_t *counts, const int32_t *offsets, size_t ranks, uint32_t unit,
                         size_t *wide, region *found)
{
    if (!offsets)
        return widen_array(counts, ranks, 0, unit, wide);
    /* One pass does for the usual arrays, whose first share is the lowest. */
    if (widen_shares(counts, offsets, ranks - 1, offsets[0], unit, wide, wide + ranks))
        *found = trim(counts, offsets, ranks - 1);
    else if (!search(counts, offsets, ranks, found))
        return false;
    if (found->first != offsets[0])
        (void)widen_array(offsets, ranks, (int32_t)found->first, unit, wide + ranks);
    return true;
}

/* For a unit that fill() cannot take. Returns false if a count overflows. */
static RARE bool multiply(size_t *wide, size_t ranks, bool has_offsets, size_t unit)
{
    for (size_t rank = 0; rank < ranks; rank++) {
        if (__builtin_mul_overflow(wide[rank], unit, &wide[rank]))
            return false;
        if (has_offsets)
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
    region found = {0};
    if (!fill(given->counts, given->offsets, ranks, is_huge ? 1 : (uint32_t)unit, wide, &found))
        return refuse_negative(call, given->counts);

    /* No share's offset is above its buffer's end, so if that fits, none has wrapped. */
    ptrdiff_t shift = 0;
    if ((is_huge && !multiply(wide, ranks, given->offsets != NULL, unit)) ||
        __builtin_mul_overflow(found.end - found.first, unit, elements) ||
        __builtin_mul_overflow(found.first, unit, &shift) ||
        __builtin_mul_overflow(shift, call->element_bytes, &shift))
        return refuse_reach(call);
    if (buffer->base)
        buffer->base = (const char *)buffer->base + shift;
    buffer->counts = wide;
    buffer->offsets = given->offsets ? wide + ranks : NULL;
    buffer->in_order = found.in_order;
    return FERRY_OK;
}
