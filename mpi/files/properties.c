/* Sets and tells what an open file has: its size, view, consistency, hints and error handler. */
#include "environment/errhandler.h"
#include "environment/info.h"
#include "files/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Views with shorter runs than this are worth gathering. */
enum { LONG_RUN_BYTES = 128 << 10 };

ENTRY(File_get_amode, MPI_File fh, int *amode)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    return END_FILE(fh, GIVE(amode, file->mode));
}

ENTRY(File_get_group, MPI_File fh, MPI_Group *group)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    return END_FILE(fh, group_create(communicator_local_group(file->comm), group));
}

ENTRY(File_set_info, MPI_File fh, MPI_Info info)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    return END_FILE(fh, info_check(info));
}

ENTRY(File_get_info, MPI_File fh, MPI_Info *info_used)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    return END_FILE(fh, info_create(info_used));
}

/* ---- The size ------------------------------------------------------------------------------- */

static int check_new_size(const open_file *file, MPI_Offset size)
{
    TRY(REQUIRE(size >= 0, MPI_ERR_ARG, "the size is %ld, below 0", size));
    TRY(file_check_writable(file));
    return file_check_seekable(file);
}

static int resize(MPI_File fh, MPI_Offset size, bool reserves)
{
    open_file *file = NULL;
    TRY(file_find(fh, &file));
    TRY(file_agree_on(file->comm, check_new_size(file, size), size, "size"));
    int cause = 0;
    if (file->comm->rank == 0 && !reserves)
        cause = ftruncate(file->descriptor, size) != 0 ? errno : 0;
    else if (file->comm->rank == 0 && size > 0)
        cause = posix_fallocate(file->descriptor, 0, size);
    return file_agree(file->comm, file_check_system(cause, "resize", file->path));
}

ENTRY(File_set_size, MPI_File fh, MPI_Offset size)
{
    return END_FILE(fh, resize(fh, size, false));
}

ENTRY(File_preallocate, MPI_File fh, MPI_Offset size)
{
    return END_FILE(fh, resize(fh, size, true));
}

ENTRY(File_get_size, MPI_File fh, MPI_Offset *size)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    NEED_FILE(fh, GIVEN(size));
    return END_FILE(fh, file_size(file, size));
}

/* ---- The view ------------------------------------------------------------------------------- */

static int find_current_offset(const open_file *file, MPI_Offset *offset)
{
    size_t position = 0;
    TRY(shared_pointer_add(file, 0, &position));
    TRY(view_check(&file->view, position, 1));
    *offset = view_offset(&file->view, position);
    return MPI_SUCCESS;
}

static int make_view(const open_file *file, MPI_Offset disp, MPI_Datatype etype,
                     MPI_Datatype filetype, const char *datarep, MPI_Info info, file_view *made)
{
    const representation *stored_as = NULL;
    if (file->mode & MPI_MODE_SEQUENTIAL) {
        TRY(from_ferry(ferry_barrier(file->comm->ferry)));
        if (disp == MPI_DISPLACEMENT_CURRENT)
            TRY(find_current_offset(file, &disp));
    }
    TRY(file_check_idle(file));
    TRY(info_check(info));
    TRY(representation_find(datarep, &stored_as));
    return view_create(disp, etype, filetype, stored_as, made);
}

ENTRY(File_set_view, MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
      const char *datarep, MPI_Info info)
{
    open_file *file = NULL;
    file_view view = {0};
    NEED_FILE(fh, file_find(fh, &file));
    const int code =
        file_agree(file->comm, make_view(file, disp, etype, filetype, datarep, info, &view));
    view_free(code == MPI_SUCCESS ? &file->view : &view);
    NEED_FILE(fh, code);
    file->view = view;
    file->pointer = 0;

    bool any[] = {view.mean_run < LONG_RUN_BYTES, !view.ascends};
    NEED_FILE(fh,
              from_ferry(ferry_allreduce(file->comm->ferry, any, any, 2, FERRY_BOOL, FERRY_LOR)));
    file->is_gathered = any[0] && !any[1] && file->comm->size > 1;
    return END_FILE(fh, shared_pointer_set(file, 0));
}

/* The program frees a derived type. */
static int give_type(const type_info *type, MPI_Datatype *given)
{
    TRY(GIVE(given, type->handle));
    if (datatype_is_permanent(type))
        return MPI_SUCCESS;
    TRY(datatype_construct(MPI_COMBINER_DUP, NULL, 0, &type->handle, 1, given));
    datatype_commit(handle_find(HANDLE_DATATYPE, *given));
    return MPI_SUCCESS;
}

ENTRY(File_get_view, MPI_File fh, MPI_Offset *disp, MPI_Datatype *etype, MPI_Datatype *filetype,
      char *datarep)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    NEED_FILE(fh, GIVE(disp, file->view.displacement));
    NEED_FILE(fh, give_text(representation_name(file->view.representation), datarep,
                            MPI_MAX_DATAREP_STRING, &(int){0}));
    NEED_FILE(fh, GIVEN(filetype));
    NEED_FILE(fh, give_type(file->view.etype, etype));
    return END_FILE(fh, give_type(file->view.filetype, filetype));
}

/* ---- Consistency ---------------------------------------------------------------------------- */

ENTRY(File_set_atomicity, MPI_File fh, int flag)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    NEED_FILE(fh, file_agree_on(file->comm, MPI_SUCCESS, flag != 0, "flag"));
    file->is_atomic = flag != 0;
    return MPI_SUCCESS;
}

ENTRY(File_get_atomicity, MPI_File fh, int *flag)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    return END_FILE(fh, GIVE(flag, file->is_atomic));
}

/* EINVAL is for a device that keeps nothing. */
ENTRY(File_sync, MPI_File fh)
{
    open_file *file = NULL;
    NEED_FILE(fh, file_find(fh, &file));
    int code = file_check_idle(file);
    if (code == MPI_SUCCESS && fsync(file->descriptor) != 0 && errno != EINVAL)
        code = file_check_system(errno, "sync", file->path);
    return END_FILE(fh, file_agree(file->comm, code));
}

/* ---- Error handlers and Fortran's handles --------------------------------------------------- */

static int find_holder(MPI_File fh, communicator **holder)
{
    open_file *file = NULL;
    if (fh != MPI_FILE_NULL)
        TRY(file_find(fh, &file));
    *holder = file ? file->comm : &file_null;
    return MPI_SUCCESS;
}

ENTRY(File_create_errhandler, MPI_File_errhandler_function *function, MPI_Errhandler *errhandler)
{
    return END(errhandler_create(
        HANDLE_FILE, (MPI_Comm_errhandler_function *)(void (*)(void))function, errhandler));
}

ENTRY(File_set_errhandler, MPI_File fh, MPI_Errhandler errhandler)
{
    communicator *holder = NULL;
    NEED_FILE(fh, find_holder(fh, &holder));
    return END_FILE(fh, errhandler_set(holder, HANDLE_FILE, errhandler));
}

ENTRY(File_get_errhandler, MPI_File fh, MPI_Errhandler *errhandler)
{
    communicator *holder = NULL;
    NEED_FILE(fh, find_holder(fh, &holder));
    return END_FILE(fh, errhandler_get(holder, errhandler));
}

ENTRY(File_call_errhandler, MPI_File fh, int errorcode)
{
    communicator *holder = NULL;
    NEED_FILE(fh, find_holder(fh, &holder));
    errhandler_call(holder, CALL, errorcode);
    return MPI_SUCCESS;
}

ENTRY_OF(MPI_Fint, File_c2f, MPI_File handle)
{
    return handle_of_file(handle);
}

ENTRY_OF(MPI_File, File_f2c, MPI_Fint handle)
{
    return handle_to_file(handle);
}
