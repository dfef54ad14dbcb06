/* Info objects. The library keeps what a program puts in them, and follows no hints. */
#ifndef MPI_ENVIRONMENT_INFO_H
#define MPI_ENVIRONMENT_INFO_H

#include <mpi.h>

/* For a call's hints, which may be MPI_INFO_NULL. */
int info_check(MPI_Info handle);
int info_create(MPI_Info *info);

#endif
