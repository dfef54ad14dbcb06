/* A rank's GPU while it runs a case of the conformance suite. */
#ifndef CUDASYM_TESTS_RIG_H
#define CUDASYM_TESTS_RIG_H

#include "call.h"
#include "gpu.h"

enum { PIECES_MAX = 4096 };

typedef struct {
    ferry_comm *world, *comm;
    CUstream stream; /* the communicator's */
    CUstream side;   /* for uploads and downloads, which must not wait behind a kernel */

    /* Buffers are cut from one allocation, since allocating may wait for a peer's kernel. */
    char *arena;
    size_t arena_bytes;
    ferry_window *window;
    struct {
        size_t start, end;
    } pieces[PIECES_MAX]; /* in order */
    size_t piece_count;
} rig;

static inline rig *rig_of(const trial *t)
{
    return t->memory_context;
}

static inline CUstream stream_of(const trial *t)
{
    return rig_of(t)->stream;
}

/* A float32 buffer in which every element is `value`. */
buffer *floats_create(trial *t, size_t count, float value);
void floats_model(buffer *b, float value);

/* Captures the communicator's stream. The end is collective, and returns a graph that is ready. */
void capture_begin(trial *t);
CUgraphExec capture_end(trial *t);

#endif
