/* Splitting, duplicating and freeing, and MPI_COMM_SELF. */
#include "transcript.h"

#include <string.h>

static int ask(int (*question)(MPI_Comm, int *), MPI_Comm comm)
{
    int answer = UNTOUCHED;
    question(comm, &answer);
    return answer;
}

/* Only one rank uses it, so none of this can be collective over the world. */
static void self(void)
{
    static MPI_Comm alone = MPI_COMM_SELF;
    if (rank != size - 1)
        return;
    MPI_Comm copy;
    MPI_Status status;
    int value = 0;
    MPI_Comm_dup(alone, &copy);
    EXPECT(ask(MPI_Comm_rank, alone) == 0 && ask(MPI_Comm_size, copy) == 1, 1);
    MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, copy);
    EXPECT(value, rank);
    MPI_Sendrecv(&size, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, MPI_ANY_SOURCE, 0, alone, &status);
    EXPECT(value == size && status.MPI_SOURCE == 0, 1);
    MPI_Comm_free(&copy);
}

static void split(void)
{
    MPI_Comm part;
    int highest = -1;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &part);
    EXPECT(ask(MPI_Comm_size, part), (size + 1 - rank % 2) / 2);
    EXPECT(ask(MPI_Comm_rank, part), (size - 1 - rank) / 2);
    MPI_Allreduce(&rank, &highest, 1, MPI_INT, MPI_MAX, part);
    EXPECT(highest, rank + (size - 1 - rank) / 2 * 2);
    MPI_Comm_free(&part);
    EXPECT(part == MPI_COMM_NULL, 1);

    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 5, 0, &part);
    EXPECT(part == MPI_COMM_NULL ? -1 : ask(MPI_Comm_rank, part), rank - 1);
    if (rank > 0)
        MPI_Comm_free(&part);
}

/* Rank 1 stays out. The communicator is left for MPI_Finalize to free. */
static void split_by_host(void)
{
    char names[MOST_RANKS][MPI_MAX_PROCESSOR_NAME] = {""};
    int length = 0, higher_neighbors = 0;
    MPI_Get_processor_name(names[rank], &length);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, names, MPI_MAX_PROCESSOR_NAME, MPI_CHAR,
                  MPI_COMM_WORLD);
    for (int other = rank + 1; other < size; other++)
        higher_neighbors += other != 1 && strcmp(names[other], names[rank]) == 0;

    MPI_Comm host;
    MPI_Comm_split_type(MPI_COMM_WORLD, rank == 1 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, -rank,
                        MPI_INFO_NULL, &host);
    EXPECT(host == MPI_COMM_NULL, rank == 1);
    if (rank != 1)
        EXPECT(ask(MPI_Comm_rank, host), higher_neighbors);
}

/* A duplicate's messages are its own, and outlive its handle. */
static void duplicate(void)
{
    MPI_Comm copy;
    MPI_Request requests[2];
    int on_copy = 0, on_world = 0;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Irecv(&on_copy, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, &requests[0]);
    MPI_Sendrecv(&(int){1}, 1, MPI_INT, right, 0, &on_world, 1, MPI_INT, left, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    const int two = 2;
    MPI_Isend(&two, 1, MPI_INT, right, 0, copy, &requests[1]);
    MPI_Comm_free(&copy);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(on_world * 10 + on_copy, 12);
}

void test_communicators(void)
{
    self();
    split();
    split_by_host();
    duplicate();
}
