/* Communicators, and their error handlers. */
#ifndef COMPAT_COMMUNICATOR_H
#define COMPAT_COMMUNICATOR_H

#include "handle.h"
#include "process.h"

typedef struct {
    ferry_comm *ferry;
    int rank, size;
    _Atomic MPI_Errhandler handler;
} communicator;

/* MPI_COMM_WORLD and MPI_COMM_SELF. */
extern communicator communicators_predefined[2];

/* Collective. */
int communicators_open(ferry_comm *world);
void communicators_close(void);

/* NULL if it is none. */
INLINE communicator *communicator_of(MPI_Comm handle)
{
    if (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF)
        return &communicators_predefined[handle - MPI_COMM_WORLD];
    return handle_find(HANDLE_COMM, handle);
}

INLINE int communicator_find(MPI_Comm handle, communicator **found)
{
    TRY(process_check_running());
    *found = communicator_of(handle);
    if (*found)
        return MPI_SUCCESS;
    return handle == MPI_COMM_NULL
               ? FAIL(MPI_ERR_COMM, "the communicator is MPI_COMM_NULL")
               : FAIL(MPI_ERR_COMM, "%#x is not a communicator, or was freed", (unsigned)handle);
}

/* `class` is MPI_ERR_RANK or MPI_ERR_ROOT. */
INLINE int check_rank(const communicator *comm, int rank, const char *role, int class)
{
    if (rank < 0 || rank >= comm->size)
        return FAIL(class, "the %s is %d, but ranks run from 0 to %d", role, rank, comm->size - 1);
    return MPI_SUCCESS;
}

/* The end of an entry point: an error goes to the handler of `comm`, or else of the world. */
INLINE int finish(MPI_Comm comm, const char *call, int class)
{
    if (class == MPI_SUCCESS)
        return MPI_SUCCESS;
    const communicator *const own = communicator_of(comm);
    (void)error_raise((own ? own : communicator_of(MPI_COMM_WORLD))->handler, call, class);
    return class;
}

#endif
