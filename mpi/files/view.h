/* Views. A view shows the bytes of a filetype that is repeated from a displacement on. A position
 * counts those bytes, and an offset counts all of the file's. */
#ifndef MPI_FILES_VIEW_H
#define MPI_FILES_VIEW_H

#include "files/representation.h"

typedef struct {
    MPI_Offset displacement;
    type_info *etype, *filetype;
    const representation *representation;
    type_info *tile; /* the filetype, as the file has it */
    size_t unit;     /* the etype's bytes in the file */
    bool ascends;    /* as the standard asks of it, each byte lies above the one before */
    size_t mean_run; /* if so; SIZE_MAX if it has no gaps */
} file_view;

int view_create(MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                const representation *stored_as, file_view *made);
void view_free(const file_view *view);

/* Checks that so many bytes from that position have offsets. The calls below rely on it. */
int view_check(const file_view *view, size_t position, size_t bytes);
/* The position of so many etypes. */
int view_position_of(const file_view *view, MPI_Offset etypes, size_t *position);

/* The first evenly spaced runs of the file that hold `bytes` bytes, at least 1, from there on. */
shape view_runs(const file_view *view, size_t position, size_t bytes);
MPI_Offset view_offset(const file_view *view, size_t position);
/* The first position from `low` on whose offset is not below `offset`, or else `high`. */
size_t view_search(const file_view *view, MPI_Offset offset, size_t low, size_t high);
/* The position of the first etype that begins at that size of the file, or beyond. */
size_t view_end(const file_view *view, MPI_Offset size);

/* As span_copy(), where `image` holds the file's bytes from `offset` on. */
void view_copy(direction way, const file_view *view, void *image, MPI_Offset offset,
               size_t position, size_t bytes, void *packed);

#endif
