/* Anonymous memory that the ranks of a view share. It has no name, takes no room in /dev/shm, and
 * goes with its last user. */
#ifndef INMEM_SEGMENT_H
#define INMEM_SEGMENT_H

#include "common.h"

/* What a rank cannot do, when mmap() fails. */
#define SEGMENT_MAPPING "map shared memory (see `ulimit -v` and vm.max_map_count)"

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
/* The same, and gives a descriptor of the memory's file for the caller to close, or -1. */
ferry_status segment_share_open(ferry_view *view, size_t bytes, bool keep_descriptor,
                                segment **shared, int *descriptor);
/* Local. NULL is ignored. */
void segment_release(segment *shared);

#endif
