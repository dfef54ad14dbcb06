/* MPI's files, over POSIX. Each rank has a descriptor of its own. */
#ifndef MPI_FILES_FILE_H
#define MPI_FILES_FILE_H

#include "communicators/communicator.h"
#include "files/view.h"

typedef struct {
    communicator *comm; /* its own, which has the file's handle and error handler */
    int descriptor, mode;
    bool may_map; /* stores to a mapping of it are as good as writes */
    file_view view;
    bool is_gathered; /* on all ranks: the views are such that collective calls have two phases */
    bool is_atomic;
    pthread_mutex_t atomic_turn; /* the file's own locks do not keep a rank's threads apart */

    /* Both pointers are positions in the view. The shared one lies on rank 0. */
    _Atomic size_t pointer;
    ferry_window *shared_pointer;

    atomic_int unfinished; /* the accesses in two phases that the program has yet to wait for */
    int split_kind;        /* of the split collective that has begun, or 0 */
    size_t split_bytes;
    char path[];
} open_file;

/* ---- What all calls share, in file.c -------------------------------------------------------- */

/* Has the error handler of MPI_FILE_NULL. */
extern communicator file_null;

int file_find(MPI_File handle, open_file **found);

__attribute__((cold)) void file_raise(MPI_File handle, const char *call, int code);

INLINE int file_finish(MPI_File handle, const char *call, int code)
{
    if (code != MPI_SUCCESS)
        file_raise(handle, call, code);
    return code;
}

/* As END and NEED, with the handler of that file, or else of MPI_FILE_NULL. */
#define END_FILE(handle, attempt) file_finish(handle, CALL, attempt)
#define NEED_FILE(handle, attempt) TRY(END_FILE(handle, attempt))

/* Turns an errno, or 0, into a code and "cannot `verb` `path`: cause". */
int file_check_system(int cause, const char *verb, const char *path);
int file_check_writable(const open_file *file);
int file_check_seekable(const open_file *file);
int file_check_idle(const open_file *file);
int file_size(const open_file *file, MPI_Offset *size);

/* Collective, and a barrier: if any rank's `code` is an error, all return the same one. */
int file_agree(const communicator *comm, int code);
/* The same, and all ranks must have the same `value`, which `noun` names. */
int file_agree_on(const communicator *comm, int code, MPI_Offset value, const char *noun);

/* ---- Pointers, in pointers.c ---------------------------------------------------------------- */

/* Moves the shared pointer on, and gives where it was. */
int shared_pointer_add(const open_file *file, size_t bytes, size_t *before);
/* Collective: the same for all ranks, in their order. */
int shared_pointer_add_in_order(const open_file *file, size_t bytes, size_t *before);
/* Collective, once all ranks have done with the old value. Rank 0's `position` counts. */
int shared_pointer_set(const open_file *file, size_t position);

#endif
