/* The frame in which one function serves a collective's blocking and non-blocking forms: it calls
 * collective_begin(), checks its arguments and ends with RUN(); the entry point then calls
 * collective_end(). */
#ifndef COMPAT_COLLECTIVE_H
#define COMPAT_COLLECTIVE_H

#include "request.h"

typedef struct {
    MPI_Comm handle;
    bool blocks;
    MPI_Request *place; /* for the request, if it does not block */
    communicator *comm;
    MPI_Request request;
    holdings held;
} collective;

/* Room on the stack for the counts and offsets of a blocking call on up to 64 ranks. */
typedef struct {
    _Alignas(32) size_t entries[256]; /* so that no vector of them spans two cache lines */
} share_room;

INLINE collective blocking(MPI_Comm comm)
{
    return (collective){.handle = comm, .blocks = true};
}

INLINE collective starting(MPI_Comm comm, MPI_Request *request)
{
    return (collective){.handle = comm, .place = request};
}

INLINE int collective_begin(collective *call)
{
    TRY(communicator_find(call->handle, &call->comm));
    if (call->blocks)
        return MPI_SUCCESS;
    TRY(check_given((const void *)call->place, "request"));
    return request_create(REQUEST_COLLECTIVE, call->handle, call->comm, &call->request);
}

INLINE int collective_begin_rooted(collective *call, int root)
{
    TRY(collective_begin(call));
    return check_rank(call->comm, root, "root", MPI_ERR_ROOT);
}

/* Finds `arrays` arrays with an entry a rank, which last as long as the collective. */
INLINE int collective_find_room(collective *call, size_t arrays, share_room *room, size_t **found)
{
    const size_t bytes = arrays * (size_t)call->comm->size * sizeof(size_t);
    *found = room->entries;
    if (!call->blocks || bytes > sizeof *room)
        *found = call->held.shares = malloc(bytes);
    return check_memory(*found);
}

/* Calls ferry_NAME or ferry_iNAME. */
#define RUN(call, name, ...)                                        \
    from_ferry((call)->blocks                                       \
                   ? ferry_##name((call)->comm->ferry, __VA_ARGS__) \
                   : ferry_i##name((call)->comm->ferry, __VA_ARGS__, &(call)->request->running))

INLINE int collective_end(collective *call, const char *name, int class)
{
    if (call->request && class == MPI_SUCCESS) {
        call->request->held = call->held;
    } else {
        holdings_release(&call->held, class == MPI_SUCCESS);
        if (call->request)
            request_destroy(&call->request);
    }
    if (call->place)
        *call->place = call->request;
    return finish(call->handle, name, class);
}

/* Where a share begins. A buffer of nothing may be NULL. */
INLINE void *share_at(const void *buffer, size_t offset)
{
    return buffer ? (char *)buffer + offset : NULL;
}

#endif
