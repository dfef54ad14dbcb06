/* What the layer adds to the calls that take arrays of counts, on as many ranks as it is started
 * with. Rank 0 alone makes them, through the core to a plugin that ends them at once. */
#include "timing.h"

#include <stdlib.h>

enum { MOST_RANKS = 1024 };

static MPI_Comm mpi_comm;
static ferry_comm *comm;
static double both[2 * MOST_RANKS];
static double *const in = both, *const out = both + MOST_RANKS;
static int ones[MOST_RANKS], places[MOST_RANKS], before[MOST_RANKS], after[MOST_RANKS],
    reverse_places[MOST_RANKS], few[MOST_RANKS], few_places[MOST_RANKS];
static size_t counts[MOST_RANKS], offsets[MOST_RANKS], reverse_offsets[MOST_RANKS],
    few_counts[MOST_RANKS], few_offsets[MOST_RANKS];

static void must(ferry_status status)
{
    if (status == FERRY_OK)
        return;
    fprintf(stderr, "%s\n", ferry_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void reduce_scatter(bool mpi)
{
    if (mpi)
        MPI_Reduce_scatter(in, out, ones, MPI_DOUBLE, MPI_SUM, mpi_comm);
    else
        must(ferry_reduce_scatterv(comm, in, out, counts, FERRY_FLOAT64, FERRY_SUM));
}

static void scatterv(bool mpi)
{
    if (mpi)
        MPI_Scatterv(in, ones, places, MPI_DOUBLE, out, 1, MPI_DOUBLE, 0, mpi_comm);
    else
        must(ferry_scatterv(comm, in, counts, offsets, out, 1, FERRY_FLOAT64, 0));
}

static void allgatherv(bool mpi)
{
    if (mpi)
        MPI_Allgatherv(in, 1, MPI_DOUBLE, out, ones, places, MPI_DOUBLE, mpi_comm);
    else
        must(ferry_allgatherv(comm, in, 1, out, counts, offsets, FERRY_FLOAT64));
}

static void alltoallv(bool mpi)
{
    if (mpi)
        MPI_Alltoallv(in, ones, places, MPI_DOUBLE, out, ones, places, MPI_DOUBLE, mpi_comm);
    else
        must(ferry_alltoallv(comm, in, counts, offsets, out, counts, offsets, FERRY_FLOAT64));
}

/* These two move what alltoallv() does, described in ways that ferry_alltoallv() lacks. */
static void negative(bool mpi)
{
    if (mpi)
        MPI_Alltoallv(in + MOST_RANKS, ones, before, MPI_DOUBLE, out + MOST_RANKS, ones, before,
                      MPI_DOUBLE, mpi_comm);
    else
        alltoallv(false);
}

static void one_buffer(bool mpi)
{
    if (mpi)
        MPI_Alltoallv(both, ones, places, MPI_DOUBLE, both, ones, after, MPI_DOUBLE, mpi_comm);
    else
        alltoallv(false);
}

static void reverse(bool mpi)
{
    if (mpi)
        MPI_Scatterv(in, ones, reverse_places, MPI_DOUBLE, out, 1, MPI_DOUBLE, 0, mpi_comm);
    else
        must(ferry_scatterv(comm, in, counts, reverse_offsets, out, 1, FERRY_FLOAT64, 0));
}

/* As on a ring: only the two ranks in the middle have a share. */
static void sparse(bool mpi)
{
    if (mpi)
        MPI_Alltoallv(in, few, few_places, MPI_DOUBLE, out, few, few_places, MPI_DOUBLE, mpi_comm);
    else
        must(ferry_alltoallv(comm, in, few_counts, few_offsets, out, few_counts, few_offsets,
                             FERRY_FLOAT64));
}

/* The same, with a place kept for every rank. */
static void gaps(bool mpi)
{
    if (mpi)
        MPI_Alltoallv(in, few, places, MPI_DOUBLE, out, few, places, MPI_DOUBLE, mpi_comm);
    else
        must(ferry_alltoallv(comm, in, few_counts, offsets, out, few_counts, offsets,
                             FERRY_FLOAT64));
}

static void ialltoallv(bool mpi)
{
    MPI_Request request;
    ferry_request *running;
    if (mpi) {
        MPI_Ialltoallv(in, ones, places, MPI_DOUBLE, out, ones, places, MPI_DOUBLE, mpi_comm,
                       &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        must(ferry_ialltoallv(comm, in, counts, offsets, out, counts, offsets, FERRY_FLOAT64,
                              &running));
        must(ferry_wait(&running, NULL));
    }
}

static timed cases[] = {
    {.name = "Reduce_scatter", reduce_scatter, 1},
    {.name = "Scatterv", scatterv, 1},
    {.name = "Allgatherv", allgatherv, 1},
    {.name = "Alltoallv", alltoallv, 1},
    {.name = "Ialltoallv, Wait", ialltoallv, 2},
    {.name = "Alltoallv, negative", negative, 1},
    {.name = "Alltoallv, one buffer", one_buffer, 1},
    {.name = "Alltoallv, sparse", sparse, 1},
    {.name = "Alltoallv, sparse with gaps", gaps, 1},
    {.name = "Scatterv, reverse order", reverse, 1},
};

int main(int argc, char **argv)
{
    ferry_comm *world = NULL;
    setenv("FERRY_BACKEND", INSTANT ",inmem", 1);
    must(start_both_sides(argc, argv, &world));
    if (ferry_size(world) > MOST_RANKS) {
        fprintf(stderr, "run it on %d ranks at most\n", MOST_RANKS);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &mpi_comm);
    must(ferry_comm_dup(world, &comm));
    for (int r = 0; r < ferry_size(world); r++) {
        counts[r] = ones[r] = 1;
        offsets[r] = places[r] = r;
        reverse_offsets[r] = reverse_places[r] = ferry_size(world) - 1 - r;
        before[r] = r - MOST_RANKS;
        after[r] = r + MOST_RANKS;
        few_counts[r] = few[r] = r == ferry_size(world) / 2 || r == ferry_size(world) / 2 - 1;
        few_offsets[r] = few_places[r] = r > 0 ? few_places[r - 1] + few[r - 1] : 0;
    }
    if (ferry_rank(world) == 0)
        time_and_print(cases, sizeof cases / sizeof *cases, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    must(ferry_finalize(world));
    return MPI_Finalize();
}
