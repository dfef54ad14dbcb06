/* The loops over 32-bit counts and offsets. */
#ifndef API_WIDEN_H
#define API_WIDEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where the shares that are not empty lie, in units. */
typedef struct {
    int64_t first, end;
    bool in_order; /* each share ends before the next begins */
} extent;

/* `wide` gets the counts times `unit`, and then the offsets, which count from found->first.
 * `offsets` may be NULL. Returns false if a count is negative. */
bool widen(const int32_t *counts, const int32_t *offsets, size_t ranks, uint32_t unit, size_t *wide,
           extent *found);

#endif
