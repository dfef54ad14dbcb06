/* A collective that moves data is described by the block that one rank has for another. */
#ifndef INMEM_BLOCKS_H
#define INMEM_BLOCKS_H

#include "collectives.h"

typedef struct {
    char *start;
    size_t bytes;
} block;

static inline bool is_one_of(const ferry_call *call, ferry_collective even, ferry_collective uneven)
{
    return call->collective == even || call->collective == uneven;
}

static inline bool gathers(const ferry_call *call)
{
    return is_one_of(call, FERRY_GATHER, FERRY_GATHERV);
}

static inline bool gathers_for_all(const ferry_call *call)
{
    return is_one_of(call, FERRY_ALLGATHER, FERRY_ALLGATHERV);
}

static inline bool scatters(const ferry_call *call)
{
    return is_one_of(call, FERRY_SCATTER, FERRY_SCATTERV);
}

static inline bool root_sends(const ferry_call *call)
{
    return call->collective == FERRY_BCAST || scatters(call);
}

static inline bool transposes(const ferry_call *call)
{
    return is_one_of(call, FERRY_ALLTOALL, FERRY_ALLTOALLV);
}

static inline bool shares_differ(const ferry_call *call)
{
    return is_one_of(call, FERRY_GATHERV, FERRY_ALLGATHERV) ||
           is_one_of(call, FERRY_SCATTERV, FERRY_ALLTOALLV);
}

/* Whether a sender has another block for each receiver, and so needs a lane for each. */
static inline bool is_personal(const ferry_call *call)
{
    return scatters(call) || transposes(call);
}

static inline bool flows(const ferry_call *call, int from, int to)
{
    if (root_sends(call))
        return from == call->root;
    return !gathers(call) || to == call->root;
}

static inline block share(const ferry_call *call, const void *buffer, const size_t *counts,
                          const size_t *offsets, int rank)
{
    const size_t count = counts ? counts[rank] : call->count;
    const size_t offset = counts ? offsets[rank] : (size_t)rank * count;
    if (count == 0)
        return (block){0};
    return (block){(char *)buffer + offset * call->element_bytes, count * call->element_bytes};
}

static inline block sent(const collective_state *self, const ferry_call *call, int to)
{
    if (!flows(call, self->rank, to))
        return (block){0};
    return share(call, call->in, call->in_counts, call->in_offsets, is_personal(call) ? to : 0);
}

static inline block received(const collective_state *self, const ferry_call *call, int from)
{
    if (!flows(call, from, self->rank))
        return (block){0};
    return share(call, call->out, call->out_counts, call->out_offsets, root_sends(call) ? 0 : from);
}

/* This rank receives from the ranks from the first of these to below the second. */
static inline int first_sender(const ferry_call *call)
{
    return root_sends(call) ? call->root : 0;
}

static inline int senders_end(const collective_state *self, const ferry_call *call)
{
    if (root_sends(call))
        return call->root + 1;
    return gathers(call) && self->rank != call->root ? 0 : self->size;
}

/* Whether any other rank receives from this one. */
static inline bool has_receivers(const collective_state *self, const ferry_call *call)
{
    return root_sends(call) ? self->rank == call->root : !gathers(call) || self->rank != call->root;
}

/* Starts the only round of a short call, in which a rank waits for its senders alone. */
static inline ferry_status publish_short(collective_state *self, const ferry_call *call, step next)
{
    return root_sends(call) || gathers(call)
               ? round_publish_for(self, call, first_sender(call), senders_end(self, call), next)
               : round_publish(self, call, next);
}

/* ---- move.c ---- */

/* Whether blocks of that length are staged without a look at the other ranks' buffers. */
bool move_is_short(const collective_state *self, const ferry_call *call, size_t bytes);
ferry_status move_equal_shares(collective_state *self, const ferry_call *call);
/* The first step of the protocol for long blocks. */
ferry_status move_long(collective_state *self, const ferry_call *call);
/* Fails the world unless the sender gives as many bytes as the receiver wants. */
ferry_status move_compare(const collective_state *self, const ferry_call *call, int from, int to,
                          size_t given, size_t wanted);

#endif
