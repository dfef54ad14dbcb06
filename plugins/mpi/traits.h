/* What is quickest with each kind of MPI library. A standard-ABI build does not know whose library
 * it will be given, so nothing here may decide whether a result is right. */
#ifndef MPI_TRAITS_H
#define MPI_TRAITS_H

#include <mpi.h>
#include <stdbool.h>

#ifdef OPEN_MPI
enum { IS_OPEN_MPI = true };
#else
enum { IS_OPEN_MPI = false };
#endif

enum {
    /* The most that it sends through shared memory without asking the receiver. */
    SLICE_BYTES = IS_OPEN_MPI ? 4000 : 8192,
    /* Between cores that share no cache, any more are slower than one piece. */
    SLICES_USUAL = IS_OPEN_MPI ? 3 : 4,
    /* Open MPI is quickest if a body is there when its receive is posted, and MPICH if the receive
     * is there when the body comes. */
    BODY_FIRST = IS_OPEN_MPI
};

#endif
