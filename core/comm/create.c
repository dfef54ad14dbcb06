/* Makes and unmakes communicators, with the hidden ones for their two levels. */
#include "comm/create.h"

#include "base/error.h"
#include "collectives/collectives.h"
#include "comm/context.h"
#include "comm/select_plugins.h"
#include "comm/topology.h"
#include "runtime/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ferry_status number_hosts(ferry_comm *comm)
{
    const world *const w = comm->world;
    struct {
        int index, ranks;
    } *const seen = calloc((size_t)w->size, sizeof *seen);
    if (!seen)
        return error_memory("a communicator");
    for (int rank = 0; rank < comm->size; rank++) {
        const int host = w->members[comm->world_ranks[rank]].host;
        if (seen[host].ranks == 0)
            seen[host].index = comm->host_count++;
        comm->hosts[rank] = seen[host].index;
        comm->local_ranks[rank] = seen[host].ranks++;
    }
    free(seen);
    return FERRY_OK;
}

void comm_deallocate(ferry_comm *comm)
{
    if (comm->micro)
        comm->micro->destroy(comm->micro);
    if (comm->engine)
        collectives_detach(comm);
    recorder_forget(&comm->world->recorder, comm);
    context_release(comm);
    list_remove(&comm->link);
    free(comm->bindings);
    free(comm->domains);
    free(comm->spare_arrays);
    free(comm->group.entries);
    free(comm);
}

static void destroy(ferry_comm *comm)
{
    world *const w = comm->world;
    comm->references = 1; /* so that what is freed with it cannot free it again */
    comm->is_freed = true;
    collectives_start_closing(comm);
    if (comm->references > 1) { /* it comes here again at the closing's end */
        comm->references--;
        return;
    }

    ferry_comm *const held[] = {comm->within_host, comm->within_domain, comm->across_domains,
                                comm->lender};
    const uint32_t context = comm->contexts[comm->rank];
    const bool was_the_programs = !comm->hidden || comm->micro;
    if (comm->micro)
        comm->micro->destroy(comm->micro); /* its receives go before the transport does */
    comm->micro = NULL;
    detach_plugins(comm);
    comm_deallocate(comm);
    for (size_t i = 0; i < sizeof held / sizeof(ferry_comm *); i++)
        if (held[i])
            comm_release(held[i]);
    if (was_the_programs)
        context_sweep(w, context);
}

ferry_status comm_allocate(world *w, int size, const int *world_ranks, const char *name,
                           ferry_comm **created)
{
    /* Its four arrays follow it. */
    const size_t n = (size_t)size;
    ferry_comm *const comm = calloc(1, sizeof *comm + n * (3 * sizeof(int) + sizeof(uint32_t)));
    if (!comm)
        return error_memory("a communicator");
    int *const arrays = (int *)(comm + 1);
    *comm = (ferry_comm){.world = w,
                         .size = size,
                         .plain_ranks = size,
                         .timeout = w->timeout,
                         .world_ranks = arrays,
                         .hosts = arrays + n,
                         .local_ranks = arrays + 2 * n,
                         .contexts = (uint32_t *)(arrays + 3 * n),
                         .references = 1,
                         .destroy = destroy};
    list_init(&comm->link);
    list_init(&comm->claim);
    memcpy(comm->name, name, strnlen(name, sizeof comm->name - 1));
    for (int rank = 0; rank < size; rank++) {
        comm->world_ranks[rank] = world_ranks ? world_ranks[rank] : rank;
        if (comm->world_ranks[rank] == w->rank)
            comm->rank = rank;
    }

    ferry_status status = number_hosts(comm);
    if (status == FERRY_OK)
        status = context_claim(comm);
    if (status != FERRY_OK) {
        comm_deallocate(comm);
        return status;
    }
    list_append(&w->comms, &comm->link);
    *created = comm;
    return FERRY_OK;
}

/* Collective: makes a hidden communicator of the ranks of each domain, or with no `kind` one of the
 * domains' lowest ranks. The vote brings an error in one of them to all. */
static ferry_status derive_level(ferry_comm *comm, const int *domains, const char *kind,
                                 ferry_comm **level)
{
    int *const ranks = calloc((size_t)comm->size, sizeof *ranks);
    if (!ranks)
        return error_memory("a communicator");
    const int own = domains[comm->rank];
    int size = 0;
    for (int rank = 0; rank < comm->size; rank++)
        if (domains[rank] == (kind ? own : size))
            ranks[size++] = rank;

    char name[2 * NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s/%s", comm->name, kind ? kind : "leaders");
    bootstrap_group all = bootstrap_group_of(comm);
    const ferry_status status = kind || ranks[own] == comm->rank
                                    ? comm_derive(&all, size, ranks, name, true, level)
                                    : FERRY_OK;
    free(ranks);
    return bootstrap_vote(&all, status, 0);
}

/* All of a host's ranks start to use it at the same point: after the last vote. */
static void route_within_host(ferry_comm *comm)
{
    binding *const near = comm->within_host->transport;
    if ((near->slots->traits & FERRY_ROUTES_BY_PEER) && near->slots != comm->transport->slots)
        comm->near = near;
}

/* A hidden communicator gets levels as any other does. So they nest: hosts, nodes, caches. */
static ferry_status derive_levels(ferry_comm *comm)
{
    if (comm->host_count > 1 && comm->host_count < comm->size)
        TRY(derive_level(comm, comm->hosts, "host", &comm->within_host));
    const char *kind = NULL;
    TRY(topology_divide(comm, &kind));
    if (comm->domains) {
        if (comm->within_host)
            comm->within_domain = comm_retain(comm->within_host);
        else
            TRY(derive_level(comm, comm->domains, kind, &comm->within_domain));
        TRY(derive_level(comm, comm->domains, NULL, &comm->across_domains));
    }
    if (comm->within_host)
        route_within_host(comm);
    return FERRY_OK;
}

ferry_status comm_establish(bootstrap_group *all, ferry_comm *comm)
{
    TRY(select_plugins(all, comm));
    TRY(derive_levels(comm));
    return collectives_attach(comm);
}

static ferry_status allocate_part(ferry_comm *parent, int size, const int *ranks, const char *name,
                                  ferry_comm **created)
{
    int *const world_ranks = reallocarray(NULL, (size_t)size, sizeof *world_ranks);
    if (!world_ranks)
        return error_memory("a communicator");
    for (int rank = 0; rank < size; rank++)
        world_ranks[rank] = parent->world_ranks[ranks[rank]];
    const ferry_status status = comm_allocate(parent->world, size, world_ranks, name, created);
    free(world_ranks);
    return status;
}

/* After an error the world fails, and what was made stays in its list until it ends. */
ferry_status comm_derive(const bootstrap_group *among, int size, const int *ranks, const char *name,
                         bool hidden, ferry_comm **created)
{
    ferry_comm *const parent = among->carrier;
    world *const w = parent->world;
    ferry_comm *comm = NULL;
    ferry_status status = allocate_part(parent, size, ranks, name, &comm);
    if (status == FERRY_OK) {
        bootstrap_group all = *among;
        all.rank = comm->rank;
        all.size = size;
        all.carrier_ranks = ranks;
        const uint32_t mine = comm->contexts[comm->rank];
        comm->hidden = hidden;
        comm->timeout = parent->timeout;
        status = bootstrap_allgather(&all, &mine, comm->contexts, sizeof mine);
        if (status == FERRY_OK)
            status = comm_establish(&all, comm);
    }
    if (status != FERRY_OK)
        return failure_raise(w, status, w->rank, "cannot make the communicator %s: %s", name,
                             ferry_last_error());
    *created = comm;
    return FERRY_OK;
}
