/* The timelines of a folder, as `ferry trace` holds them. docs/tracing.md has their format. */
#ifndef TOOLS_TRACE_TIMELINE_H
#define TOOLS_TRACE_TIMELINE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Times are nanoseconds: of the rank's own clock as read, and since 1970 once aligned. */
typedef struct {
    const char *name, *comm; /* equal texts are at equal addresses */
    const char *op;          /* NULL unless it reduces */
    const char *status;      /* NULL for success */
    int64_t begin, end;      /* one that never ended lasts to the end of its world */
    int64_t wait;            /* from when the program waited for it, if it did */
    int64_t comm_id, sequence, bytes;
    int rank, peer, tag;
    bool ended, waited, on_device;
} call;

/* One rank of one world. */
typedef struct {
    const char *world, *host_name;
    int rank, size, pid, host;
    int64_t first, last; /* of its events */
    int64_t wall;        /* the time of day at `first` */
    int64_t meeting_begin, meeting_end;
    bool met, finalized;
    const char *failure; /* or NULL */
    int64_t failure_time;
    call *calls;
    size_t call_count, call_capacity;
} timeline;

typedef struct {
    timeline *timelines; /* by rank; some ranks may be missing */
    size_t count;
    call **collectives; /* each collective's calls are neighbors, in the order of their begins */
    size_t collective_count;
    int host_count;
    int64_t doubt; /* how far two hosts' times may be off, or -1 if nothing ties their clocks */
} world;

/* Those that return false have said why. */

/* `texts` is an object that keeps the strings. A file with no whole line yields size 0. */
bool timeline_read(const char *path, json_t *texts, timeline *self);

/* Puts all times on one clock, and lists the collectives. */
bool world_align(world *self);
/* How many entries of `collectives`, from `first` on, are one collective. */
size_t world_collective_size(const world *self, size_t first);

bool summary_print(const world *self);
bool perfetto_write(FILE *to, const world *worlds, size_t count);

/* Reads a folder, prints its summary and writes `output`. Returns the exit status. */
int merge_folder(const char *folder, const char *output);

static inline bool is_collective(const call *made)
{
    return made->sequence > 0;
}

#endif
