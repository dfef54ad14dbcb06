/* The memory that is attached to a dynamic window. */
#ifndef RMA_RANGES_H
#define RMA_RANGES_H

#include <ferry/ferry.h>

/* It starts as zeros, and `all` is for free(). */
typedef struct {
    struct range *all; /* by rising start; they may overlap */
    size_t count, capacity;
} range_set;

ferry_status ranges_add(range_set *self, uintptr_t start, size_t bytes);
/* Returns whether one began there. */
bool ranges_remove(range_set *self, uintptr_t start);
/* Whether each of these bytes lies in some range. */
bool ranges_cover(const range_set *self, uintptr_t start, size_t bytes);

#endif
