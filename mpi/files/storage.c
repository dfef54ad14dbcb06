/* Reads and writes through a view, on one rank. */
#include "files/storage.h"

#include "base/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 1 << 20, /* of data that is not contiguous in memory */
    DENSE_BYTES =
        128 << 10, /* which are read or mapped at once, for the sake of the short runs in them */
    NEAR_BYTES = 16 << 10 /* runs that are longer or further apart go one by one */
};

int storage_move(const open_file *file, direction way, void *buffer, size_t bytes,
                 MPI_Offset offset, size_t *done)
{
    for (size_t at = 0; at < bytes;) {
        char *const rest = (char *)buffer + at;
        const ssize_t moved = way == PACK
                                  ? pwrite(file->descriptor, rest, bytes - at, offset + (off_t)at)
                                  : pread(file->descriptor, rest, bytes - at, offset + (off_t)at);
        if (moved == 0)
            return way == PACK ? EIO : 0;
        if (moved < 0 && errno != EINTR)
            return errno;
        at += moved > 0 ? (size_t)moved : 0;
        *done += moved > 0 ? (size_t)moved : 0;
    }
    return 0;
}

/* Packed data on its way. It stops at an error, or at the file's end. */
typedef struct {
    const open_file *file;
    direction way;
    char *packed;
    size_t position, bytes, done;
    bool has_ended;
} progress;

static int move_runs(progress *p, shape runs)
{
    for (size_t i = 0; i < runs.count && !p->has_ended; i++) {
        const size_t wanted = p->done + runs.bytes;
        TRY(storage_move(p->file, p->way, p->packed + p->done, runs.bytes,
                         runs.offset + (ptrdiff_t)i * runs.stride, &p->done));
        p->has_ended = p->done < wanted;
    }
    return 0;
}

/* Data sieving: one read brings the runs up to the position `to`, and all between them. */
static int sieve(progress *p, MPI_Offset first, size_t wanted, size_t to)
{
    const file_view *const view = &p->file->view;
    const size_t from = p->position + p->done;
    void *const image = staging_take(DENSE_BYTES);
    size_t got = 0;
    const int cause = image ? storage_move(p->file, UNPACK, image, wanted, first, &got) : ENOMEM;
    p->has_ended = got < wanted;
    if (p->has_ended)
        to = view_search(view, first + (MPI_Offset)got, from, to);
    view_copy(PACK, view, image, first, from, to - from, p->packed + p->done);
    p->done += to - from;
    staging_give_back(image);
    return cause;
}

static int write_dense(progress *p, MPI_Offset first, size_t reach, size_t to)
{
    const file_view *const view = &p->file->view;
    const size_t from = p->position + p->done;
    const size_t end = to - p->position;
    char *const mapped = (to - from) / view->mean_run >= mapping_least_runs(p->file, reach)
                             ? mapping_begin(p->file, first, reach, p->packed[end - 1])
                             : NULL;
    if (mapped) {
        view_copy(UNPACK, view, mapped, first, from, to - from, p->packed + p->done);
        mapping_end(mapped, reach);
        p->done = end;
    }
    while (p->done < end)
        TRY(move_runs(p, view_runs(view, p->position + p->done, end - p->done)));
    return 0;
}

/* The runs in the file's next DENSE_BYTES, which begin at `first`. */
static int move_dense(progress *p, MPI_Offset first)
{
    const file_view *const view = &p->file->view;
    const size_t from = p->position + p->done;
    const size_t to =
        view_search(view, first + DENSE_BYTES, from, from + least(p->bytes - p->done, DENSE_BYTES));
    const size_t reach = (size_t)(view_offset(view, to - 1) + 1 - first);
    return p->way == PACK ? write_dense(p, first, reach, to) : sieve(p, first, reach, to);
}

static int move_packed(progress *p)
{
    const file_view *const view = &p->file->view;
    while (p->done < p->bytes && !p->has_ended) {
        const shape runs = view_runs(view, p->position + p->done, p->bytes - p->done);
        const bool is_dense = view->ascends && runs.bytes < least(NEAR_BYTES, p->bytes - p->done) &&
                              (runs.count == 1 || runs.stride < NEAR_BYTES);
        TRY(is_dense ? move_dense(p, runs.offset) : move_runs(p, runs));
    }
    return 0;
}

static int move_span(const open_file *file, direction way, const span *data, size_t position,
                     size_t *done)
{
    const size_t most = data->type ? least(data->bytes, PIECE_BYTES) : data->bytes;
    char *const packed = data->type ? staging_take(most) : (char *)data->address;
    int cause = packed ? 0 : ENOMEM;
    for (bool has_ended = false; cause == 0 && !has_ended && *done < data->bytes;) {
        progress p = {file, way, packed, position + *done,
                      .bytes = least(most, data->bytes - *done)};
        if (data->type && way == PACK)
            span_copy(way, data, *done, p.bytes, packed);
        cause = move_packed(&p);
        if (data->type && way == UNPACK)
            span_copy(way, data, *done, p.done, packed);
        *done += p.done;
        has_ended = p.has_ended;
    }
    if (data->type)
        staging_give_back(packed);
    return cause;
}

/* These locks belong to the descriptor, so they leave the program's own alone. */
static int set_lock(const open_file *file, struct flock range, short type)
{
    range.l_type = type;
    while (fcntl(file->descriptor, F_OFD_SETLKW, &range) != 0)
        if (errno != EINTR)
            return file_check_system(errno, "lock, for atomic mode,", file->path);
    return MPI_SUCCESS;
}

int storage_transfer(open_file *file, direction way, const span *data, size_t position,
                     size_t *done)
{
    *done = 0;
    if (data->bytes == 0)
        return MPI_SUCCESS;
    if (!file->is_atomic)
        return file_check_system(move_span(file, way, data, position, done), storage_verb(way),
                                 file->path);

    struct flock range = {.l_whence = SEEK_SET}; /* all of the file */
    if (file->view.ascends) {
        range.l_start = view_offset(&file->view, position);
        range.l_len = view_offset(&file->view, position + data->bytes - 1) + 1 - range.l_start;
    }
    (void)pthread_mutex_lock(&file->atomic_turn);
    int code = set_lock(file, range, way == PACK ? F_WRLCK : F_RDLCK);
    if (code == MPI_SUCCESS) {
        const int cause = move_span(file, way, data, position, done);
        code = set_lock(file, range, F_UNLCK);
        if (cause != 0)
            code = file_check_system(cause, storage_verb(way), file->path);
    }
    (void)pthread_mutex_unlock(&file->atomic_turn);
    return code;
}
