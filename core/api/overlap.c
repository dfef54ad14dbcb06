/* Finds the bytes of a collective that would be written twice, or both read and written. */
#include "api/overlap.h"

#include "api/check.h"

#include <stdlib.h>

typedef struct {
    uintptr_t start, end;
    bool written;
} span;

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

ferry_status overlap_check(const ferry_call *call, int ranks, const layout *in, const layout *out)
{
    if (is_ascending(out, ranks) && !(in && layouts_meet(in, out)))
        return FERRY_OK;
    span *const spans = calloc(2 * (size_t)ranks, sizeof *spans);
    if (!spans)
        return error_memory("checking a collective's buffers");
    size_t n = list_spans(out, call->element_bytes, ranks, true, spans);
    if (in)
        n += list_spans(in, call->element_bytes, ranks, false, spans + n);
    const char *const fault = sweep(spans, n);
    free(spans);
    return fault ? REFUSE(ferry_collective_name(call->collective), "%s", fault) : FERRY_OK;
}
