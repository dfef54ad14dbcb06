/* Finds files, explains their errors, and has all ranks return the same one. */
#include "files/file.h"

#include "environment/errhandler.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

communicator file_null = {.handler = MPI_ERRORS_RETURN};

int file_find(MPI_File handle, open_file **found)
{
    TRY(process_check_running());
    *found = handle_find(HANDLE_FILE, handle_of_file(handle));
    return handle_check(*found, HANDLE_FILE, handle_of_file(handle), MPI_ERR_FILE);
}

void file_raise(MPI_File handle, const char *call, int code)
{
    const open_file *const file = handle_find(HANDLE_FILE, handle_of_file(handle));
    (void)errhandler_raise_on(file ? file->comm : &file_null, call, code);
}

static int class_of(int cause)
{
    switch (cause) {
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
        return MPI_ERR_BAD_FILE;
    case EBUSY:
    case ETXTBSY:
        return MPI_ERR_FILE_IN_USE;
    case EDQUOT:
        return MPI_ERR_QUOTA;
    case EEXIST:
        return MPI_ERR_FILE_EXISTS;
    case ENOENT:
        return MPI_ERR_NO_SUCH_FILE;
    case ENOMEM:
        return MPI_ERR_NO_MEM;
    case ENOSPC:
        return MPI_ERR_NO_SPACE;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    default:
        return MPI_ERR_IO;
    }
}

int file_check_system(int cause, const char *verb, const char *path)
{
    return REQUIRE(cause == 0, class_of(cause), "cannot %s %.300s: %s", verb, path,
                   strerror(cause));
}

int file_check_writable(const open_file *file)
{
    return REQUIRE(!(file->mode & MPI_MODE_RDONLY), MPI_ERR_READ_ONLY,
                   "the file was opened with MPI_MODE_RDONLY");
}

int file_check_seekable(const open_file *file)
{
    return REQUIRE(!(file->mode & MPI_MODE_SEQUENTIAL), MPI_ERR_UNSUPPORTED_OPERATION,
                   "the file was opened with MPI_MODE_SEQUENTIAL: use the shared or ordered calls");
}

int file_check_idle(const open_file *file)
{
    return REQUIRE(file->unfinished == 0, MPI_ERR_PENDING,
                   "a collective read or write is still running: wait for its request first");
}

/* Unlike fstat(), this knows the size of a block device. Nothing uses the descriptor's position. */
int file_size(const open_file *file, MPI_Offset *size)
{
    *size = lseek(file->descriptor, 0, SEEK_END);
    return file_check_system(*size < 0 ? errno : 0, "find the size of", file->path);
}

int file_agree_on(const communicator *comm, int code, MPI_Offset value, const char *noun)
{
    int64_t most[] = {code == MPI_SUCCESS ? 0 : comm->size - comm->rank, value, ~value};
    TRY(from_ferry(ferry_allreduce(comm->ferry, most, most, 3, FERRY_INT64, FERRY_MAX)));
    if (most[0] == 0)
        return REQUIRE(most[1] == ~most[2], MPI_ERR_NOT_SAME,
                       "all ranks must give the same %s, but they give %ld and %ld", noun, ~most[2],
                       most[1]);

    const int lowest = comm->size - (int)most[0];
    struct {
        int code;
        char sentence[MPI_MAX_ERROR_STRING];
    } first = {code, ""};
    (void)snprintf(first.sentence, sizeof first.sentence, "%s", error_sentence());
    TRY(from_ferry(ferry_bcast(comm->ferry, &first, sizeof first, FERRY_BYTE, lowest)));
    return comm->rank == lowest ? code : FAIL(first.code, "on rank %d: %s", lowest, first.sentence);
}

int file_agree(const communicator *comm, int code)
{
    return file_agree_on(comm, code, 0, "");
}
