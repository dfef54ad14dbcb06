/* Preloaded, it makes a rank's MPI library pass for another release of MPICH. */
#include <stdio.h>

int MPI_Get_library_version(char *version, int *length);

int MPI_Get_library_version(char *version, int *length)
{
    *length = snprintf(version, 32, "MPICH Version: 0.1");
    return 0;
}
