/* A collective that moves data is described by the block that one rank has for another. */
#ifndef INMEM_BLOCKS_H
#define INMEM_BLOCKS_H

#include "collectives.h"

typedef struct {
    char *start;
    size_t bytes;
} block;

static INLINED bool gathers(role me)
{
    return me.kind == FERRY_GATHER || me.kind == FERRY_GATHERV;
}

static INLINED bool gathers_for_all(role me)
{
    return me.kind == FERRY_ALLGATHER || me.kind == FERRY_ALLGATHERV;
}

static INLINED bool scatters(role me)
{
    return me.kind == FERRY_SCATTER || me.kind == FERRY_SCATTERV;
}

static INLINED bool root_sends(role me)
{
    return me.kind == FERRY_BCAST || scatters(me);
}

static INLINED bool is_rooted(role me)
{
    return root_sends(me) || gathers(me);
}

static INLINED bool transposes(role me)
{
    return me.kind == FERRY_ALLTOALL || me.kind == FERRY_ALLTOALLV;
}

static INLINED bool shares_differ(role me)
{
    return me.kind == FERRY_GATHERV || me.kind == FERRY_ALLGATHERV || me.kind == FERRY_SCATTERV ||
           me.kind == FERRY_ALLTOALLV;
}

/* Whether a sender has another block for each receiver, and so needs a lane for each. */
static INLINED bool is_personal(role me)
{
    return scatters(me) || transposes(me);
}

/* A sender has none for itself. */
static INLINED size_t lane_count(role me)
{
    return is_personal(me) ? (size_t)me.size - 1 : 1;
}

static INLINED size_t lane_of(role me, int from, int to)
{
    return is_personal(me) ? (size_t)(to - (to > from)) : 0;
}

static INLINED bool flows(role me, int from, int to)
{
    return root_sends(me) ? from == me.root : !gathers(me) || to == me.root;
}

/* A buffer is NULL only if all its blocks are empty, and nobody looks at where those start. */
static INLINED block elements(role me, const void *buffer, size_t offset, size_t count)
{
    return (block){(char *)((uintptr_t)buffer + offset * me.call->element_bytes),
                   count * me.call->element_bytes};
}

static INLINED block sent(role me, int to)
{
    const ferry_call *const call = me.call;
    if (!flows(me, me.rank, to))
        return elements(me, call->in, 0, 0);
    if (!is_personal(me))
        return elements(me, call->in, 0, call->count);
    return shares_differ(me) ? elements(me, call->in, call->in_offsets[to], call->in_counts[to])
                             : elements(me, call->in, (size_t)to * call->count, call->count);
}

static INLINED block received(role me, int from)
{
    const ferry_call *const call = me.call;
    if (!flows(me, from, me.rank))
        return elements(me, call->out, 0, 0);
    if (root_sends(me))
        return elements(me, call->out, 0, call->count);
    return shares_differ(me)
               ? elements(me, call->out, call->out_offsets[from], call->out_counts[from])
               : elements(me, call->out, (size_t)from * call->count, call->count);
}

/* Whether any other rank receives from this one. */
static INLINED bool has_receivers(role me)
{
    return root_sends(me) ? me.rank == me.root : !gathers(me) || me.rank != me.root;
}

/* This rank receives from the ranks from the first of these to below the second. */
static INLINED int first_sender(role me)
{
    return root_sends(me) ? me.root : 0;
}

static INLINED int senders_end(role me)
{
    if (root_sends(me))
        return me.root + (me.rank != me.root);
    return gathers(me) && me.rank != me.root ? 0 : me.size;
}

/* Whether blocks of that length are staged without a look at the other ranks' buffers. */
static INLINED bool is_staged(const collective_state *self, role me, size_t bytes)
{
    return bytes <= self->inmem->staged_limit ||
           (bytes <= self->stage_bytes && bytes * lane_count(me) <= one_round_bytes(self, me.call));
}

/* Starts the only round of a short call, in which a rank waits for its senders alone. */
static INLINED void publish_blocks(collective_state *self, role me, step next)
{
    if (is_rooted(me))
        round_publish_for_some(self, me.call, first_sender(me), senders_end(me), next);
    else
        round_publish_for_all(self, me.call, next);
}

/* ---- move_long.c ---- */

/* The first steps. The first takes equal blocks in pieces, and the second chooses a protocol. */
ferry_status move_staged(collective_state *self, const ferry_call *call);
ferry_status move_long(collective_state *self, const ferry_call *call);

/* Fails the world, since the sender gives more or fewer bytes than the receiver wants. */
RARE ferry_status move_refuse_counts(const collective_state *self, const ferry_call *call, int from,
                                     int to, size_t given, size_t wanted);

#endif
