/* Makes views, and maps their positions to the file's offsets and back. */
#include "files/view.h"

/* It leaves room to add a stripe's length, or any other. */
#define LARGEST_OFFSET (INT64_MAX / 2)

static int find_committed(MPI_Datatype handle, type_info **found)
{
    TRY(datatype_find(handle, found));
    return check_committed(*found);
}

static int measure_unit(file_view *view)
{
    type_info *stored = NULL;
    TRY(representation_store(view->representation, view->etype, &stored));
    view->unit = stored->size;
    datatype_drop(stored);
    return REQUIRE(view->unit > 0, MPI_ERR_TYPE, "the etype is empty");
}

static int survey(file_view *view)
{
    const type_info *const tile = view->tile;
    TRY(REQUIRE(tile->size % view->unit == 0, MPI_ERR_TYPE,
                "the filetype has %zu bytes, which is no whole number of etypes of %zu", tile->size,
                view->unit));
    view->ascends = true;
    view->mean_run = SIZE_MAX;
    if (tile->size == 0)
        return MPI_SUCCESS;
    TRY(REQUIRE(tile->true_lower_bound >= -view->displacement && tile->extent > 0, MPI_ERR_TYPE,
                "the filetype begins at %ld and has the extent %ld, but must begin in the file and "
                "lead onwards",
                tile->true_lower_bound, tile->extent));
    size_t runs = 0;
    view->ascends = tile->true_extent <= tile->extent &&
                    shape_ascends(&tile->shape, &(ptrdiff_t){PTRDIFF_MIN}, &runs);
    if (view->ascends && (MPI_Aint)tile->size != tile->extent)
        view->mean_run = tile->size / runs;
    return MPI_SUCCESS;
}

int view_create(MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                const representation *stored_as, file_view *made)
{
    file_view view = {.displacement = displacement, .representation = stored_as};
    TRY(REQUIRE(displacement >= 0, MPI_ERR_ARG, "the displacement is %ld, below 0", displacement));
    TRY(find_committed(etype, &view.etype));
    TRY(find_committed(filetype, &view.filetype));
    TRY(measure_unit(&view));
    TRY(representation_store(stored_as, view.filetype, &view.tile));
    datatype_hold(view.etype);
    datatype_hold(view.filetype);
    const int code = survey(&view);
    if (code == MPI_SUCCESS)
        *made = view;
    else
        view_free(&view);
    return code;
}

void view_free(const file_view *view)
{
    datatype_drop(view->tile);
    datatype_drop(view->filetype);
    datatype_drop(view->etype);
}

int view_check(const file_view *view, size_t position, size_t bytes)
{
    const type_info *const tile = view->tile;
    if (bytes == 0)
        return MPI_SUCCESS;
    TRY(REQUIRE(tile->size > 0, MPI_ERR_TYPE, "the view's filetype is empty"));
    MPI_Offset end = 0;
    return REQUIRE(
        !__builtin_add_overflow(position, bytes, &end) &&
            !__builtin_mul_overflow((size_t)(end - 1) / tile->size + 1, tile->extent, &end) &&
            !__builtin_add_overflow(end, tile->true_lower_bound + tile->true_extent, &end) &&
            !__builtin_add_overflow(end, view->displacement, &end) && end <= LARGEST_OFFSET,
        MPI_ERR_ARG, "the access lies beyond the largest offset of a file");
}

int view_position_of(const file_view *view, MPI_Offset etypes, size_t *position)
{
    TRY(REQUIRE(etypes >= 0, MPI_ERR_ARG, "the offset is %ld, below 0", etypes));
    return REQUIRE(!__builtin_mul_overflow(etypes, view->unit, position) &&
                       *position <= LARGEST_OFFSET,
                   MPI_ERR_ARG, "the offset %ld lies beyond the largest of a file", etypes);
}

static size_t tiles_for(const file_view *view, size_t position, size_t bytes)
{
    return (position % view->tile->size + bytes - 1) / view->tile->size + 1;
}

static MPI_Offset tile_offset(const file_view *view, size_t position)
{
    return view->displacement + (MPI_Offset)(position / view->tile->size) * view->tile->extent;
}

shape view_runs(const file_view *view, size_t position, size_t bytes)
{
    shape tiles = view->tile->shape;
    (void)shape_try_repeat(&tiles, tiles_for(view, position, bytes), view->tile->extent);
    shape runs = shape_runs_at(&tiles, position % view->tile->size);
    runs.offset += tile_offset(view, position);
    if (runs.bytes >= bytes)
        return shape_of_run(runs.offset, bytes);
    if (runs.count * runs.bytes > bytes)
        runs.count = bytes / runs.bytes;
    return runs;
}

MPI_Offset view_offset(const file_view *view, size_t position)
{
    return view_runs(view, position, 1).offset;
}

size_t view_search(const file_view *view, MPI_Offset offset, size_t low, size_t high)
{
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (view_offset(view, middle) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t view_end(const file_view *view, MPI_Offset size)
{
    const type_info *const tile = view->tile;
    const MPI_Offset shown = size - view->displacement - tile->true_lower_bound;
    if (tile->size == 0 || shown <= 0)
        return 0;
    const size_t tiles = (size_t)((shown - 1) / tile->extent + 1);
    const size_t end = view_search(view, size, 0, tiles * tile->size);
    return (end + view->unit - 1) / view->unit * view->unit;
}

void view_copy(direction way, const file_view *view, void *image, MPI_Offset offset,
               size_t position, size_t bytes, void *packed)
{
    shape_copy(way, &view->tile->shape,
               (uintptr_t)image + (uintptr_t)(tile_offset(view, position) - offset),
               tiles_for(view, position, bytes), view->tile->extent, position % view->tile->size,
               bytes, packed);
}
