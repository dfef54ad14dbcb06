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

#endif
