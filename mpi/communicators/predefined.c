/* MPI_COMM_WORLD and MPI_COMM_SELF, whose handlers take errors even before MPI has started. */
#include "communicators/communicator.h"

#include <stdlib.h>

#define PREDEFINED(comm)                                                               \
    {                                                                                  \
        .handle = (comm), .name = #comm, .handler = MPI_ERRORS_ARE_FATAL, .holders = 1 \
    }

communicator communicators_predefined[2] = {PREDEFINED(MPI_COMM_WORLD), PREDEFINED(MPI_COMM_SELF)};

int communicators_open(void)
{
    communicator *const world = communicator_of(MPI_COMM_WORLD);
    world->ferry = process.world;
    world->rank = ferry_rank(process.world);
    world->size = world->peers = ferry_size(process.world);
    world->world_ranks = calloc((size_t)world->size, sizeof(int));
    TRY(check_memory(world->world_ranks));
    for (int rank = 0; rank < world->size; rank++)
        world->world_ranks[rank] = rank;

    communicator *const self = communicator_of(MPI_COMM_SELF);
    self->size = self->peers = 1;
    self->world_ranks = &world->world_ranks[world->rank];
    return from_ferry(ferry_comm_create(process.world, self->world_ranks, 1, 0, &self->ferry));
}
