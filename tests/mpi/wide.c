/* The arrays of counts of many ranks, with a wrong or extreme entry at each place in turn. */
#include <mpi.h>

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

enum { MOST_RANKS = 300 };

static int rank, size, wrong;
static int counts[MOST_RANKS], displacements[MOST_RANKS], in[MOST_RANKS], out[MOST_RANKS];

/* The shares lie in reverse order, and the one of rank r must be r * step + first. */
static void expect_shares(const char *call, int step, int first)
{
    for (int r = 0; r < size; r++) {
        if (out[displacements[r]] != r * step + first && wrong++ == 0)
            fprintf(stderr, "rank %d: %s: the share of rank %d is wrong\n", rank, call, r);
        out[displacements[r]] = -1;
    }
}

static void refuse_each_negative_count(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int r = 0; r < size; r++) {
        counts[r] = -1;
        wrong +=
            MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, MPI_COMM_WORLD) != MPI_ERR_COUNT;
        wrong += MPI_Allgatherv(in, 1, MPI_INT, out, counts, displacements, MPI_INT,
                                MPI_COMM_WORLD) != MPI_ERR_COUNT;
        counts[r] = 1;
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

/* Each rank has its one negative displacement at a place of its own. */
static void gather_before_the_buffer(void)
{
    int shifted[MOST_RANKS];
    for (int r = 0; r < size; r++)
        shifted[r] = (r + rank) % size - 1;
    MPI_Allgatherv(&rank, 1, MPI_INT, out + 1, counts, shifted, MPI_INT, MPI_COMM_WORLD);
    for (int r = 0; r < size; r++)
        wrong += out[1 + shifted[r]] != r;
}

/* The first share lies at one end of what an int can reach, and the rest at the other. */
static void gather_at_both_ends_of_int(MPI_Comm comm, int first)
{
    const size_t half = (size_t)INT_MAX + 1, edge = 1 << 16;
    char *span = mmap(NULL, 2 * half, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (span == MAP_FAILED || mprotect(span, edge, PROT_READ | PROT_WRITE) != 0 ||
        mprotect(span + 2 * half - edge, edge, PROT_READ | PROT_WRITE) != 0)
        MPI_Abort(comm, 3);
    int me, members, places[MOST_RANKS];
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
    for (int r = 0; r < members; r++)
        places[r] = r == 0 ? first : first < 0 ? INT_MAX - (members - 1 - r) : INT_MIN + (r - 1);
    char *const middle = span + half;
    MPI_Allgatherv(&(char){(char)(me + 1)}, 1, MPI_CHAR, middle, counts, places, MPI_CHAR, comm);
    for (int r = 0; r < members; r++)
        wrong += middle[places[r]] != (char)(r + 1);
    munmap(span, 2 * half);
}

/* One address serves both sides. Their shares alternate, and begin before it or at it. */
static void exchange_in_one_buffer(int before)
{
    int both[2 * MOST_RANKS], sent[MOST_RANKS], received[MOST_RANKS];
    for (int r = 0; r < size; r++) {
        sent[r] = 2 * r - before;
        received[r] = sent[r] + 1;
        both[before + sent[r]] = rank * size + r;
    }
    MPI_Alltoallv(both + before, counts, sent, MPI_INT, both + before, counts, received, MPI_INT,
                  MPI_COMM_WORLD);
    for (int r = 0; r < size; r++)
        wrong += both[before + received[r]] != r * size + rank;
}

/* Ranks 0 to 0, 1 to 2, 3 to 5 and so on: each length of array takes its own steps. */
static void gather_in_groups_of_each_size(void)
{
    MPI_Comm group;
    int first = 0, members = 1, places[MOST_RANKS];
    while (first + members <= rank)
        first += members++;
    MPI_Comm_split(MPI_COMM_WORLD, first, 0, &group);
    MPI_Comm_size(group, &members);
    for (int r = 0; r < members; r++)
        places[r] = 2 * r + 1;
    MPI_Allgatherv(&rank, 1, MPI_INT, out, counts, places, MPI_INT, group);
    for (int r = 0; r < members; r++)
        wrong += out[places[r]] != first + r;
    gather_at_both_ends_of_int(group, INT_MIN);
    gather_at_both_ends_of_int(group, INT_MAX);
    MPI_Comm_free(&group);
}

int main(void)
{
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > MOST_RANKS)
        MPI_Abort(MPI_COMM_WORLD, 2);
    for (int r = 0; r < size; r++) {
        counts[r] = 1;
        displacements[r] = size - 1 - r;
        in[displacements[r]] = rank * size + r;
    }
    MPI_Alltoallv(in, counts, displacements, MPI_INT, out, counts, displacements, MPI_INT,
                  MPI_COMM_WORLD);
    expect_shares("Alltoallv", size, rank);
    MPI_Ialltoallv(in, counts, displacements, MPI_INT, out, counts, displacements, MPI_INT,
                   MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_shares("Ialltoallv", size, rank);
    MPI_Allgatherv(&rank, 1, MPI_INT, out, counts, displacements, MPI_INT, MPI_COMM_WORLD);
    expect_shares("Allgatherv", 1, 0);
    refuse_each_negative_count();
    gather_before_the_buffer();
    exchange_in_one_buffer(0);
    exchange_in_one_buffer(size);
    gather_in_groups_of_each_size();
    MPI_Finalize();
    return wrong > 0;
}
