/* Room for partial results, in slots that together stay in the first-level cache. */
#ifndef REDUCE_SCRATCH_H
#define REDUCE_SCRATCH_H

#include "base/error.h"

#include <stdalign.h>
#include <stdlib.h>

enum {
    BLOCK_BYTES = 4096, /* a long vector is worked through in blocks of at most this */
    SCRATCH_BYTES = 4 * BLOCK_BYTES,
    SCRATCH_ALIGNMENT = 64,
    SCRATCH_ALIGNMENT_MAX = 4096
};

typedef struct {
    char *base;
    size_t slot_count, slot_bytes; /* the elements and the bytes in each slot */
    alignas(SCRATCH_ALIGNMENT) char local[SCRATCH_BYTES];
} reduce_scratch;

static inline size_t reduce_least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Makes up to 32 slots. Only the user's elements can be so large, or so aligned, that this
 * allocates. Their type is unknown, but its alignment divides its size. */
static inline ferry_status scratch_open(reduce_scratch *scratch, size_t slots, size_t element_bytes)
{
    size_t room = BLOCK_BYTES;
    while (room * slots > SCRATCH_BYTES)
        room /= 2;
    scratch->slot_count = element_bytes < room ? (unsigned)room / (unsigned)element_bytes : 1;
    scratch->slot_bytes = scratch->slot_count * element_bytes;
    scratch->base = scratch->local;

    const size_t alignment = reduce_least(element_bytes & -element_bytes, SCRATCH_ALIGNMENT_MAX);
    size_t bytes = 0;
    if (__builtin_mul_overflow(slots, scratch->slot_bytes, &bytes))
        scratch->base = NULL;
    else if (bytes > SCRATCH_BYTES || alignment > SCRATCH_ALIGNMENT)
        scratch->base = aligned_alloc(alignment, bytes);
    return scratch->base ? FERRY_OK : error_memory("a user operation's partial results");
}

static inline void scratch_close(reduce_scratch *scratch)
{
    if (scratch->base != scratch->local)
        free(scratch->base);
}

#endif
