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
    request_resources held;
} collective;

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
    return call->blocks ? MPI_SUCCESS : check_given((const void *)call->place, "request");
}

INLINE int collective_begin_rooted(collective *call, int root)
{
    TRY(collective_begin(call));
    return check_rank(call->comm, root, "root", MPI_ERR_ROOT);
}

/* Finds what is MPI_ERR_COUNT. */
int check_shares(ferry_shares32 shares, int ranks);

/* A unit of 0, as an empty type has, is 1 to Ferry. So the counts become 0 instead. */
INLINE int set_unit(ferry_shares32 *shares, size_t unit, int ranks)
{
    shares->unit = unit;
    if (unit > 0)
        return MPI_SUCCESS;
    TRY(check_shares(*shares, ranks));
    *shares = (ferry_shares32){.counts = process.zeros};
    return MPI_SUCCESS;
}

/* Calls ferry_NAME or ferry_iNAME. */
#define RUN(call, name, ...)                                                   \
    from_ferry((call)->blocks ? ferry_##name((call)->comm->ferry, __VA_ARGS__) \
                              : ferry_i##name((call)->comm->ferry, __VA_ARGS__, (call)->place))

/* Makes a collective that has arrays of counts. */
INLINE int collective_run32(collective *call, const ferry_call32 *described)
{
    const int class = RUN(call, collective32, described);
    if (class != MPI_ERR_BUFFER)
        return class;
    /* Ferry has one error for all wrong arguments. */
    TRY(check_shares(described->in_shares, call->comm->size));
    TRY(check_shares(described->out_shares, call->comm->size));
    return class;
}

INLINE int collective_end(collective *call, const char *name, int class)
{
    if (call->place && class == MPI_SUCCESS) {
        (void)request_adopt(*call->place, REQUEST_COLLECTIVE, call->handle, call->comm,
                            &call->held);
        return MPI_SUCCESS;
    }
    resources_release(&call->held, class == MPI_SUCCESS);
    if (call->place)
        *call->place = MPI_REQUEST_NULL;
    return finish(call->handle, name, class);
}

/* Where a share begins. A buffer of nothing may be NULL. */
INLINE void *share_at(const void *buffer, size_t offset)
{
    return buffer ? (char *)buffer + (ptrdiff_t)offset : NULL;
}

#endif
