/* Works out which ranks a request is waiting for. */
#include "fault/awaited.h"

void rank_set_add(rank_set *set, int rank)
{
    for (int i = 0; i < set->count; i++)
        if (set->ranks[i] == rank)
            return;
    if (set->count < RANKS_NAMED)
        set->ranks[set->count++] = rank;
    else
        set->more = true;
}

bool awaited_by(const ferry_request *request, int rank)
{
    if (request_is_transfer(request))
        return request->transfer.rank == rank;
    if (request->kind != REQUEST_CALL || !request->task.view)
        return false;
    const ferry_plugin_descriptor *const slots = binding_of(request->task.view)->slots;
    return slots->awaits && slots->awaits(&request->call, rank);
}

void awaited_add(rank_set *set, const ferry_request *request)
{
    const ferry_comm *const comm = request->comm;
    if (request_is_transfer(request) && request->transfer.rank != FERRY_ANY_SOURCE)
        rank_set_add(set, comm->world_ranks[request->transfer.rank]);
    if (request->kind == REQUEST_CALL && request->task.view)
        for (int rank = 0; rank < comm->size && !set->more; rank++)
            if (awaited_by(request, rank))
                rank_set_add(set, comm->world_ranks[rank]);
}

rank_set awaited_ranks(const ferry_request *request)
{
    const world *const w = request->comm->world;
    rank_set all = {0};
    awaited_add(&all, request);
    LIST_EACH (const ferry_request, step, &w->pending, link)
        if (request_is_part_of(step, request))
            awaited_add(&all, step);
    /* A collective that waits its turn waits for whatever those ahead of it do. */
    if (all.count == 0 && request->kind == REQUEST_CALL)
        LIST_EACH (const ferry_request, step, &w->pending, link)
            if (request_whole(step)->kind == REQUEST_CALL &&
                request_whole(step)->comm == request->comm)
                awaited_add(&all, step);
    return all;
}
