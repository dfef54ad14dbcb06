/* The end of MPI in this process. A link that is closed still has messages coming, which would
 * turn up in a later communicator or stall MPI_Finalize. So it is retired: kept, and drained now
 * and then, until all its peers have closed it too. */
#ifndef MPI_ENDING_H
#define MPI_ENDING_H

#include "instance.h"

/* Has MPI finalized when this process exits, or the job aborted if that could hang. */
void ending_finalize_at_exit(void);
/* Has the retired links drained, and the last windows freed, when MPI is finalized, by whomever. */
void ending_watch_finalize(void);
/* From then on no call of MPI is allowed. */
bool ending_is_finalized(void);

/* Counts a link as open, until it is retired. It is then no longer the caller's. */
void ending_enrol(void);
void ending_retire(mpi_link *link);
/* Drains the retired links once, and frees those that are finished. */
void ending_sweep(void);

/* Gives up on a collective that MPI will not take back, and leaves it the memory that it uses. */
void ending_abandon(void *memory);

#endif
