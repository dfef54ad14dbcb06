/* Generalized requests, whose work is the program's own. */
#ifndef MPI_MESSAGES_GENERALIZED_H
#define MPI_MESSAGES_GENERALIZED_H

#include <mpi.h>

/* The request's functions are Fortran's subroutines, which take addresses and end with an error. */
void generalized_use_fortran(MPI_Request request);

#endif
