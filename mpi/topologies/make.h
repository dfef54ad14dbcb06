/* What the calls of grids and of graphs share. Ranks are never reordered. */
#ifndef MPI_TOPOLOGIES_MAKE_H
#define MPI_TOPOLOGIES_MAKE_H

#include "communicators/communicator.h"

#include <string.h>

/* Collective: splits the parent, and gives this rank's part, if it has one, a topology with room
 * for that many numbers. Otherwise *made is NULL. */
static inline int topology_create(communicator *parent, int color, int kind, size_t room,
                                  MPI_Comm *newcomm, topology **made)
{
    topology *const blank = calloc(1, sizeof *blank + room * sizeof(int));
    TRY(check_memory(blank));
    blank->holders = 1;
    blank->kind = kind;
    const int code = communicator_split(parent, color, 0, newcomm);
    *made = code == MPI_SUCCESS && color != MPI_UNDEFINED ? blank : NULL;
    if (*made)
        communicator_of(*newcomm)->topology = blank;
    else
        free(blank);
    return code;
}

static inline int topology_find(MPI_Comm handle, int kind, communicator **comm,
                                const topology **found)
{
    TRY(communicator_find(handle, comm));
    *found = (*comm)->topology;
    return REQUIRE(*found && (*found)->kind == kind, MPI_ERR_TOPOLOGY,
                   "the communicator has no %s topology",
                   kind == MPI_CART    ? "Cartesian"
                   : kind == MPI_GRAPH ? "graph"
                                       : "distributed graph");
}

/* Copies to an array of the program's as many numbers as it has room for. */
static inline int give_numbers(int *place, int room, const int *from, int count, const char *name)
{
    count = count < room ? count : room;
    TRY(check_array(place, count, name));
    for (int i = 0; i < count; i++)
        place[i] = from[i];
    return MPI_SUCCESS;
}

#endif
