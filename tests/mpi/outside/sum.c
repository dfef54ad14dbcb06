/* Adds up the ranks, in what is both C89 and C++98. */
#include <mpi.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    int rank = 0, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
#ifdef UNCOVERED
    MPI_Close_port("");
#endif
    if (rank == 0)
        printf("%d\n", sum);
    return MPI_Finalize();
}
