/* Compiles repetitions and lists of shapes into the simplest shape that says the same. */
#include "datatypes/shape.h"

#include <stdlib.h>
#include <string.h>

/* A part with no more runs than this is listed run by run, which lets them merge with others. */
enum { FEW_RUNS = 8 };

void layout_pool_free(layout_pool *pool)
{
    for (layout *next = NULL; pool->first; pool->first = next) {
        next = pool->first->next_owned;
        free(pool->first);
    }
}

/* One item that has those parts. */
static shape enclose(layout_pool *pool, const shape *parts, size_t count)
{
    bool all_are_runs = true;
    bool are_alike = true;
    for (size_t i = 0; i < count; i++) {
        all_are_runs &= shape_is_run(parts[i]);
        are_alike &= parts[i].bytes == parts[0].bytes;
    }
    const size_t part_bytes = all_are_runs ? sizeof(ptrdiff_t) : sizeof(shape);
    layout *const made = malloc(sizeof *made + count * (sizeof(size_t) + part_bytes));
    if (!made) {
        pool->is_out_of_memory = true;
        return shape_of_run(0, 0);
    }
    size_t *const ends = (size_t *)(made + 1);
    ptrdiff_t *const offsets = (ptrdiff_t *)(ends + count);
    *made = (layout){count, ends, .next_owned = pool->first};
    pool->first = made;
    if (all_are_runs) {
        made->offsets = offsets;
        made->run_bytes = are_alike ? parts[0].bytes : 0;
    } else {
        made->shapes = memcpy(offsets, parts, count * sizeof *parts);
    }
    size_t end = 0;
    for (size_t i = 0; i < count; i++) {
        ends[i] = end += parts[i].count * parts[i].bytes;
        if (all_are_runs)
            offsets[i] = parts[i].offset;
    }
    return (shape){.count = 1, .bytes = end, .inner = made};
}

static void push(layout_pool *pool, shape_list *list, shape part)
{
    shape *const last = list->count > 0 ? &list->parts[list->count - 1] : NULL;
    if (last && shape_is_run(*last) && shape_is_run(part) &&
        last->offset + (ptrdiff_t)last->bytes == part.offset) {
        last->bytes += part.bytes;
        return;
    }
    if (list->count == list->room) {
        const size_t room = 2 * list->room + FEW_RUNS;
        shape *const grown = realloc(list->parts, room * sizeof *grown);
        if (!grown) {
            pool->is_out_of_memory = true;
            return;
        }
        list->parts = grown;
        list->room = room;
    }
    list->parts[list->count++] = part;
}

static bool has_few_runs(shape given)
{
    const layout *const inner = given.inner;
    return inner ? inner->offsets && given.count * inner->parts <= FEW_RUNS
                 : given.count <= FEW_RUNS;
}

void shape_append(layout_pool *pool, shape_list *list, shape part)
{
    const layout *const inner = part.inner;
    if (part.bytes == 0)
        return;
    if (!has_few_runs(part)) {
        push(pool, list, part);
        return;
    }
    for (size_t item = 0; item < part.count; item++) {
        const ptrdiff_t offset = part.offset + (ptrdiff_t)item * part.stride;
        if (!inner)
            push(pool, list, shape_of_run(offset, part.bytes));
        for (size_t i = 0; inner && i < inner->parts; i++)
            push(pool, list,
                 shape_of_run(offset + inner->offsets[i],
                              inner->ends[i] - (i > 0 ? inner->ends[i - 1] : 0)));
    }
}

static bool are_evenly_spaced_runs(const shape *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!shape_is_run(parts[i]) || parts[i].bytes != parts[0].bytes ||
            (i > 1 && parts[i].offset - parts[i - 1].offset != parts[1].offset - parts[0].offset))
            return false;
    return true;
}

shape shape_join(layout_pool *pool, shape_list *list)
{
    const shape *const parts = list->parts;
    shape joined = list->count > 0 ? parts[0] : shape_of_run(0, 0);
    if (list->count > 1 && are_evenly_spaced_runs(parts, list->count))
        (void)shape_try_repeat(&joined, list->count, parts[1].offset - parts[0].offset);
    else if (list->count > 1)
        joined = enclose(pool, parts, list->count);
    free(list->parts);
    return joined;
}

shape shape_repeat(layout_pool *pool, shape item, size_t count, ptrdiff_t stride)
{
    if (shape_try_repeat(&item, count, stride))
        return item;
    shape_list list = {0};
    shape_append(pool, &list, item);
    item = list.count > 0 ? enclose(pool, list.parts, list.count) : shape_of_run(0, 0);
    free(list.parts);
    (void)shape_try_repeat(&item, count, stride);
    return item;
}

bool shape_ascends(const shape *given, ptrdiff_t *end, size_t *runs)
{
    const layout *const inner = given->inner;
    const ptrdiff_t first = shape_runs_at(given, 0).offset - given->offset;
    ptrdiff_t item_end = inner ? first : (ptrdiff_t)given->bytes;
    size_t item_runs = inner ? 0 : 1;
    for (size_t i = 0; inner && i < inner->parts; i++) {
        const shape part =
            inner->offsets
                ? shape_of_run(inner->offsets[i], inner->ends[i] - (i > 0 ? inner->ends[i - 1] : 0))
                : inner->shapes[i];
        if (!shape_ascends(&part, &item_end, &item_runs))
            return false;
    }
    if (given->offset + first < *end || (given->count > 1 && given->stride < item_end - first))
        return false;
    *end = given->offset + (ptrdiff_t)(given->count - 1) * given->stride + item_end;
    *runs += given->count * item_runs;
    return true;
}
