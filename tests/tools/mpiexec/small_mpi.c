/* Stands in for Ferry's MPI library, with a few calls of MPICH's ABI. Its worlds are Ferry's. */
#include <ferry/ferry.h>

#include <stdio.h>
#include <stdlib.h>

const char ferry_mpi_library[] = "a stand-in";
static ferry_comm *world;

int PMPI_Initialized(int *flag)
{
    *flag = world != NULL;
    return 0;
}

int MPI_Init(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    if (ferry_init(NULL, &world) == FERRY_OK)
        return 0;
    fprintf(stderr, "%s\n", ferry_last_error());
    exit(1);
}

int MPI_Comm_size(int comm, int *size)
{
    (void)comm;
    *size = ferry_size(world);
    return printf("on Ferry, ") < 0;
}

int MPI_Finalize(void)
{
    return (int)ferry_finalize(world);
}
