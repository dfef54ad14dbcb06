/* Packs and unpacks by a shape. It touches the shape's own bytes alone, never those between. */
#include "datatypes/shape.h"

#include "base/abi.h"

#include <string.h>

/* Short items of a few runs are copied run by run, for as many items as stay in the first cache. */
enum { MOST_TILED_RUNS = 16, MOST_TILED_BYTES = 256, TILE_BYTES = 2048 };

static uintptr_t advance(uintptr_t address, size_t count, ptrdiff_t stride)
{
    return address + count * (uintptr_t)stride;
}

/* ---- Runs ----------------------------------------------------------------------------------- */

/* From `width` to twice as many bytes, as two moves that may overlap. `width` is a constant. */
INLINE void move(uintptr_t to, uintptr_t from, size_t bytes, size_t width)
{
    memcpy((void *)to, (const void *)from, width);
    if (!__builtin_constant_p(bytes) || bytes != width)
        memcpy((void *)(to + bytes - width), (const void *)(from + bytes - width), width);
}

/* Does STEP(bytes, width) with the constants that suit `bytes`. A width of 0 is for long runs. */
#define BY_LENGTH(bytes, STEP)  \
    do {                        \
        if ((bytes) == 8)       \
            STEP(8, 8);         \
        else if ((bytes) == 4)  \
            STEP(4, 4);         \
        else if ((bytes) == 16) \
            STEP(16, 16);       \
        else if ((bytes) > 128) \
            STEP(bytes, 0);     \
        else if ((bytes) > 64)  \
            STEP(bytes, 64);    \
        else if ((bytes) > 32)  \
            STEP(bytes, 32);    \
        else if ((bytes) > 16)  \
            STEP(bytes, 16);    \
        else if ((bytes) > 8)   \
            STEP(bytes, 8);     \
        else if ((bytes) > 4)   \
            STEP(bytes, 4);     \
        else if ((bytes) > 1)   \
            STEP(bytes, 2);     \
        else                    \
            STEP(1, 1);         \
    } while (0)

INLINE void copy_run(uintptr_t to, uintptr_t from, size_t bytes, size_t width)
{
    if (width == 0)
        memcpy((void *)to, (const void *)from, bytes);
    else
        move(to, from, bytes, width);
}

INLINE void copy_each(uintptr_t to, ptrdiff_t to_stride, uintptr_t from, ptrdiff_t from_stride,
                      size_t count, size_t bytes, size_t width)
{
#pragma GCC unroll 4
    for (; count > 0; count--, to += (uintptr_t)to_stride, from += (uintptr_t)from_stride)
        copy_run(to, from, bytes, width);
}

void copy_strided(uintptr_t to, ptrdiff_t to_stride, uintptr_t from, ptrdiff_t from_stride,
                  size_t bytes, size_t count)
{
#define STRIDED(length, width) copy_each(to, to_stride, from, from_stride, count, length, width)
    BY_LENGTH(bytes, STRIDED);
}

static void copy_runs(direction way, uintptr_t address, ptrdiff_t stride, uintptr_t packed,
                      size_t packed_stride, size_t bytes, size_t count)
{
    if (way == PACK)
        copy_strided(packed, (ptrdiff_t)packed_stride, address, stride, bytes, count);
    else
        copy_strided(address, stride, packed, (ptrdiff_t)packed_stride, bytes, count);
}

INLINE void copy_one(direction way, uintptr_t address, uintptr_t packed, size_t bytes)
{
#define ONE(length, width) \
    copy_run(way == PACK ? packed : address, way == PACK ? address : packed, length, width)
    BY_LENGTH(bytes, ONE);
}

INLINE void copy_at_offsets(direction way, uintptr_t address, const ptrdiff_t *offsets,
                            size_t count, uintptr_t packed, size_t bytes, size_t width)
{
    for (size_t i = 0; way == PACK && i < count; i++)
        copy_run(packed + i * bytes, address + (uintptr_t)offsets[i], bytes, width);
    for (size_t i = 0; way == UNPACK && i < count; i++)
        copy_run(address + (uintptr_t)offsets[i], packed + i * bytes, bytes, width);
}

/* ---- Shapes and layouts --------------------------------------------------------------------- */

static void copy_shape(direction way, const shape *given, uintptr_t address, size_t from,
                       size_t bytes, uintptr_t packed);

static size_t start_of(const layout *item, size_t part)
{
    return part > 0 ? item->ends[part - 1] : 0;
}

/* The part in which that byte of the packed data lies. */
static size_t part_at(const layout *item, size_t byte)
{
    size_t low = 0;
    for (size_t high = item->parts - 1; low < high && byte > 0;) {
        const size_t middle = (low + high) / 2;
        if (item->ends[middle] <= byte)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

shape shape_runs_at(const shape *given, size_t byte)
{
    const size_t item = byte / given->bytes;
    const ptrdiff_t offset = given->offset + (ptrdiff_t)item * given->stride;
    const layout *const inner = given->inner;
    byte %= given->bytes;
    if (!inner)
        return byte > 0 ? shape_of_run(offset + (ptrdiff_t)byte, given->bytes - byte)
                        : (shape){offset, given->stride, given->count - item, given->bytes, NULL};
    const size_t part = part_at(inner, byte);
    const size_t skipped = byte - start_of(inner, part);
    shape runs = inner->offsets ? shape_of_run(inner->offsets[part] + (ptrdiff_t)skipped,
                                               inner->ends[part] - byte)
                                : shape_runs_at(&inner->shapes[part], skipped);
    runs.offset += offset;
    return runs;
}

static void copy_layout(direction way, const layout *item, uintptr_t address, size_t from,
                        size_t bytes, uintptr_t packed)
{
    size_t part = part_at(item, from);
    size_t skipped = from - start_of(item, part);
    const size_t run = item->run_bytes;
    while (bytes > 0) {
        size_t parts = 1;
        size_t done = item->ends[part] - from < bytes ? item->ends[part] - from : bytes;
        if (!item->offsets) {
            copy_shape(way, &item->shapes[part], address, skipped, done, packed);
        } else if (run > 0 && done == run) {
            parts = bytes / run;
            done = parts * run;
#define LISTED(length, width) \
    copy_at_offsets(way, address, item->offsets + part, parts, packed, length, width)
            BY_LENGTH(run, LISTED);
        } else {
            copy_one(way, address + (uintptr_t)item->offsets[part] + skipped, packed, done);
        }
        part += parts;
        from += done;
        packed += done;
        bytes -= done;
        skipped = 0;
    }
}

static void copy_within_item(direction way, const shape *given, uintptr_t address, size_t from,
                             size_t bytes, uintptr_t packed)
{
    if (given->inner)
        copy_layout(way, given->inner, address, from, bytes, packed);
    else
        copy_runs(way, address + from, 0, packed, 0, bytes, 1);
}

static void copy_items(direction way, const shape *given, uintptr_t address, size_t count,
                       uintptr_t packed)
{
    const layout *const item = given->inner;
    const size_t bytes = given->bytes;
    if (!item) {
        copy_runs(way, address, given->stride, packed, bytes, bytes, count);
    } else if (item->offsets && item->parts <= MOST_TILED_RUNS && bytes <= MOST_TILED_BYTES &&
               count > 2) {
        const size_t tile = TILE_BYTES / bytes;
        for (size_t done = 0; done < count; done += tile)
            for (size_t part = 0; part < item->parts; part++)
                copy_runs(way,
                          advance(address, done, given->stride) + (uintptr_t)item->offsets[part],
                          given->stride, packed + done * bytes + start_of(item, part), bytes,
                          item->ends[part] - start_of(item, part),
                          count - done < tile ? count - done : tile);
    } else {
        for (size_t i = 0; i < count; i++)
            copy_layout(way, item, advance(address, i, given->stride), 0, bytes,
                        packed + i * bytes);
    }
}

/* The end of one item, whole items, and the start of another. */
static void copy_shape(direction way, const shape *given, uintptr_t address, size_t from,
                       size_t bytes, uintptr_t packed)
{
    if (given->bytes == 0)
        return;
    address += (uintptr_t)given->offset;
    if (from == 0 && bytes == given->count * given->bytes) {
        copy_items(way, given, address, given->count, packed);
        return;
    }
    address = advance(address, from / given->bytes, given->stride);
    from %= given->bytes;
    if (from > 0) {
        const size_t head = given->bytes - from < bytes ? given->bytes - from : bytes;
        copy_within_item(way, given, address, from, head, packed);
        address = advance(address, 1, given->stride);
        packed += head;
        bytes -= head;
    }
    const size_t whole = bytes / given->bytes;
    const size_t tail = bytes % given->bytes;
    copy_items(way, given, address, whole, packed);
    if (tail > 0)
        copy_within_item(way, given, advance(address, whole, given->stride), 0, tail,
                         packed + bytes - tail);
}

/* Describes a shape of a few runs as a layout of them, which can be tiled. */
static bool list_runs(const shape *given, size_t *ends, ptrdiff_t *offsets)
{
    if (given->inner || given->count > MOST_TILED_RUNS)
        return false;
    for (size_t i = 0; i < given->count; i++) {
        ends[i] = (i + 1) * given->bytes;
        offsets[i] = given->offset + (ptrdiff_t)i * given->stride;
    }
    return true;
}

void shape_copy(direction way, const shape *element, uintptr_t address, size_t count,
                ptrdiff_t extent, size_t from, size_t bytes, void *packed)
{
    if (bytes == 0)
        return;
    shape all = *element;
    size_t ends[MOST_TILED_RUNS];
    ptrdiff_t offsets[MOST_TILED_RUNS];
    layout item;
    if (!shape_try_repeat(&all, count, extent)) {
        ends[0] = element->count * element->bytes;
        all = (shape){.stride = extent, .count = count, .bytes = ends[0], .inner = &item};
        item = list_runs(element, ends, offsets)
                   ? (layout){element->count, ends, offsets, .run_bytes = element->bytes}
                   : (layout){1, ends, .shapes = element};
    }
    copy_shape(way, &all, address, from, bytes, (uintptr_t)packed);
}
