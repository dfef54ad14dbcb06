/* Keeps ranges of addresses in a sorted array. */
#include "rma/ranges.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

struct range {
    uintptr_t start, end;
};

/* How many begin at or below the address. */
static size_t count_up_to(const range_set *self, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = self->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (self->all[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ferry_status ranges_add(range_set *self, uintptr_t start, size_t bytes)
{
    if (self->count == self->capacity) {
        struct range *const all = reallocarray(self->all, 2 * self->count + 1, sizeof *all);
        if (!all)
            return error_memory("the list of a window's memory");
        self->all = all;
        self->capacity = 2 * self->count + 1;
    }
    const size_t at = count_up_to(self, start);
    memmove(self->all + at + 1, self->all + at, (self->count++ - at) * sizeof *self->all);
    self->all[at] = (struct range){start, start + bytes};
    return FERRY_OK;
}

bool ranges_remove(range_set *self, uintptr_t start)
{
    const size_t after = count_up_to(self, start);
    if (after == 0 || self->all[after - 1].start != start)
        return false;
    memmove(self->all + after - 1, self->all + after, (self->count-- - after) * sizeof *self->all);
    return true;
}

bool ranges_cover(const range_set *self, uintptr_t start, size_t bytes)
{
    for (uintptr_t at = start; at < start + bytes;) {
        size_t after = count_up_to(self, at);
        while (after > 0 && self->all[after - 1].end <= at)
            after--;
        if (after == 0)
            return false;
        at = self->all[after - 1].end;
    }
    return true;
}
