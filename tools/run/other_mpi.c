/* Keeps a real MPI inside a rank of ferry-mpiexec from starting as a world of one.
 *
 * Preloading cannot replace an MPI that is linked statically or opened by its path. But any MPI
 * reads its launcher's variables, so the ranks get some that it cannot start with. */
#include "run/run.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Open MPI stops, and prints the name of the component that it has not found. */
static const char open_mpi_variable[] = "OMPI_MCA_pml";
static const char no_component[] = "ferry-mpiexec_cannot_run_programs_built_for_Open_MPI";
/* Or else it starts a daemon to print that, which sometimes loses the text. */
static const char no_daemon_variable[] = "OMPI_MCA_ess_singleton_isolated";

/* MPICH and its kin greet the PMI server at PMI_FD, and wait for its answer. */
bool other_mpi_listen(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
           fcntl(ends[0], F_SETOWN, getpid()) == 0 && fcntl(ends[0], F_SETSIG, SIGCHLD) == 0 &&
           fcntl(ends[0], F_SETFL, O_ASYNC | O_NONBLOCK) == 0;
}

bool other_mpi_has_started(const int ends[2])
{
    char greeting[4];
    return read(ends[0], greeting, sizeof greeting) == sizeof greeting &&
           memcmp(greeting, "cmd=", sizeof greeting) == 0;
}

bool other_mpi_forbid(const int ends[2])
{
    char number[16];
    (void)snprintf(number, sizeof number, "%d", ends[1]);
    return fcntl(ends[1], F_SETFD, 0) == 0 && setenv("PMI_FD", number, 1) == 0 &&
           setenv(open_mpi_variable, no_component, 1) == 0 &&
           setenv(no_daemon_variable, "1", 1) == 0;
}

void other_mpi_allow(void)
{
    const char *const component = getenv(open_mpi_variable);
    if (!component || strcmp(component, no_component) != 0)
        return;
    (void)unsetenv(open_mpi_variable);
    (void)unsetenv(no_daemon_variable);
    (void)unsetenv("PMI_FD");
}
