/* Finds the bytes of a collective that would be written twice, or both read and written. */
#ifndef API_OVERLAP_H
#define API_OVERLAP_H

#include <ferry/plugin.h>

/* One buffer of a collective. */
typedef struct {
    const void *base;
    size_t bytes;                   /* to the end of its last share */
    size_t own_block;               /* where this rank's starts, in bytes */
    const size_t *counts, *offsets; /* NULL where it has no gaps */
    bool in_order;                  /* each share is known to end before the next begins */
} layout;

/* For a buffer with offsets: sets `in_order`, and *elements to where its last share ends. Returns
 * false if that overflows. */
bool layout_find_end(layout *buffer, size_t ranks, size_t *elements);

static inline bool layouts_meet(const layout *a, const layout *b)
{
    return a->bytes > 0 && b->bytes > 0 && (uintptr_t)a->base < (uintptr_t)b->base + b->bytes &&
           (uintptr_t)b->base < (uintptr_t)a->base + a->bytes;
}

/* Each buffer has so many bytes to the end of its last share; the input of a call in place has 0.
 * The shares of the input may overlap each other. */
ferry_status overlap_check(const ferry_call *call, int ranks, size_t in_bytes, size_t out_bytes);

#endif
