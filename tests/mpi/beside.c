/* Built twice into one program: against a real MPI, with main(), and against Ferry's mpi.h. Each
 * starts, works and ends without the other noticing. */
#include <mpi.h>

int ferrys_part(void);

static int has_started(void)
{
    int flag = 0;
    MPI_Initialized(&flag);
    return flag;
}

static int count_ranks(void)
{
    int ranks = 1;
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return ranks;
}

#ifdef FERRY_MPI
int ferrys_part(void)
{
    if (has_started())
        return -1;
    MPI_Init(NULL, NULL);
    const int ranks = count_ranks();
    MPI_Finalize();
    return ranks;
}
#else
int main(void)
{
    MPI_Init(NULL, NULL);
    const int agrees = has_started() && ferrys_part() == 2 && count_ranks() == 2;
    MPI_Finalize();
    return !agrees;
}
#endif
