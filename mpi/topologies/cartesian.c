/* Cartesian grids, whose ranks run fastest along the last dimension. */
#include "topologies/make.h"

/* The ranks between neighbors along a dimension. */
static int step_along(const topology *grid, int dimension)
{
    int step = 1;
    for (int later = dimension + 1; later < grid->ndims; later++)
        step *= grid->dims[later];
    return step;
}

static int coordinate_of(const topology *grid, int rank, int dimension)
{
    return rank / step_along(grid, dimension) % grid->dims[dimension];
}

/* MPI_PROC_NULL past an edge. */
static int shift(const topology *grid, int rank, int dimension, long by)
{
    const int length = grid->dims[dimension];
    const int from = coordinate_of(grid, rank, dimension);
    const long to = ((from + by) % length + length) % length;
    if (to != from + by && !grid->periods[dimension])
        return MPI_PROC_NULL;
    return rank + (int)(to - from) * step_along(grid, dimension);
}

/* The grid has those of the dimensions that are `kept`, or all. */
static int create(communicator *parent, int color, int ndims, const int *dims, const int *periods,
                  const int *kept, MPI_Comm *newcomm)
{
    topology *grid = NULL;
    TRY(topology_create(parent, color, MPI_CART, 4 * (size_t)ndims, newcomm, &grid));
    if (!grid)
        return MPI_SUCCESS;
    grid->dims = grid->room;
    grid->periods = grid->dims + ndims;
    for (int i = 0; i < ndims; i++) {
        if (!kept || kept[i]) {
            grid->dims[grid->ndims] = dims[i];
            grid->periods[grid->ndims++] = periods[i] != 0;
        }
    }
    grid->sources = grid->destinations =
        (neighbor_list){2 * grid->ndims, .ranks = grid->periods + ndims};
    for (int i = 0; i < grid->sources.count; i++)
        grid->sources.ranks[i] =
            shift(grid, communicator_of(*newcomm)->rank, i / 2, i % 2 ? 1 : -1);
    return MPI_SUCCESS;
}

static int map(MPI_Comm comm, int ndims, const int *dims, const int *periods, communicator **parent,
               int *newrank)
{
    TRY(intracommunicator_find(comm, parent));
    TRY(REQUIRE(ndims >= 0, MPI_ERR_DIMS, "there are %d dimensions", ndims));
    TRY(check_array(dims, ndims, "dims"));
    TRY(check_array(periods, ndims, "periods"));
    long ranks = 1;
    for (int i = 0; i < ndims; i++) {
        TRY(REQUIRE(dims[i] >= 0, MPI_ERR_DIMS, "dimension %d has %d ranks", i, dims[i]));
        ranks *= dims[i];
        TRY(REQUIRE(ranks <= (*parent)->size, MPI_ERR_ARG,
                    "the grid has more ranks than the communicator's %d", (*parent)->size));
    }
    return GIVE(newrank, (*parent)->rank < ranks ? (*parent)->rank : MPI_UNDEFINED);
}

ENTRY(Cart_map, MPI_Comm comm, int ndims, const int dims[], const int periods[], int *newrank)
{
    communicator *parent = NULL;
    return END_ON(comm, map(comm, ndims, dims, periods, &parent, newrank));
}

ENTRY(Cart_create, MPI_Comm comm, int ndims, const int dims[], const int periods[], int reorder,
      MPI_Comm *newcomm)
{
    (void)reorder;
    communicator *parent = NULL;
    int rank = 0;
    NEED_ON(comm, map(comm, ndims, dims, periods, &parent, &rank));
    return END_ON(comm, create(parent, rank == MPI_UNDEFINED ? rank : 0, ndims, dims, periods, NULL,
                               newcomm));
}

ENTRY(Cart_sub, MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm)
{
    communicator *parent = NULL;
    const topology *grid = NULL;
    NEED_ON(comm, topology_find(comm, MPI_CART, &parent, &grid));
    NEED_ON(comm, check_array(remain_dims, grid->ndims, "remain_dims"));
    int color = 0;
    for (int i = 0; i < grid->ndims; i++)
        if (!remain_dims[i])
            color = color * grid->dims[i] + coordinate_of(grid, parent->rank, i);
    return END_ON(
        comm, create(parent, color, grid->ndims, grid->dims, grid->periods, remain_dims, newcomm));
}

ENTRY(Cartdim_get, MPI_Comm comm, int *ndims)
{
    communicator *found = NULL;
    const topology *grid = NULL;
    NEED_ON(comm, topology_find(comm, MPI_CART, &found, &grid));
    return END_ON(comm, GIVE(ndims, grid->ndims));
}

static int give_coordinates(const topology *grid, int rank, int maxdims, int *coords)
{
    TRY(REQUIRE(maxdims >= grid->ndims, MPI_ERR_ARG,
                "`maxdims` is %d, but the grid has %d dimensions", maxdims, grid->ndims));
    TRY(check_array(coords, grid->ndims, "coords"));
    for (int i = 0; i < grid->ndims; i++)
        coords[i] = coordinate_of(grid, rank, i);
    return MPI_SUCCESS;
}

ENTRY(Cart_get, MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[])
{
    communicator *found = NULL;
    const topology *grid = NULL;
    NEED_ON(comm, topology_find(comm, MPI_CART, &found, &grid));
    NEED_ON(comm, give_coordinates(grid, found->rank, maxdims, coords));
    NEED_ON(comm, give_numbers(dims, maxdims, grid->dims, grid->ndims, "dims"));
    return END_ON(comm, give_numbers(periods, maxdims, grid->periods, grid->ndims, "periods"));
}

ENTRY(Cart_coords, MPI_Comm comm, int rank, int maxdims, int coords[])
{
    communicator *found = NULL;
    const topology *grid = NULL;
    NEED_ON(comm, topology_find(comm, MPI_CART, &found, &grid));
    NEED_ON(comm, check_rank(found, rank, "rank", MPI_ERR_RANK));
    return END_ON(comm, give_coordinates(grid, rank, maxdims, coords));
}

ENTRY(Cart_rank, MPI_Comm comm, const int coords[], int *rank)
{
    communicator *found = NULL;
    const topology *grid = NULL;
    NEED_ON(comm, topology_find(comm, MPI_CART, &found, &grid));
    NEED_ON(comm, check_array(coords, grid->ndims, "coords"));
    int reached = 0;
    for (int i = 0; i < grid->ndims; i++) {
        reached = shift(grid, reached, i, coords[i]);
        NEED_ON(comm,
                REQUIRE(reached != MPI_PROC_NULL, MPI_ERR_ARG,
                        "coordinate %d is %d, but that dimension has %d ranks and is not periodic",
                        i, coords[i], grid->dims[i]));
    }
    return END_ON(comm, GIVE(rank, reached));
}

ENTRY(Cart_shift, MPI_Comm comm, int direction, int disp, int *rank_source, int *rank_dest)
{
    communicator *found = NULL;
    const topology *grid = NULL;
    NEED_ON(comm, topology_find(comm, MPI_CART, &found, &grid));
    NEED_ON(comm,
            REQUIRE(direction >= 0 && direction < grid->ndims, MPI_ERR_ARG,
                    "the direction is %d, but the grid has %d dimensions", direction, grid->ndims));
    NEED_ON(comm, GIVE(rank_source, shift(grid, found->rank, direction, -(long)disp)));
    return END_ON(comm, GIVE(rank_dest, shift(grid, found->rank, direction, disp)));
}

/* ---- Choosing the dimensions ---------------------------------------------------------------- */

/* No int has more prime factors or divisors. */
enum { MOST_FACTORS = 31, MOST_DIVISORS = 1600 };

typedef struct {
    int divisors[MOST_DIVISORS], divisor_count; /* ascending */
    int wanted;
    int tried[MOST_FACTORS], best[MOST_FACTORS]; /* descending */
} factoring;

/* The best factors differ least, and of those the first found has the smallest large ones. */
static void try_factors(factoring *search, int chosen, int rest)
{
    const int last = search->wanted - 1;
    if (chosen == search->wanted) {
        if (rest == 1 && (search->best[0] == 0 || search->tried[0] - search->tried[last] <
                                                      search->best[0] - search->best[last]))
            memcpy(search->best, search->tried, sizeof search->best);
        return;
    }
    for (int i = 0; i < search->divisor_count; i++) {
        const int factor = search->divisors[i];
        if (chosen > 0 && factor > search->tried[chosen - 1])
            return;
        long reach = 1;
        for (int left = chosen; left <= last && reach < rest; left++)
            reach *= factor;
        if (rest % factor == 0 && reach >= rest) {
            search->tried[chosen] = factor;
            try_factors(search, chosen + 1, rest / factor);
        }
    }
}

static void list_divisors(factoring *search, int product)
{
    for (int divisor = 1; divisor <= product / divisor; divisor++)
        if (product % divisor == 0)
            search->divisors[search->divisor_count++] = divisor;
    for (int i = search->divisor_count; i-- > 0;)
        if (product / search->divisors[i] != search->divisors[i])
            search->divisors[search->divisor_count++] = product / search->divisors[i];
}

ENTRY(Dims_create, int nnodes, int ndims, int dims[])
{
    NEED(REQUIRE(nnodes > 0, MPI_ERR_ARG, "there are %d ranks", nnodes));
    NEED(REQUIRE(ndims >= 0, MPI_ERR_DIMS, "there are %d dimensions", ndims));
    NEED(check_array(dims, ndims, "dims"));
    factoring search = {0};
    int rest = nnodes;
    for (int i = 0; i < ndims; i++) {
        NEED(REQUIRE(dims[i] == 0 || (dims[i] > 0 && rest % dims[i] == 0), MPI_ERR_DIMS,
                     "%d ranks cannot be spread over the dimensions that are given", nnodes));
        rest /= dims[i] ? dims[i] : 1;
        search.wanted += dims[i] == 0 && search.wanted < MOST_FACTORS;
    }
    if (search.wanted == 0)
        return END(REQUIRE(rest == 1, MPI_ERR_DIMS, "the dimensions do not hold %d ranks", nnodes));
    list_divisors(&search, rest);
    try_factors(&search, 0, rest);
    for (int i = 0, used = 0; i < ndims; i++)
        if (dims[i] == 0)
            dims[i] = used < search.wanted ? search.best[used++] : 1;
    return MPI_SUCCESS;
}
