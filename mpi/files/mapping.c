/* Maps a part of a file, so that many short runs with gaps between them cost no system call each.
 */
#include "files/storage.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* since Linux 5.14 */
#endif

/* A mapping costs as much as a few writes, and each of its pages as one more. */
enum { WRITES_PER_MAPPING = 16, BYTES_PER_WRITE = 4096 };

size_t mapping_least_runs(const open_file *file, size_t bytes)
{
    return file->may_map ? WRITES_PER_MAPPING + bytes / BYTES_PER_WRITE : SIZE_MAX;
}

/* A store beyond the file's end, or to a page that the disk has no room for, would raise SIGBUS. So
 * the last byte is written first, and all pages are claimed by a call that can fail. */
char *mapping_begin(const open_file *file, MPI_Offset offset, size_t bytes, char last)
{
    if (pwrite(file->descriptor, &last, 1, offset + (MPI_Offset)bytes - 1) != 1)
        return NULL;
    const size_t before = (size_t)offset % (size_t)getpagesize();
    char *const pages = mmap(NULL, before + bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                             file->descriptor, offset - (MPI_Offset)before);
    if (pages == MAP_FAILED)
        return NULL;
    if (madvise(pages, before + bytes, MADV_POPULATE_WRITE) == 0)
        return pages + before;
    (void)munmap(pages, before + bytes);
    return NULL;
}

void mapping_end(char *mapped, size_t bytes)
{
    const size_t before = (uintptr_t)mapped % (size_t)getpagesize();
    (void)munmap(mapped - before, before + bytes);
}
