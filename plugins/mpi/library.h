/* The MPI library as a whole, which starts once a process and serves all of its worlds. */
#ifndef MPI_LIBRARY_H
#define MPI_LIBRARY_H

#include <ferry/plugin.h>
#include <mpi.h>

/* Records MPI's words for an error of `call`, and returns FERRY_ERR_TRANSPORT. */
ferry_status library_error(const ferry_services *core, const char *call, int code);

/* Waits for a collective that `call` has started with the result `code`, for `timeout` unless that
 * is 0. MPI cannot take one back, so after an error it keeps the `memory` that it was given. */
ferry_status library_await(const ferry_services *core, const char *call, int code,
                           MPI_Request *request, int64_t timeout, void *memory);

/* Whether MPI has been started in this process, and whether the plugin did that. */
bool library_is_started(void);
bool library_is_ours(void);

/* Such as "Open MPI v4.1.4" or "MPICH Version: 4.0.2". A standard-ABI build learns only from this
 * whose library it has been given. */
void library_name(char name[MPI_MAX_LIBRARY_VERSION_STRING]);
bool library_is_open_mpi(void);

/* Local: says why MPI cannot be used, or could not be started, if so. */
ferry_status library_check(const ferry_instance *instance);
/* Checks, and starts MPI unless it is running. That takes all the launcher's ranks. */
ferry_status library_start(const ferry_instance *instance);

/* The communicator that holds the instance's ranks: the adopted one, or else MPI's world. */
MPI_Comm library_parent(const ferry_instance *instance);

#endif
