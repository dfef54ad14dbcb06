/* Finds the bytes of a collective that would be written twice, or both read and written. */
#include "api/overlap.h"

#include "api/check.h"

#include <stdlib.h>

typedef struct {
    uintptr_t start, end;
    bool written;
} span;

/* Whether each of n shares ends before the next begins. It may miss that for entries of 2^63 and
 * more. It has no branch, so it is vectorised. */
static OUT_OF_LINE bool precede_their_next(const size_t *counts, const size_t *offsets, size_t n)
{
    size_t signs = offsets[n];
    for (size_t rank = 0; rank < n; rank++) {
        const size_t end = offsets[rank] + counts[rank];
        signs |= counts[rank] | offsets[rank] | end | (offsets[rank + 1] - end);
    }
    return signs <= PTRDIFF_MAX;
}

INLINED bool layout_find_end(layout *buffer, size_t ranks, size_t *elements)
{
    const size_t *const counts = buffer->counts;
    size_t last = ranks - 1;
    while (last > 0 && counts[last] == 0)
        last--;
    buffer->in_order = precede_their_next(counts, buffer->offsets, last);
    size_t furthest = 0;
    for (size_t rank = buffer->in_order ? last : 0; rank <= last; rank++) {
        size_t end = 0;
        if (counts[rank] > 0 && __builtin_add_overflow(buffer->offsets[rank], counts[rank], &end))
            return false;
        furthest = end > furthest ? end : furthest;
    }
    *elements = furthest;
    return true;
}

/* Slower than precede_their_next(), but not misled by the offsets of empty shares. */
static bool is_ascending(const layout *buffer, int ranks)
{
    size_t end = 0;
    for (int rank = 0; buffer->counts && rank < ranks; rank++) {
        if (buffer->counts[rank] == 0)
            continue;
        if (buffer->offsets[rank] < end)
            return false;
        end = buffer->offsets[rank] + buffer->counts[rank];
    }
    return true;
}

static size_t list_spans(const layout *buffer, size_t element_bytes, int ranks, bool written,
                         span *spans)
{
    const uintptr_t base = (uintptr_t)buffer->base;
    size_t n = 0;
    if (!buffer->counts && buffer->bytes > 0)
        spans[n++] = (span){base, base + buffer->bytes, written};
    for (int rank = 0; buffer->counts && rank < ranks; rank++) {
        const uintptr_t start = base + buffer->offsets[rank] * element_bytes;
        if (buffer->counts[rank] > 0)
            spans[n++] = (span){start, start + buffer->counts[rank] * element_bytes, written};
    }
    return n;
}

static int by_start(const void *left, const void *right)
{
    const span *const a = left;
    const span *const b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Returns what is wrong, or NULL. */
static const char *sweep(span *spans, size_t n)
{
    qsort(spans, n, sizeof *spans, by_start);
    uintptr_t ends[2] = {0, 0}; /* of what is read, and of what is written */
    for (size_t i = 0; i < n; i++) {
        const span next = spans[i];
        if (next.written && next.start < ends[true])
            return "two shares of the output overlap";
        if (next.start < ends[!next.written])
            return "the input and the output overlap, but not as a call in place has them";
        if (next.end > ends[next.written])
            ends[next.written] = next.end;
    }
    return NULL;
}

ferry_status overlap_check(const ferry_call *call, int ranks, size_t in_bytes, size_t out_bytes)
{
    const layout in = {call->in, in_bytes, .counts = call->in_counts, call->in_offsets};
    const layout out = {call->out, out_bytes, .counts = call->out_counts, call->out_offsets};
    if (is_ascending(&out, ranks) && !layouts_meet(&in, &out))
        return FERRY_OK;
    span *const spans = calloc(2 * (size_t)ranks, sizeof *spans);
    if (!spans)
        return error_memory("checking a collective's buffers");
    size_t n = list_spans(&out, call->element_bytes, ranks, true, spans);
    if (in_bytes > 0)
        n += list_spans(&in, call->element_bytes, ranks, false, spans + n);
    const char *const fault = sweep(spans, n);
    free(spans);
    return fault ? REFUSE(ferry_collective_name(call->collective), "%s", fault) : FERRY_OK;
}
