/* Opens, closes and deletes files. */
#include "environment/errhandler.h"
#include "environment/info.h"
#include "files/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* MPICH takes a prefix such as "lustre:" for the kind of file system, and not for the name. */
static int find_path(const char *filename, const char **path)
{
    static const char *const prefixes[] = {"ufs:", "nfs:", "xfs:", "gpfs:", "lustre:", "panfs:"};
    TRY(REQUIRE(filename, MPI_ERR_BAD_FILE, "`filename` is NULL"));
    *path = filename;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(filename, prefixes[i], strlen(prefixes[i])) == 0)
            *path += strlen(prefixes[i]);
    return MPI_SUCCESS;
}

static int check_mode(int mode)
{
    const int access = mode & (MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR);
    TRY(REQUIRE(mode >= 0 && mode < 2 * MPI_MODE_SEQUENTIAL, MPI_ERR_AMODE,
                "the mode %#x has bits that are no MPI_MODE_ constant's", (unsigned)mode));
    TRY(REQUIRE(__builtin_popcount((unsigned)access) == 1, MPI_ERR_AMODE,
                "give just one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"));
    TRY(REQUIRE(access != MPI_MODE_RDONLY || !(mode & (MPI_MODE_CREATE | MPI_MODE_EXCL)),
                MPI_ERR_AMODE, "MPI_MODE_RDONLY goes with neither MPI_MODE_CREATE nor _EXCL"));
    return REQUIRE(access != MPI_MODE_RDWR || !(mode & MPI_MODE_SEQUENTIAL), MPI_ERR_AMODE,
                   "MPI_MODE_SEQUENTIAL does not go with MPI_MODE_RDWR");
}

/* A file that is to be deleted has its whole path, since the program may change its folder. */
static int allocate(const char *filename, int mode, MPI_Info info, open_file **made)
{
    const char *path = NULL;
    char folder[PATH_MAX] = "";
    TRY(find_path(filename, &path));
    TRY(check_mode(mode));
    TRY(info_check(info));
    if (mode & MPI_MODE_DELETE_ON_CLOSE && *path != '/')
        TRY(REQUIRE(getcwd(folder, sizeof folder), MPI_ERR_BAD_FILE,
                    "cannot find the folder of %.300s: %s", path, strerror(errno)));
    const size_t room = strlen(folder) + strlen(path) + 2;
    open_file *const file = *made = malloc(sizeof *file + room);
    TRY(check_memory(file));
    *file = (open_file){.descriptor = -1, .mode = mode, .atomic_turn = PTHREAD_MUTEX_INITIALIZER};
    (void)snprintf(file->path, room, *folder ? "%s/%s" : "%s%s", folder, path);
    return view_create(0, MPI_BYTE, MPI_BYTE, &representation_native, &file->view);
}

/* Collective, once the file has a window. */
static void destroy(open_file *file)
{
    if (!file)
        return;
    if (file->descriptor >= 0)
        (void)close(file->descriptor);
    (void)ferry_window_free(file->shared_pointer);
    if (file->comm) {
        requests_lock();
        communicator_drop(file->comm);
        requests_unlock();
    }
    view_free(&file->view);
    free(file);
}

/* NFS's clients keep stale data, and write back whole pages over what other hosts have put there.
 * O_DIRECT avoids their caches, and needs no alignment there. A mapping is for local file systems
 * that overwrite in place, where a page that has room keeps it. */
static int suit_file_system(open_file *file)
{
    struct statfs about;
    if (fstatfs(file->descriptor, &about) != 0)
        return errno;
    file->may_map = about.f_type == EXT4_SUPER_MAGIC || about.f_type == XFS_SUPER_MAGIC ||
                    about.f_type == TMPFS_MAGIC || about.f_type == OVERLAYFS_SUPER_MAGIC;
    if (about.f_type == NFS_SUPER_MAGIC && fcntl(file->descriptor, F_SETFL, O_DIRECT) != 0)
        return errno;
    return 0;
}

/* A mapping needs the right to read, so a file for writing gets that too if it can. */
static int open_descriptor(open_file *file, bool is_first)
{
    const int mode = file->mode;
    int flags = O_CLOEXEC;
    if (is_first && mode & MPI_MODE_CREATE)
        flags |= mode & MPI_MODE_EXCL ? O_CREAT | O_EXCL : O_CREAT;
    file->descriptor = open(file->path, flags | (mode & MPI_MODE_RDONLY ? O_RDONLY : O_RDWR), 0666);
    if (file->descriptor < 0 && mode & MPI_MODE_WRONLY)
        file->descriptor = open(file->path, flags | O_WRONLY, 0666);
    struct stat about;
    if (file->descriptor < 0 || fstat(file->descriptor, &about) != 0)
        return file_check_system(errno, "open", file->path);
    file->pointer = mode & MPI_MODE_APPEND ? (size_t)about.st_size : 0;
    const int cause = S_ISDIR(about.st_mode)   ? EISDIR
                      : S_ISREG(about.st_mode) ? suit_file_system(file)
                                               : 0;
    return file_check_system(cause, "open", file->path);
}

/* Rank 0 opens it first, and so alone creates it. */
static int open_together(const communicator *parent, open_file *file, MPI_File *fh)
{
    const bool is_first = parent->rank == 0;
    TRY(file_agree(parent, is_first ? open_descriptor(file, true) : MPI_SUCCESS));
    TRY(file_agree(parent, is_first ? MPI_SUCCESS : open_descriptor(file, false)));
    communicator *comm = NULL;
    TRY(communicator_clone(parent, &comm));
    file->comm = comm;
    TRY(from_ferry(ferry_window_create(comm->ferry, sizeof(size_t), &file->shared_pointer)));
    if (file->mode & MPI_MODE_APPEND)
        TRY(shared_pointer_set(file, file->pointer));
    TRY(errhandler_set(comm, HANDLE_FILE, file_null.handler));
    TRY(handle_create_for(HANDLE_FILE, file, &comm->handle));
    *fh = handle_to_file(comm->handle);
    return MPI_SUCCESS;
}

ENTRY(File_open, MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
    communicator *parent = NULL;
    open_file *file = NULL;
    int code = GIVE(fh, MPI_FILE_NULL);
    NEED_FILE(MPI_FILE_NULL, intracommunicator_find(comm, &parent));
    if (code == MPI_SUCCESS)
        code = allocate(filename, amode, info, &file);
    const int agreed = file_agree_on(parent, code, amode, "mode");
    code = code == MPI_SUCCESS && agreed == MPI_SUCCESS ? open_together(parent, file, fh) : agreed;
    if (code != MPI_SUCCESS)
        destroy(file);
    return END_FILE(MPI_FILE_NULL, code);
}

static int delete_path(const char *path)
{
    return file_check_system(unlink(path) != 0 ? errno : 0, "delete", path);
}

/* A network's file system may tell only now that a write has failed. */
static int close_together(open_file *file)
{
    const int cause = close(file->descriptor) != 0 ? errno : 0;
    file->descriptor = -1;
    int code = file_agree(file->comm, file_check_system(cause, "close", file->path));
    if (file->mode & MPI_MODE_DELETE_ON_CLOSE) {
        const int deleted = file->comm->rank == 0 ? delete_path(file->path) : MPI_SUCCESS;
        code = file_agree(file->comm, deleted != MPI_SUCCESS ? deleted : code);
    }
    return code;
}

ENTRY(File_close, MPI_File *fh)
{
    open_file *file = NULL;
    NEED_FILE(MPI_FILE_NULL, GIVEN(fh));
    NEED_FILE(*fh, file_find(*fh, &file));
    const int idle = file_agree(file->comm, file_check_idle(file));
    if (idle == MPI_ERR_PENDING || file->unfinished > 0)
        return END_FILE(*fh, idle);
    const int code = END_FILE(*fh, close_together(file));
    destroy(handle_free(file->comm->handle));
    *fh = MPI_FILE_NULL;
    return code;
}

ENTRY(File_delete, const char *filename, MPI_Info info)
{
    const char *path = NULL;
    NEED_FILE(MPI_FILE_NULL, find_path(filename, &path));
    NEED_FILE(MPI_FILE_NULL, info_check(info));
    return END_FILE(MPI_FILE_NULL, delete_path(path));
}
