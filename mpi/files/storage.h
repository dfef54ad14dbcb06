/* Moves data between memory and a file. PACK is a write, and UNPACK a read. A write stores its own
 * bytes alone: it never reads a block to write it back, since another writer may be at work. */
#ifndef MPI_FILES_STORAGE_H
#define MPI_FILES_STORAGE_H

#include "files/file.h"

static inline const char *storage_verb(direction way)
{
    return way == PACK ? "write" : "read";
}

static inline size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* One run. It returns an errno or 0, and adds the bytes that it has moved to *done. Without an
 * error they are fewer only where a read meets the file's end. */
int storage_move(const open_file *file, direction way, void *buffer, size_t bytes,
                 MPI_Offset offset, size_t *done);

/* Through the view, without the other ranks. It sets *done. */
int storage_transfer(open_file *file, direction way, const span *data, size_t position,
                     size_t *done);

/* ---- Writing through a mapping, in mapping.c ------------------------------------------------ */

/* From how many runs on it pays to map so many bytes. */
size_t mapping_least_runs(const open_file *file, size_t bytes);
/* The file's bytes from `offset` on. The caller is to store the last of them as `last`. If it gives
 * NULL, the caller writes run by run, and so meets any error. */
char *mapping_begin(const open_file *file, MPI_Offset offset, size_t bytes, char last);
void mapping_end(char *mapped, size_t bytes);

#endif
