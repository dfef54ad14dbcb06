/* Error handlers, and the error codes that a program adds. */
#ifndef MPI_ENVIRONMENT_ERRHANDLER_H
#define MPI_ENVIRONMENT_ERRHANDLER_H

#include "communicators/communicator.h"

/* A communicator holds its handler. The predefined ones are ignored. */
void errhandler_hold(MPI_Errhandler handle);
void errhandler_drop(MPI_Errhandler handle);

/* A window or a file has a communicator of its own, with the object's handle and handler. `kind`
 * says which of the three a handler is for. A file's function is cast to a communicator's. */
int errhandler_create(handle_kind kind, MPI_Comm_errhandler_function *function,
                      MPI_Errhandler *errhandler);
int errhandler_set(communicator *comm, handle_kind kind, MPI_Errhandler errhandler);
int errhandler_get(const communicator *comm, MPI_Errhandler *errhandler);
/* For MPI_Comm_call_errhandler and its kin. */
void errhandler_call(const communicator *comm, const char *call, int code);

/* One of two functions, with a state. `destroy`, or NULL, is called once nothing uses that. */
typedef struct {
    void (*of_file)(MPI_File file, int code, void *state);
    void (*of_other)(int handle, int code, void *state);
    void (*destroy)(void *state);
    void *state;
} errhandler_closure;

int errhandler_create_closure(handle_kind kind, errhandler_closure closure,
                              MPI_Errhandler *errhandler);

bool errhandler_is_fatal(const communicator *comm);
/* As errhandler_raise(), for a communicator that the program may have freed. */
__attribute__((cold)) int errhandler_raise_on(const communicator *comm, const char *call, int code);

/* The value of MPI_LASTUSEDCODE. */
extern int error_last_used_code;

#endif
