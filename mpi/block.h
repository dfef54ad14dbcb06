/* One rank's share of a collective that moves data. */
#ifndef COMPAT_BLOCK_H
#define COMPAT_BLOCK_H

#include "datatype.h"

typedef struct {
    const void *buffer;
    int count;
    MPI_Datatype type;
} block;

INLINE int block_measure(block given, size_t *bytes)
{
    return buffer_measure(given.buffer, given.count, given.type, bytes);
}

INLINE int check_own_share(size_t sent, size_t received)
{
    if (sent == received)
        return MPI_SUCCESS;
    return FAIL(sent > received ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
                "this rank's share is sent as %zu bytes but received as %zu; each count is that of "
                "one rank's share",
                sent, received);
}

/* Sets *own to this rank's share, which the buffer of everyone's says has `bytes` bytes: it is
 * `given`, or `in_place` if the program passed MPI_IN_PLACE. */
INLINE int block_match(block given, bool is_sent, void *in_place, size_t bytes, void **own)
{
    *own = given.buffer == MPI_IN_PLACE ? in_place : (void *)given.buffer;
    if (given.buffer == MPI_IN_PLACE)
        return MPI_SUCCESS;
    size_t its_bytes = 0;
    TRY(block_measure(given, &its_bytes));
    return is_sent ? check_own_share(its_bytes, bytes) : check_own_share(bytes, its_bytes);
}

#endif
