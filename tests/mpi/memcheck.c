/* Two ranks receive short and long data into memory that was never written, and then test it. */
#include "harness.h"

#include <mpi.h>

#include <stdlib.h>
#include <string.h>

static void exchange(int rank, int bytes)
{
    char *const in = malloc((size_t)bytes), *const received = malloc((size_t)bytes),
                *const sum = malloc((size_t)bytes);
    CHECK(in && received && sum);
    memset(in, 1, (size_t)bytes);
    if (rank == 0) {
        MPI_Send(in, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(received, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(received[0] == 1 && received[bytes - 1] == 1);
    }
    MPI_Allreduce(in, sum, bytes, MPI_SIGNED_CHAR, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum[0] == 2 && sum[bytes - 1] == 2);
    free(in);
    free(received);
    free(sum);
}

int main(void)
{
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 0; turn < 6; turn++) /* inmem tries each of its routes */
        for (int bytes = 8; bytes <= 1 << 20; bytes *= 16)
            exchange(rank, bytes);
    return MPI_Finalize();
}
