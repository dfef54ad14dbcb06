/* Makes communicators from the ranks of another: by color, as a copy, or by a list. */
#include "comm/split.h"

#include "base/error.h"
#include "base/hash.h"
#include "collectives/collectives.h"
#include "comm/create.h"
#include "runtime/failure.h"
#include "runtime/wait.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int32_t color, key, rank;
} split_entry;

static int by_key_then_rank(const void *left, const void *right)
{
    const split_entry *const a = left;
    const split_entry *const b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->rank - b->rank;
}

/* An ordinary collective, so that a rank that calls something else is a mismatch. */
static ferry_status gather_entries(ferry_comm *comm, const split_entry *mine, split_entry *all)
{
    ferry_request request;
    request_init(&request, comm);
    request.call = (ferry_call){.collective = FERRY_ALLGATHER,
                                .type = FERRY_OPAQUE(sizeof *mine),
                                .element_bytes = sizeof *mine,
                                .count = 1,
                                .in = mine,
                                .out = all};
    (void)collective_start(&request);
    return wait_for(&request);
}

static ferry_status split_with(ferry_comm *comm, const split_entry *mine, split_entry *entries,
                               int *ranks, ferry_comm **part)
{
    char name[2 * NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s/%u", comm->name, ++comm->splits);
    TRY(gather_entries(comm, mine, entries));
    if (mine->color == FERRY_NO_COLOR)
        return FERRY_OK;

    int size = 0;
    for (int rank = 0; rank < comm->size; rank++)
        if (entries[rank].color == mine->color)
            entries[size++] = entries[rank];
    qsort(entries, (size_t)size, sizeof *entries, by_key_then_rank);
    for (int rank = 0; rank < size; rank++)
        ranks[rank] = entries[rank].rank;
    const bootstrap_group all = bootstrap_group_of(comm);
    return comm_derive(&all, size, ranks, name, false, part);
}

ferry_status comm_split(ferry_comm *comm, int color, int key, ferry_comm **part)
{
    world *const w = comm->world;
    const split_entry mine = {.color = color, .key = key, .rank = comm->rank};
    split_entry *const entries = reallocarray(NULL, (size_t)comm->size, sizeof *entries);
    int *const ranks = reallocarray(NULL, (size_t)comm->size, sizeof *ranks);
    *part = NULL;
    const ferry_status status =
        entries && ranks ? split_with(comm, &mine, entries, ranks, part)
                         : failure_raise(w, FERRY_ERR_RESOURCE, w->rank,
                                         "rank %d is out of memory for a split", w->rank);
    free(ranks);
    free(entries);
    return status;
}

ferry_status comm_start_dup(ferry_request *request, ferry_comm **copy)
{
    ferry_comm *const comm = request->comm;
    world *const w = comm->world;
    char name[2 * NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s/%u", comm->name, ++comm->splits);
    ferry_comm *made = NULL;
    ferry_status status = comm_allocate(w, comm->size, comm->world_ranks, name, &made);
    if (status == FERRY_OK)
        status = collectives_attach(made);
    if (status != FERRY_OK)
        return failure_raise(w, status, w->rank, "cannot make the communicator %s: %s", name,
                             ferry_last_error());
    made->lender = comm_retain(comm->lender ? comm->lender : comm);
    made->transport = comm->transport;
    made->near = comm->near;
    made->timeout = comm->timeout;
    *copy = made;
    request->call = (ferry_call){.collective = FERRY_ALLGATHER,
                                 .form = FERRY_NONBLOCKING,
                                 .type = FERRY_UINT32,
                                 .element_bytes = sizeof *made->contexts,
                                 .count = 1,
                                 .in = &made->contexts[made->rank],
                                 .out = made->contexts};
    return collective_start(request);
}

/* ---- By their members alone ----------------------------------------------------------------- */

static int by_value(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

/* `members` has the list in rising order. So ranks that differ only in its order still meet. */
static ferry_status create_with(bootstrap_group *members, const int *ranks, ferry_comm **created)
{
    ferry_comm *const parent = members->carrier;
    uint64_t list_hash = 0;
    members->rank = -1;
    for (int i = 0; i < members->size; i++) {
        const int rank = members->carrier_ranks[i];
        if (i > 0 && rank == members->carrier_ranks[i - 1])
            return error_set(FERRY_ERR_ARGUMENT, "comm_create: rank %d is listed twice", rank);
        if (rank == parent->rank)
            members->rank = i;
        list_hash = hash_word(list_hash, (uint64_t)ranks[i] + 1);
    }
    if (members->rank < 0)
        return error_set(FERRY_ERR_ARGUMENT,
                         "comm_create: this rank, %d, is not listed; only the members call it",
                         parent->rank);

    char name[2 * NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s/group-of-%d", parent->name, members->size);
    ferry_status status = bootstrap_vote(members, FERRY_OK, list_hash);
    if (status == FERRY_OK && !members->same_tokens)
        status = error_set(FERRY_ERR_MISMATCH, "its members give different lists of ranks");
    if (status != FERRY_OK)
        return failure_raise(parent->world, status, parent->world->rank,
                             "cannot make the communicator %s: %s", name, ferry_last_error());
    return comm_derive(members, members->size, ranks, name, false, created);
}

ferry_status comm_create(ferry_comm *parent, const int *ranks, int count, int tag,
                         ferry_comm **created)
{
    world *const w = parent->world;
    int *const sorted = reallocarray(NULL, (size_t)count, sizeof *sorted);
    if (!sorted)
        return failure_raise(w, FERRY_ERR_RESOURCE, w->rank,
                             "rank %d is out of memory for a communicator", w->rank);
    qsort(memcpy(sorted, ranks, (size_t)count * sizeof *ranks), (size_t)count, sizeof *sorted,
          by_value);
    bootstrap_group members = {.world = w,
                               .size = count,
                               .carrier = comm_retain(parent),
                               .carrier_ranks = sorted,
                               .kind = TRAFFIC_GROUP_SETUP,
                               .tag = tag};
    const ferry_status status = create_with(&members, ranks, created);
    comm_release(parent);
    free(sorted);
    return status;
}
