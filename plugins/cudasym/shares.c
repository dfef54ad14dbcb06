/* Lists the shares of a collective as messages. The nccl plugin is built with this file too. */
#include "shares.h"

/* One share of a buffer that has one for every rank, or else all of the buffer. */
static ferry_group_entry share_of(const ferry_call *call, bool sends, bool has_shares, int rank)
{
    const size_t *const counts = sends ? call->in_counts : call->out_counts;
    const size_t *const offsets = sends ? call->in_offsets : call->out_offsets;
    const size_t count = counts ? counts[rank] : call->count;
    const size_t offset = counts ? offsets[rank] : has_shares ? (size_t)rank * count : 0;
    char *const base = sends ? (char *)call->in : call->out;
    return (ferry_group_entry){.buffer = count > 0 ? base + offset * call->element_bytes : NULL,
                               .bytes = count * call->element_bytes,
                               .rank = rank,
                               .sends = sends};
}

size_t shares_as_messages(const ferry_call *call, ferry_group_entry *entries)
{
    const ferry_view *const view = call->task.view;
    const ferry_collective kind = call->collective;
    const bool gathers = kind == FERRY_GATHER || kind == FERRY_GATHERV || kind == FERRY_REDUCE;
    const bool scatters = kind == FERRY_SCATTER || kind == FERRY_SCATTERV || kind == FERRY_BCAST;
    const bool deals =
        kind == FERRY_SCATTER || kind == FERRY_ALLTOALL || kind == FERRY_REDUCE_SCATTER;
    const bool collects = kind == FERRY_GATHER || kind == FERRY_ALLTOALL || kind == FERRY_ALLGATHER;
    const bool is_root = view->rank == call->root;
    size_t count = 0;
    for (int rank = 0; rank < view->size; rank++) {
        if (gathers ? rank == call->root : is_root || !scatters)
            entries[count++] = share_of(call, true, deals, rank);
        if (scatters ? rank == call->root : is_root || !gathers)
            entries[count++] = share_of(call, false, collects, rank);
    }
    return count;
}
