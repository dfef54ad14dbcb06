/* The locks of passive targets. */
#ifndef MPI_RMA_LOCK_H
#define MPI_RMA_LOCK_H

#include "rma/window.h"

/* Collective. */
int locks_open(rma_window *window);

/* Opens a passive epoch of that kind. The target must have none. */
int lock_acquire(rma_window *window, int rank, epoch_kind kind);
/* Ends it, whatever it returns. The caller has flushed. */
int lock_release(rma_window *window, int rank);
/* The same, for all targets that have one. */
int locks_release(rma_window *window);

#endif
