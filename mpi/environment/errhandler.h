/* Error handlers, and the error codes that a program adds. */
#ifndef MPI_ENVIRONMENT_ERRHANDLER_H
#define MPI_ENVIRONMENT_ERRHANDLER_H

#include "communicators/communicator.h"

/* A communicator holds its handler. The predefined ones are ignored. */
void errhandler_hold(MPI_Errhandler handle);
void errhandler_drop(MPI_Errhandler handle);

bool errhandler_is_fatal(const communicator *comm);
/* As errhandler_raise(), for a communicator that the program may have freed. */
__attribute__((cold)) int errhandler_raise_on(const communicator *comm, const char *call, int code);

/* The value of MPI_LASTUSEDCODE. */
extern int error_last_used_code;

#endif
