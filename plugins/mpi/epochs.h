/* The MPI windows of this process, each in one passive epoch that lasts for its whole life.
 *
 * MPI frees a window only with all its ranks, and some libraries crash in MPI_Finalize if one is
 * left. So those that a world leaves behind are remembered, until all ranks are known to be there.
 */
#ifndef MPI_EPOCHS_H
#define MPI_EPOCHS_H

#include "instance.h"

typedef struct epoch {
    MPI_Win window; /* MPI_WIN_NULL until it is open */
    const mpi_link *link;
    struct epoch *next;
} epoch;

/* Local, so that a lack of memory shows before any rank is inside MPI. NULL if there is none. */
epoch *epoch_create(const mpi_link *link);
/* Collective, and blocks: allocates the window and zeroes it. Returns MPI's code. */
int epoch_open(epoch *self, MPI_Comm comm, size_t bytes, void **memory);
/* Frees it. If it is open, that is collective, and blocks. */
void epoch_close(epoch *self);

/* Whether the link has any, and closing them, oldest first. NULL stands for all links. */
bool epochs_remain(const mpi_link *link);
void epochs_close(const mpi_link *link);
/* The link is about to be freed, and its windows are not. */
void epochs_disown(const mpi_link *link);

#endif
