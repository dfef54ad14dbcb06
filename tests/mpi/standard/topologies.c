/* Grids and graphs, and the collectives among their neighbors. */
#include "transcript.h"

static int dimensions_for(int ranks, int count, int second)
{
    int dims[3] = {0, second, 0};
    MPI_Dims_create(ranks, count, dims);
    return 10000 * dims[0] + 100 * dims[1] + dims[2];
}

/* A line of all ranks, with a second dimension that wraps round one. */
static void grid(void)
{
    MPI_Comm comm, line;
    int dims[2], periods[2], coords[2], below = UNTOUCHED, above = UNTOUCHED, result = UNTOUCHED;
    EXPECT(dimensions_for(12, 2, 0), 40300);
    EXPECT(dimensions_for(60, 3, 0), 50403);
    EXPECT(dimensions_for(42, 3, 3), 70302);
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){size, 1}, (int[]){0, 1}, 0, &comm);
    MPI_Cart_get(comm, 2, dims, periods, coords);
    EXPECT(dims[0] == size && !periods[0] && periods[1] && coords[0] == rank && coords[1] == 0, 1);
    MPI_Cart_shift(comm, 0, 1, &below, &above);
    EXPECT(below, rank > 0 ? left : MPI_PROC_NULL);
    EXPECT(above, right > 0 ? right : MPI_PROC_NULL);
    MPI_Cart_rank(comm, (int[]){right, -3}, &result);
    EXPECT(result, right);

    int got[4] = {UNTOUCHED, UNTOUCHED, UNTOUCHED, UNTOUCHED};
    EITHER(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, &rank, 1, MPI_INT, got, 1, MPI_INT,
           comm);
    EXPECT(got[0], rank > 0 ? left : UNTOUCHED);
    EXPECT(got[1], right > 0 ? right : UNTOUCHED);
    EXPECT(got[2] == rank && got[3] == rank, 1);

    MPI_Cart_sub(comm, (int[]){1, 0}, &line);
    MPI_Cartdim_get(line, &result);
    EXPECT(result, 1);
    const int sent[2] = {10 * rank, 10 * rank + 1};
    EITHER(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, sent, 1, MPI_INT, got, 1, MPI_INT, line);
    EXPECT(got[0], rank > 0 ? 10 * left + 1 : UNTOUCHED);
    EXPECT(got[1], right > 0 ? 10 * right : UNTOUCHED);
    MPI_Comm_free(&line);
    MPI_Comm_free(&comm);
}

/* A star round rank 0. */
static void graph(void)
{
    MPI_Comm comm, copy;
    int index[MOST_RANKS], edges[2 * MOST_RANKS], got[MOST_RANKS] = {UNTOUCHED}, result = UNTOUCHED;
    for (int r = 0; r < size; r++) {
        index[r] = size - 1 + r;
        edges[r] = r + 1 < size ? r + 1 : 0;
        edges[size + r] = 0;
    }
    MPI_Graph_create(MPI_COMM_WORLD, size, index, edges, 0, &comm);
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&comm);
    MPI_Topo_test(copy, &result);
    EXPECT(result, MPI_GRAPH);
    MPI_Graph_neighbors_count(copy, 0, &result);
    EXPECT(result, size - 1);
    EITHER(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, &rank, 1, MPI_INT, got, 1, MPI_INT,
           copy);
    EXPECT(got[rank > 0 ? 0 : size - 2], rank > 0 ? 0 : size - 1);
    MPI_Comm_free(&copy);
}

/* A ring in one direction, whose edges the last rank alone knows. */
static void distributed_graph(void)
{
    MPI_Comm comm;
    int sources[MOST_RANKS], ones[MOST_RANKS], destinations[MOST_RANKS], weights[MOST_RANKS];
    for (int r = 0; r < size; r++) {
        sources[r] = r;
        ones[r] = 1;
        destinations[r] = (r + 1) % size;
        weights[r] = 50 + r;
    }
    MPI_Dist_graph_create(MPI_COMM_WORLD, right == 0 ? size : 0, sources, ones, destinations,
                          weights, MPI_INFO_NULL, 0, &comm);
    int in = 0, out = 0, weighted = 0, in_weight = 0, out_weight = 0;
    MPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    EXPECT(in == 1 && out == 1 && weighted, 1);
    MPI_Dist_graph_neighbors(comm, 1, &in, &in_weight, 1, &out, &out_weight);
    EXPECT(in == left && out == right && in_weight == 50 + left && out_weight == 50 + rank, 1);

    MPI_Datatype column;
    MPI_Type_vector(2, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    const int sent[2] = {rank, -rank};
    int got[4] = {UNTOUCHED, UNTOUCHED, UNTOUCHED, UNTOUCHED};
    const MPI_Aint start = 0, second = sizeof(int);
    const MPI_Datatype plain = MPI_INT;
    const int two = 2;
    EITHER(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, sent, &two, &start, &plain, got, ones,
           &second, &column, comm);
    EXPECT(got[0] == UNTOUCHED && got[1] == left && got[2] == UNTOUCHED && got[3] == -left, 1);
    MPI_Type_free(&column);
    MPI_Comm_free(&comm);
}

void test_topologies(void)
{
    grid();
    if (size > 1)
        graph();
    distributed_graph();
}
