/* A file that is appended to through a mapping. */
#include "base/journal.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CHUNK_BYTES = 256 << 10 };

ferry_status journal_create(journal *self, const char *path)
{
    *self = (journal){.descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    return self->descriptor < 0 ? error_system(FERRY_ERR_CONFIG, "cannot create %s", path)
                                : FERRY_OK;
}

/* Past the limit on a file's size, or on a full disk, the kernel would answer with a signal. */
static ferry_status map_chunk(journal *self)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)self->length + CHUNK_BYTES > limit.rlim_cur)
        return error_set(FERRY_ERR_RESOURCE, "the file cannot grow: raise `ulimit -f`");
    do
        errno = posix_fallocate(self->descriptor, self->length, CHUNK_BYTES);
    while (errno == EINTR);
    if (errno != 0)
        return error_system(FERRY_ERR_RESOURCE, "the file cannot grow");
    void *const chunk =
        mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, self->descriptor, self->length);
    if (chunk == MAP_FAILED)
        return error_system(FERRY_ERR_CONFIG, "the file cannot be mapped");
    self->chunk = chunk;
    return FERRY_OK;
}

static void unmap_chunk(journal *self)
{
    if (self->chunk)
        (void)munmap(self->chunk, CHUNK_BYTES);
    self->chunk = NULL;
}

ferry_status journal_append(journal *self, const char *bytes, size_t length)
{
    while (length > 0) {
        const ferry_status mapped = self->chunk ? FERRY_OK : map_chunk(self);
        if (!self->chunk)
            return mapped;
        const size_t at = (size_t)self->length % CHUNK_BYTES;
        const size_t part = length < CHUNK_BYTES - at ? length : CHUNK_BYTES - at;
        memcpy(self->chunk + at, bytes, part);
        self->length += (off_t)part;
        bytes += part;
        length -= part;
        if (at + part == CHUNK_BYTES)
            unmap_chunk(self);
    }
    return FERRY_OK;
}

void journal_close(journal *self)
{
    unmap_chunk(self);
    while (ftruncate(self->descriptor, self->length) != 0 && errno == EINTR) {
    }
    (void)close(self->descriptor);
}
