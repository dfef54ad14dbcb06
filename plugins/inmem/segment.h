/* Anonymous memory that the ranks of a view share. It has no name, takes no room in /dev/shm, and
 * goes with its last user. */
#ifndef INMEM_SEGMENT_H
#define INMEM_SEGMENT_H

#include "common.h"

/* One process's mapping, which all its ranks use. */
typedef struct segment {
    char *base;
    size_t bytes;
    int descriptor;   /* -1 unless it was to be kept */
    uint64_t process; /* random, and so tells this mapping from those of other processes */

    uint64_t secret; /* the same in all of them */
    unsigned users;
    struct segment *next;
} segment;

/* Collective, inside a slot that may call the core's allgather. The memory is zeroed. */
ferry_status segment_share(ferry_view *view, size_t bytes, bool keep_descriptor, segment **shared);
/* Local. NULL is ignored. */
void segment_release(segment *shared);

#endif
