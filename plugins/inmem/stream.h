/* Copies past the cache: to a buffer too large to stay there, or one that another core reads. */
#ifndef INMEM_STREAM_H
#define INMEM_STREAM_H

#include "common.h"

#ifdef __SSE2__
enum { CAN_STREAM = true };
#else
enum { CAN_STREAM = false }; /* stream_bytes() is a plain copy */
#endif

/* The least that is worth a flag of its own. */
#define STREAMED_PIECE (16 * KIB)

/* As copy_bytes(), but without first fetching the lines that it overwrites. */
void stream_bytes(void *to, const void *from, size_t bytes);

static inline void copy_or_stream(bool streamed, void *to, const void *from, size_t bytes)
{
    if (streamed)
        stream_bytes(to, from, bytes);
    else
        copy_bytes(to, from, bytes);
}

#endif
