/* The individual and the shared file pointer. The shared one is a counter in a window. */
#include "files/file.h"

static int shared_pointer_apply(const open_file *file, ferry_op op, uint64_t value, size_t *before)
{
    TRY(from_ferry(
        ferry_fetch_op(file->shared_pointer, &value, before, 1, FERRY_UINT64, op, 0, 0)));
    return from_ferry(ferry_flush(file->shared_pointer, 0));
}

int shared_pointer_add(const open_file *file, size_t bytes, size_t *before)
{
    return shared_pointer_apply(file, FERRY_SUM, bytes, before);
}

/* The last rank learns the total, and so that all have done with their earlier accesses. */
int shared_pointer_add_in_order(const open_file *file, size_t bytes, size_t *before)
{
    const communicator *const comm = file->comm;
    size_t so_far = 0;
    size_t first = 0;
    TRY(from_ferry(ferry_scan(comm->ferry, &bytes, &so_far, 1, FERRY_UINT64, FERRY_SUM)));
    if (comm->rank == comm->size - 1)
        TRY(shared_pointer_add(file, so_far, &first));
    TRY(from_ferry(ferry_bcast(comm->ferry, &first, 1, FERRY_UINT64, comm->size - 1)));
    *before = first + so_far - bytes;
    return MPI_SUCCESS;
}

int shared_pointer_set(const open_file *file, size_t position)
{
    if (file->comm->rank == 0)
        TRY(shared_pointer_apply(file, FERRY_REPLACE, position, &(size_t){0}));
    return from_ferry(ferry_barrier(file->comm->ferry));
}

static MPI_Offset in_etypes(const open_file *file, size_t position)
{
    return (MPI_Offset)(position / file->view.unit);
}

static int find_target(const open_file *file, size_t current, MPI_Offset offset, int whence,
                       size_t *target)
{
    TRY(file_check_seekable(file));
    TRY(REQUIRE(whence == MPI_SEEK_SET || whence == MPI_SEEK_CUR || whence == MPI_SEEK_END,
                MPI_ERR_ARG, "`whence` is %d: give MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END",
                whence));
    size_t from = whence == MPI_SEEK_CUR ? current : 0;
    if (whence == MPI_SEEK_END) {
        MPI_Offset size = 0;
        TRY(file_size(file, &size));
        from = view_end(&file->view, size);
    }
    TRY(REQUIRE(!__builtin_add_overflow(offset, in_etypes(file, from), &offset), MPI_ERR_ARG,
                "the offset lies beyond the largest of a file"));
    return view_position_of(&file->view, offset, target);
}

ENTRY(File_seek, MPI_File fh, MPI_Offset offset, int whence)
{
    open_file *file = NULL;
    size_t target = 0;
    NEED_FILE(fh, file_find(fh, &file));
    NEED_FILE(fh, find_target(file, file->pointer, offset, whence, &target));
    file->pointer = target;
    return MPI_SUCCESS;
}

ENTRY(File_seek_shared, MPI_File fh, MPI_Offset offset, int whence)
{
    open_file *file = NULL;
    size_t target = 0;
    NEED_FILE(fh, file_find(fh, &file));
    NEED_FILE(fh, file_agree_on(file->comm, MPI_SUCCESS, offset, "offset"));
    if (whence == MPI_SEEK_CUR)
        NEED_FILE(fh, shared_pointer_add(file, 0, &target));
    const int code = find_target(file, target, offset, whence, &target);
    NEED_FILE(fh, file_agree_on(file->comm, code, whence, "`whence`"));
    return END_FILE(fh, shared_pointer_set(file, target));
}

ENTRY(File_get_position, MPI_File fh, MPI_Offset *offset)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    NEED_FILE(fh, file_check_seekable(file));
    return END_FILE(fh, GIVE(offset, in_etypes(file, file->pointer)));
}

ENTRY(File_get_position_shared, MPI_File fh, MPI_Offset *offset)
{
    open_file *file = NULL;
    size_t position = 0;
    NEED_FILE(fh, file_find(fh, &file));
    NEED_FILE(fh, shared_pointer_add(file, 0, &position));
    return END_FILE(fh, GIVE(offset, in_etypes(file, position)));
}

ENTRY(File_get_byte_offset, MPI_File fh, MPI_Offset offset, MPI_Offset *disp)
{
    open_file *file = NULL;
    size_t position = 0;
    NEED_FILE(fh, file_find(fh, &file));
    NEED_FILE(fh, view_position_of(&file->view, offset, &position));
    NEED_FILE(fh, view_check(&file->view, position, 1));
    return END_FILE(fh, GIVE(disp, view_offset(&file->view, position)));
}
