/* What newer MPICHs have, and their Fortran bindings need to work. mpi.h declares none of it. */
#include "collectives/op.h"
#include "environment/errhandler.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are names and parameters */
#define EXTENSION(name, ...)                                                   \
    int PMPIX_##name(__VA_ARGS__);                                             \
    int MPIX_##name(__VA_ARGS__) __attribute__((weak, alias("PMPIX_" #name))); \
    int PMPIX_##name(__VA_ARGS__)

#define ERRHANDLER(name, kind, type, member)                                    \
    EXTENSION(name##_create_errhandler_x, void (*function)(type, int, void *),  \
              void (*destroy)(void *), void *state, MPI_Errhandler *errhandler) \
    {                                                                           \
        const errhandler_closure closure = {                                    \
            .member = function, .destroy = destroy, .state = state};            \
        return END(errhandler_create_closure(kind, closure, errhandler));       \
    }

#define NO_GPU(name)                        \
    EXTENSION(Query_##name##_support, void) \
    {                                       \
        return false;                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#pragma GCC visibility push(default)

int MPIR_fortran_true = 1, MPIR_fortran_false = 0; /* as in gfortran */

/* mpi4py calls it to tell the ABIs apart. This answer says that it is not the standard's. */
int PMPI_Abi_get_version(int *major, int *minor);
ENTRY(Abi_get_version, int *major, int *minor)
{
    NEED(GIVE(major, -1));
    return END(GIVE(minor, -1));
}

/* Fortran's operations and error handlers are made with these. */
EXTENSION(Op_create_x, void (*function)(void *, void *, MPI_Count, MPI_Datatype, void *),
          void (*destroy)(void *), int commute, void *state, MPI_Op *op)
{
    return END(op_create_closure((op_closure){function, destroy, state}, commute, op));
}

ERRHANDLER(Comm, HANDLE_COMM, MPI_Comm, of_other)
ERRHANDLER(Win, HANDLE_WIN, MPI_Win, of_other)
ERRHANDLER(File, HANDLE_FILE, MPI_File, of_file)

/* The library takes no buffers on a GPU. */
NO_GPU(cuda)
NO_GPU(hip)
NO_GPU(ze)

EXTENSION(GPU_query_support, int kind, int *is_supported)
{
    (void)kind;
    return END(GIVE(is_supported, false));
}

#pragma GCC visibility pop
