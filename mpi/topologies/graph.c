/* Graphs, which each rank knows whole, and distributed graphs, of which it knows its neighbors. */
#include "environment/info.h"
#include "topologies/make.h"

static int markers[2];
int *const MPI_UNWEIGHTED = &markers[0];
int *const MPI_WEIGHTS_EMPTY = &markers[1];

ENTRY(Topo_test, MPI_Comm comm, int *status)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, GIVE(status, found->topology ? found->topology->kind : MPI_UNDEFINED));
}

static int check_ends(const int *ranks, int count, int nodes, bool may_be_null, const char *name)
{
    TRY(check_array(ranks, count, name));
    for (int i = 0; i < count; i++)
        TRY(REQUIRE((ranks[i] >= 0 && ranks[i] < nodes) ||
                        (may_be_null && ranks[i] == MPI_PROC_NULL),
                    MPI_ERR_RANK, "%s[%d] is %d, but ranks run from 0 to %d", name, i, ranks[i],
                    nodes - 1));
    return MPI_SUCCESS;
}

/* Copies numbers to a topology's room, and returns where they are. */
static int *keep(int **room, const int *from, int count)
{
    int *const kept = *room;
    if (count > 0)
        memcpy(kept, from, (size_t)count * sizeof(int));
    *room += count;
    return kept;
}

/* ---- Graphs --------------------------------------------------------------------------------- */

static int edges_before(const int *index, int node)
{
    return node > 0 ? index[node - 1] : 0;
}

static neighbor_list neighbors_of(const topology *graph, int node)
{
    const int first = edges_before(graph->index, node);
    return (neighbor_list){graph->index[node] - first, .ranks = graph->edges + first};
}

static int map(MPI_Comm comm, int nnodes, const int *index, const int *edges, communicator **parent,
               int *newrank)
{
    TRY(intracommunicator_find(comm, parent));
    TRY(check_array(index, nnodes, "index"));
    TRY(REQUIRE(nnodes <= (*parent)->size, MPI_ERR_ARG,
                "the graph has %d nodes, but the communicator %d ranks", nnodes, (*parent)->size));
    for (int node = 0; node < nnodes; node++)
        TRY(REQUIRE(index[node] >= edges_before(index, node), MPI_ERR_ARG,
                    "index[%d] is %d, but the index counts the edges so far", node, index[node]));
    TRY(check_ends(edges, edges_before(index, nnodes), nnodes, false, "edges"));
    return GIVE(newrank, (*parent)->rank < nnodes ? (*parent)->rank : MPI_UNDEFINED);
}

ENTRY(Graph_map, MPI_Comm comm, int nnodes, const int index[], const int edges[], int *newrank)
{
    communicator *parent = NULL;
    return END_ON(comm, map(comm, nnodes, index, edges, &parent, newrank));
}

ENTRY(Graph_create, MPI_Comm comm, int nnodes, const int index[], const int edges[], int reorder,
      MPI_Comm *newcomm)
{
    (void)reorder;
    communicator *parent = NULL;
    topology *graph = NULL;
    int rank = 0;
    NEED_ON(comm, map(comm, nnodes, index, edges, &parent, &rank));
    const int nedges = edges_before(index, nnodes);
    NEED_ON(comm, topology_create(parent, rank == MPI_UNDEFINED ? rank : 0, MPI_GRAPH,
                                  (size_t)nnodes + (size_t)nedges, newcomm, &graph));
    if (graph) {
        int *room = graph->room;
        graph->nnodes = nnodes;
        graph->index = keep(&room, index, nnodes);
        graph->edges = keep(&room, edges, nedges);
        graph->sources = graph->destinations = neighbors_of(graph, rank);
    }
    return MPI_SUCCESS;
}

ENTRY(Graphdims_get, MPI_Comm comm, int *nnodes, int *nedges)
{
    communicator *found = NULL;
    const topology *graph = NULL;
    NEED_ON(comm, topology_find(comm, MPI_GRAPH, &found, &graph));
    NEED_ON(comm, GIVE(nnodes, graph->nnodes));
    return END_ON(comm, GIVE(nedges, edges_before(graph->index, graph->nnodes)));
}

ENTRY(Graph_get, MPI_Comm comm, int maxindex, int maxedges, int index[], int edges[])
{
    communicator *found = NULL;
    const topology *graph = NULL;
    NEED_ON(comm, topology_find(comm, MPI_GRAPH, &found, &graph));
    NEED_ON(comm, give_numbers(index, maxindex, graph->index, graph->nnodes, "index"));
    return END_ON(comm, give_numbers(edges, maxedges, graph->edges,
                                     edges_before(graph->index, graph->nnodes), "edges"));
}

static int find_neighbors(MPI_Comm comm, int rank, neighbor_list *its)
{
    communicator *found = NULL;
    const topology *graph = NULL;
    TRY(topology_find(comm, MPI_GRAPH, &found, &graph));
    TRY(check_rank(found, rank, "rank", MPI_ERR_RANK));
    *its = neighbors_of(graph, rank);
    return MPI_SUCCESS;
}

ENTRY(Graph_neighbors_count, MPI_Comm comm, int rank, int *nneighbors)
{
    neighbor_list its;
    NEED_ON(comm, find_neighbors(comm, rank, &its));
    return END_ON(comm, GIVE(nneighbors, its.count));
}

static int give_neighbors(neighbor_list its, int room, int *ranks, int *weights)
{
    TRY(give_numbers(ranks, room, its.ranks, its.count, "the array of neighbors"));
    if (!its.weights || weights == MPI_UNWEIGHTED || weights == MPI_WEIGHTS_EMPTY)
        return MPI_SUCCESS;
    return give_numbers(weights, room, its.weights, its.count, "the array of weights");
}

ENTRY(Graph_neighbors, MPI_Comm comm, int rank, int maxneighbors, int neighbors[])
{
    neighbor_list its;
    NEED_ON(comm, find_neighbors(comm, rank, &its));
    return END_ON(comm, give_neighbors(its, maxneighbors, neighbors, NULL));
}

/* ---- Distributed graphs --------------------------------------------------------------------- */

/* As in MPICH, a rank's own lists may have MPI_PROC_NULL, which MPI_Cart_shift gives at an edge. */
static int check_edges(const communicator *comm, neighbor_list given, bool is_own, const char *name)
{
    TRY(check_ends(given.ranks, given.count, comm->size, is_own, name));
    if (given.weights == MPI_UNWEIGHTED)
        return MPI_SUCCESS;
    return check_array(given.weights == MPI_WEIGHTS_EMPTY ? NULL : given.weights, given.count,
                       "weights");
}

static neighbor_list keep_neighbors(int **room, neighbor_list given)
{
    given.ranks = keep(room, given.ranks, given.count);
    given.weights = given.weights == MPI_UNWEIGHTED ? NULL : keep(room, given.weights, given.count);
    return given;
}

static int create(communicator *parent, neighbor_list sources, neighbor_list destinations,
                  MPI_Comm *newcomm)
{
    topology *graph = NULL;
    const size_t edges = (size_t)sources.count + (size_t)destinations.count;
    TRY(topology_create(parent, 0, MPI_DIST_GRAPH, 2 * edges, newcomm, &graph));
    int *room = graph->room;
    graph->sources = keep_neighbors(&room, sources);
    graph->destinations = keep_neighbors(&room, destinations);
    return MPI_SUCCESS;
}

ENTRY(Dist_graph_create_adjacent, MPI_Comm comm, int indegree, const int sources[],
      const int *sourceweights, int outdegree, const int destinations[], const int *destweights,
      MPI_Info info, int reorder, MPI_Comm *newcomm)
{
    (void)reorder;
    communicator *parent = NULL;
    const neighbor_list in = {indegree, (int *)sources, (int *)sourceweights};
    const neighbor_list out = {outdegree, (int *)destinations, (int *)destweights};
    NEED_ON(comm, intracommunicator_find(comm, &parent));
    NEED_ON(comm, info_check(info));
    NEED_ON(comm, check_edges(parent, in, true, "sources"));
    NEED_ON(comm, check_edges(parent, out, true, "destinations"));
    return END_ON(comm, create(parent, in, out, newcomm));
}

/* An edge, as it is sent to one of its ends. */
typedef struct {
    int to, order; /* for sorting */
    int is_outgoing, other_end, weight;
} edge_end;

static int by_recipient(const void *left, const void *right)
{
    const edge_end *const a = left;
    const edge_end *const b = right;
    return a->to != b->to ? a->to - b->to : a->order - b->order;
}

static int create_of_ends(communicator *parent, const edge_end *ends, size_t count,
                          bool is_weighted, MPI_Comm *newcomm)
{
    int *const room = calloc(4 * count + 1, sizeof(int));
    TRY(check_memory(room));
    neighbor_list sides[2] = {{0, room, room + count}, {0, room + 2 * count, room + 3 * count}};
    for (size_t i = 0; i < count; i++) {
        neighbor_list *const side = &sides[ends[i].is_outgoing];
        side->ranks[side->count] = ends[i].other_end;
        side->weights[side->count++] = ends[i].weight;
    }
    if (!is_weighted)
        sides[0].weights = sides[1].weights = MPI_UNWEIGHTED;
    const int code = create(parent, sides[0], sides[1], newcomm);
    free(room);
    return code;
}

/* `counts` has two zeros for each rank. */
static int deliver(communicator *parent, edge_end *ends, size_t count, size_t *counts,
                   bool is_weighted, MPI_Comm *newcomm)
{
    size_t *const coming = counts + parent->size;
    qsort(ends, count, sizeof *ends, by_recipient);
    for (size_t i = 0; i < count; i++)
        counts[ends[i].to]++;
    TRY(from_ferry(ferry_alltoall(parent->ferry, counts, coming, 1, FERRY_UINT64)));
    size_t own_count = 0;
    for (int rank = 0; rank < parent->size; rank++)
        own_count += coming[rank];
    edge_end *const own = calloc(own_count + 1, sizeof *own);
    TRY(check_memory(own));
    int code = from_ferry(ferry_alltoallv(parent->ferry, ends, counts, NULL, own, coming, NULL,
                                          FERRY_OPAQUE(sizeof *own)));
    if (code == MPI_SUCCESS)
        code = create_of_ends(parent, own, own_count, is_weighted, newcomm);
    free(own);
    return code;
}

ENTRY(Dist_graph_create, MPI_Comm comm, int n, const int sources[], const int degrees[],
      const int destinations[], const int *weights, MPI_Info info, int reorder, MPI_Comm *newcomm)
{
    (void)reorder;
    communicator *parent = NULL;
    NEED_ON(comm, intracommunicator_find(comm, &parent));
    NEED_ON(comm, info_check(info));
    NEED_ON(comm, check_ends(sources, n, parent->size, false, "sources"));
    NEED_ON(comm, check_array(degrees, n, "degrees"));
    neighbor_list all = {0, (int *)destinations, (int *)weights};
    for (int i = 0; i < n; i++)
        NEED_ON(comm, REQUIRE(degrees[i] >= 0 &&
                                  !__builtin_add_overflow(all.count, degrees[i], &all.count),
                              MPI_ERR_ARG, "degrees[%d] is %d", i, degrees[i]));
    NEED_ON(comm, check_edges(parent, all, false, "destinations"));

    const bool is_weighted = weights != MPI_UNWEIGHTED;
    const size_t ranks = (size_t)parent->size;
    size_t *const counts = calloc(2, ranks * sizeof *counts + (size_t)all.count * sizeof(edge_end));
    NEED_ON(comm, check_memory(counts));
    edge_end *const ends = (edge_end *)(counts + 2 * ranks);
    size_t count = 0;
    for (int i = 0, edge = 0; i < n; i++) {
        for (const int end = edge + degrees[i]; edge < end; edge++) {
            const int weight = is_weighted ? weights[edge] : 0;
            ends[count++] = (edge_end){sources[i], edge, true, destinations[edge], weight};
            ends[count++] = (edge_end){destinations[edge], edge, false, sources[i], weight};
        }
    }
    const int code = deliver(parent, ends, count, counts, is_weighted, newcomm);
    free(counts);
    return END_ON(comm, code);
}

ENTRY(Dist_graph_neighbors_count, MPI_Comm comm, int *indegree, int *outdegree, int *weighted)
{
    communicator *found = NULL;
    const topology *graph = NULL;
    NEED_ON(comm, topology_find(comm, MPI_DIST_GRAPH, &found, &graph));
    NEED_ON(comm, GIVE(indegree, graph->sources.count));
    NEED_ON(comm, GIVE(outdegree, graph->destinations.count));
    return END_ON(comm, GIVE(weighted, graph->sources.weights != NULL));
}

ENTRY(Dist_graph_neighbors, MPI_Comm comm, int maxindegree, int sources[], int *sourceweights,
      int maxoutdegree, int destinations[], int *destweights)
{
    communicator *found = NULL;
    const topology *graph = NULL;
    NEED_ON(comm, topology_find(comm, MPI_DIST_GRAPH, &found, &graph));
    NEED_ON(comm, give_neighbors(graph->sources, maxindegree, sources, sourceweights));
    return END_ON(comm,
                  give_neighbors(graph->destinations, maxoutdegree, destinations, destweights));
}
