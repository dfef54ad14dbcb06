/* Stands in for Ferry's own MPI library: it has a real MPI's soname, and only some of its names. */
#include <stdio.h>
#include <stdlib.h>

const int ferry_mpi_library = 1;

static int must_not_be_called(void)
{
    fputs("the plugin has called Ferry's own MPI library\n", stderr);
    abort();
}

#define BOTH_NAMES(name)                                               \
    int MPI_##name(void) __attribute__((alias("must_not_be_called"))); \
    int PMPI_##name(void) __attribute__((alias("must_not_be_called")))

BOTH_NAMES(Init_thread);
BOTH_NAMES(Initialized);
BOTH_NAMES(Finalize);
BOTH_NAMES(Finalized);
BOTH_NAMES(Abort);
BOTH_NAMES(Get_library_version);
BOTH_NAMES(Comm_rank);
BOTH_NAMES(Comm_size);
BOTH_NAMES(Comm_free);
BOTH_NAMES(Comm_group);
BOTH_NAMES(Comm_create_keyval);
BOTH_NAMES(Comm_free_keyval);
BOTH_NAMES(Comm_set_attr);
BOTH_NAMES(Comm_set_errhandler);
BOTH_NAMES(Isend);
BOTH_NAMES(Irecv);
BOTH_NAMES(Test);
BOTH_NAMES(Wait);
BOTH_NAMES(Barrier);
BOTH_NAMES(Bcast);
BOTH_NAMES(Allreduce);
BOTH_NAMES(Allgather);
BOTH_NAMES(Win_free);

/* MPICH's Fortran bindings need these, and MPICH itself calls them through the dynamic linker. */
int MPII_Comm_set_attr(void) __attribute__((alias("must_not_be_called")));
int MPII_Comm_get_attr(void) __attribute__((alias("must_not_be_called")));
int MPII_Win_get_attr(void) __attribute__((alias("must_not_be_called")));

int MPI_Init(void);
int MPI_Init(void)
{
    return 4711;
}
