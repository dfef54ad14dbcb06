/* Splits a communicator by color. */
#include "comm/split.h"

#include "base/error.h"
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
    return comm_derive(comm, size, ranks, name, false, part);
}

ferry_status comm_split(ferry_comm *comm, int color, int key, ferry_comm **part)
{
    world *const w = comm->world;
    const split_entry mine = {.color = color, .key = key, .rank = comm->rank};
    split_entry *const entries = calloc((size_t)comm->size, sizeof *entries);
    int *const ranks = calloc((size_t)comm->size, sizeof *ranks);
    *part = NULL;
    const ferry_status status =
        entries && ranks ? split_with(comm, &mine, entries, ranks, part)
                         : failure_raise(w, FERRY_ERR_RESOURCE, w->rank,
                                         "rank %d is out of memory for a split", w->rank);
    free(ranks);
    free(entries);
    return status;
}
