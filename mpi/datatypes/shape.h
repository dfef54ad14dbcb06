/* Shapes: the compiled form of a datatype, which says only where its bytes lie. Adjacent bytes form
 * one run, evenly spaced things one stride, and a copy can begin at any byte of the packed data. */
#ifndef MPI_DATATYPES_SHAPE_H
#define MPI_DATATYPES_SHAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct layout layout;

/* `count` items, at least one, that begin at `offset` and lie `stride` apart. */
typedef struct {
    ptrdiff_t offset, stride;
    size_t count;
    size_t bytes;        /* of one item, packed */
    const layout *inner; /* of an item, or NULL if that is one run */
} shape;

/* Parts with no common stride: runs at `offsets`, or else `shapes`. */
struct layout {
    size_t parts;
    const size_t *ends; /* of each part in the packed data */
    const ptrdiff_t *offsets;
    const shape *shapes;
    size_t run_bytes; /* if all runs have the same, or 0 */
    layout *next_owned;
};

static inline shape shape_of_run(ptrdiff_t offset, size_t bytes)
{
    return (shape){.offset = offset, .count = 1, .bytes = bytes};
}

static inline bool shape_is_run(shape given)
{
    return given.count == 1 && !given.inner;
}

/* Repeats a shape, if that needs no further layout. */
static inline bool shape_try_repeat(shape *item, size_t count, ptrdiff_t stride)
{
    ptrdiff_t reach = 0;
    if (count == 0 || item->bytes == 0) {
        *item = shape_of_run(0, 0);
    } else if (shape_is_run(*item) && stride == (ptrdiff_t)item->bytes) {
        item->bytes *= count;
    } else if (item->count == 1) {
        item->count = count;
        item->stride = stride;
    } else if (!__builtin_mul_overflow(item->count, item->stride, &reach) && reach == stride) {
        item->count *= count;
    } else {
        return count == 1;
    }
    return true;
}

/* ---- Compiling, in shape.c ------------------------------------------------------------------ */

/* Owns the layouts that were made for one datatype. Its shape may also use its parts' layouts. */
typedef struct {
    layout *first;
    bool is_out_of_memory; /* and so its shapes are wrong */
} layout_pool;

void layout_pool_free(layout_pool *pool);

shape shape_repeat(layout_pool *pool, shape item, size_t count, ptrdiff_t stride);

/* Shapes that are packed one after another. It starts as zeros, and shape_join() ends it. */
typedef struct {
    shape *parts;
    size_t count, room;
} shape_list;

void shape_append(layout_pool *pool, shape_list *list, shape part);
shape shape_join(layout_pool *pool, shape_list *list);

/* Whether it has each byte above the one before, and the first at `*end` or above. If so, it sets
 * `*end` to where the last one ends, and adds its runs to `*runs`. It must not be empty. */
bool shape_ascends(const shape *given, ptrdiff_t *end, size_t *runs);

/* ---- Copying, in pack.c --------------------------------------------------------------------- */

typedef enum { PACK, UNPACK } direction;

/* Copies `bytes` bytes between `packed` and `count` elements of that shape, which begin at
 * `address` and lie `extent` apart. It passes over the first `from` bytes of their data. */
void shape_copy(direction way, const shape *element, uintptr_t address, size_t count,
                ptrdiff_t extent, size_t from, size_t bytes, void *packed);

/* The evenly spaced runs that hold the packed data from that byte on, as far as they go. */
shape shape_runs_at(const shape *given, size_t byte);

/* Copies `count` runs of `bytes` bytes. */
void copy_strided(uintptr_t to, ptrdiff_t to_stride, uintptr_t from, ptrdiff_t from_stride,
                  size_t bytes, size_t count);

#endif
