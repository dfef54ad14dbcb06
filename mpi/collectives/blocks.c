/* Checks a collective's arguments, and turns its two buffers into blocks of bytes. */
#include "base/staging.h"
#include "collectives/collective.h"

#include <stdlib.h>

typedef enum { ONE_BLOCK, EQUAL_BLOCKS, VARIED_BLOCKS } content;

/* What the send buffer and the receive buffer hold. All others hold one block. */
static const content contents[][2] = {
    [FERRY_GATHER] = {ONE_BLOCK, EQUAL_BLOCKS},
    [FERRY_GATHERV] = {ONE_BLOCK, VARIED_BLOCKS},
    [FERRY_ALLGATHER] = {ONE_BLOCK, EQUAL_BLOCKS},
    [FERRY_ALLGATHERV] = {ONE_BLOCK, VARIED_BLOCKS},
    [FERRY_SCATTER] = {EQUAL_BLOCKS, ONE_BLOCK},
    [FERRY_SCATTERV] = {VARIED_BLOCKS, ONE_BLOCK},
    [FERRY_ALLTOALL] = {EQUAL_BLOCKS, EQUAL_BLOCKS},
    [FERRY_ALLTOALLV] = {VARIED_BLOCKS, VARIED_BLOCKS},
};

static content content_of(const collective *c, const blocks *buffer)
{
    return contents[c->kind][buffer == &c->receive];
}

static int refuse_reach(void)
{
    return FAIL(MPI_ERR_COUNT, "the shares reach further than memory can");
}

/* ---- Finding the blocks --------------------------------------------------------------------- */

static void keep(span *place, span found)
{
    *place = found;
    datatype_hold(found.type);
}

static int find_block(const side *given, content holds, bool has_types, size_t i, span *found)
{
    const bool varies = holds == VARIED_BLOCKS;
    const MPI_Count count = varies ? number_at(given->counts, i) : given->count;
    type_info *type = NULL;
    if (has_types && count == 0) /* programs leave such a block's type unset */
        return MPI_SUCCESS;
    TRY(datatype_find(has_types ? given->types[i] : given->type, &type));
    TRY(check_count(count));
    MPI_Aint offset = varies && count > 0 ? number_at(given->displacements, i) : 0;
    if ((!varies && __builtin_mul_overflow(i, count, &offset)) ||
        __builtin_mul_overflow(offset, has_types ? 1 : type->extent, &offset) ||
        __builtin_mul_overflow(count, type->size, &(MPI_Aint){0}))
        return refuse_reach();
    TRY(span_measure((uintptr_t)given->buffer + (uintptr_t)offset, count, type, found));
    /* Only displacements that are in bytes, or wide, can be addresses. */
    span first = *found;
    first.address -= has_types || given->displacements.is_wide ? 0 : (uintptr_t)offset;
    return span_check(first);
}

static int find_blocks(const collective *c, const side *given, bool has_types, blocks *buffer)
{
    const content holds = content_of(c, buffer);
    if (buffer->count == 0)
        return MPI_SUCCESS;
    TRY(check_not_in_place(given->buffer));
    TRY(REQUIRE(holds != VARIED_BLOCKS ||
                    (given->counts.at && given->displacements.at && (given->types || !has_types)),
                MPI_ERR_ARG, "the array of counts, displacements or types is NULL"));
    const topology *const graph =
        c->is_among_neighbors && holds != ONE_BLOCK ? c->comm->topology : NULL;
    for (size_t i = 0; i < buffer->count; i++) {
        span found = {0};
        if (!graph ||
            (buffer == &c->send ? graph->destinations : graph->sources).ranks[i] != MPI_PROC_NULL)
            TRY(find_block(given, holds, has_types, i, &found));
        keep(&buffer->spans[i], found);
    }
    return MPI_SUCCESS;
}

static size_t own_index(const collective *c, const blocks *buffer)
{
    return content_of(c, buffer) == ONE_BLOCK ? 0 : (size_t)c->comm->rank;
}

static int find_moved(collective *c, const collective_call *call)
{
    blocks *const send = &c->send;
    blocks *const receive = &c->receive;
    const bool has_own_share =
        !c->comm->local && !c->is_among_neighbors && send->count > 0 && receive->count > 0;
    if (has_own_share && root_sends(c->kind) && call->receive.buffer == MPI_IN_PLACE) {
        TRY(find_blocks(c, &call->send, false, send));
        keep(&receive->spans[0], send->spans[c->comm->rank]);
        c->keeps_result_staged = true;
        return MPI_SUCCESS;
    }
    TRY(find_blocks(c, &call->receive, call->has_types, receive));
    if (has_own_share && !root_sends(c->kind) && call->send.buffer == MPI_IN_PLACE) {
        for (size_t i = 0; i < send->count; i++)
            keep(&send->spans[i],
                 receive->spans[content_of(c, send) == ONE_BLOCK ? (size_t)c->comm->rank : i]);
        return MPI_SUCCESS;
    }
    TRY(find_blocks(c, &call->send, call->has_types, send));
    if (!has_own_share)
        return MPI_SUCCESS;
    const size_t sent = send->spans[own_index(c, send)].bytes;
    const size_t received = receive->spans[own_index(c, receive)].bytes;
    return REQUIRE(sent == received, sent > received ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
                   "this rank's share is sent as %zu bytes but received as %zu; each count is that "
                   "of one rank's share",
                   sent, received);
}

/* Gives the count of the input, and sets that of the result in `receive`. */
static int count_shares(collective *c, side *receive, MPI_Count *total)
{
    const bool varies = c->kind == FERRY_REDUCE_SCATTERV;
    TRY(REQUIRE(!varies || receive->counts.at, MPI_ERR_ARG, "`recvcounts` is NULL"));
    const MPI_Count each = receive->count;
    *total = 0;
    for (int rank = 0; rank < c->comm->size; rank++) {
        const MPI_Count count = varies ? number_at(receive->counts, (size_t)rank) : each;
        TRY(check_count(count));
        if (rank == c->comm->rank) {
            receive->count = count;
            c->skipped = c->comm->local ? (size_t)*total * c->how.bytes : 0;
        }
        c->shares[rank] = (size_t)count * c->how.parts;
        if (__builtin_add_overflow(*total, count, total))
            return refuse_reach();
    }
    return MPI_SUCCESS;
}

static int find_reduced(collective *c, const collective_call *call)
{
    side send = call->send, receive = call->receive;
    type_info *type = NULL;
    if (c->send.count + c->receive.count == 0)
        return MPI_SUCCESS;
    TRY(REQUIRE(!c->comm->local || (c->kind != FERRY_SCAN && c->kind != FERRY_EXSCAN), MPI_ERR_COMM,
                "a scan is not for an intercommunicator"));
    TRY(datatype_find(send.type, &type));
    if (c->kind != FERRY_REDUCE_SCATTERV)
        TRY(check_count(send.count));
    TRY(op_find(call->op, type, &c->how, &c->binding));
    c->padded_pair = c->how.is_padded ? type->basic : NULL;
    if (c->kind == FERRY_REDUCE_SCATTER || c->kind == FERRY_REDUCE_SCATTERV)
        TRY(count_shares(c, &receive, &send.count));
    TRY(measure_elements(send.count, c->how.bytes, &(size_t){0}));
    c->elements = (size_t)(c->comm->local ? send : receive).count * c->how.parts;
    if (send.buffer == MPI_IN_PLACE && c->receive.count > 0 && !c->comm->local)
        send.buffer = receive.buffer;
    if (c->kind == FERRY_EXSCAN && c->comm->rank == 0)
        c->receive.count = 0;
    TRY(find_blocks(c, &receive, false, &c->receive));
    return find_blocks(c, &send, false, &c->send);
}

/* ---- Staging -------------------------------------------------------------------------------- */

static size_t bytes_for_ferry(const collective *c, const span *block)
{
    return c->padded_pair ? block->bytes / c->padded_pair->size * c->how.bytes : block->bytes;
}

static int stage(blocks *buffer)
{
    size_t total = 0;
    if (buffer->staged)
        return MPI_SUCCESS;
    for (size_t i = 0; i < buffer->count; i++) {
        buffer->offsets[i] = total;
        if (__builtin_add_overflow(total, buffer->bytes[i], &total))
            return refuse_reach();
    }
    buffer->staged = staging_take(total);
    buffer->base = (uintptr_t)buffer->staged;
    return check_memory(buffer->staged);
}

int collective_stage_all(collective *c)
{
    TRY(stage(&c->send));
    return stage(&c->receive);
}

/* Returns whether the blocks serve as they lie. */
static bool locate(const collective *c, blocks *buffer)
{
    const bool must_adjoin =
        content_of(c, buffer) == EQUAL_BLOCKS && !c->is_among_neighbors && !c->comm->local;
    bool serves = !c->padded_pair;
    buffer->base = UINTPTR_MAX;
    for (size_t i = 0; i < buffer->count; i++) {
        const span *const block = &buffer->spans[i];
        buffer->bytes[i] = bytes_for_ferry(c, block);
        if (block->bytes > 0 && block->address < buffer->base)
            buffer->base = block->address;
    }
    buffer->base = buffer->base == UINTPTR_MAX ? 0 : buffer->base;
    for (size_t i = 0; i < buffer->count; i++) {
        const span *const block = &buffer->spans[i];
        buffer->offsets[i] = block->bytes > 0 ? block->address - buffer->base : 0;
        serves &= !block->type && (!must_adjoin || buffer->offsets[i] == i * block->bytes);
    }
    return serves || buffer->count == 0;
}

static int locate_both(collective *c)
{
    const bool send_serves = locate(c, &c->send);
    bool receive_serves = locate(c, &c->receive) && (send_serves || !c->keeps_result_staged);
    if (c->kind == FERRY_REDUCE_SCATTER || c->kind == FERRY_REDUCE_SCATTERV) {
        /* In place, Ferry would leave the result at this rank's share, and not at the start. */
        receive_serves &= !c->comm->local && c->send.base != c->receive.base;
        if (c->comm->local)
            c->receive.bytes[0] = c->send.bytes[0];
    }
    if (!send_serves)
        TRY(stage(&c->send));
    return receive_serves ? MPI_SUCCESS : stage(&c->receive);
}

void blocks_copy(direction way, const collective *c, const blocks *buffer)
{
    for (size_t i = 0; buffer->staged && i < buffer->count; i++) {
        const span *const block = &buffer->spans[i];
        const uintptr_t place =
            buffer->base + buffer->offsets[i] + (way == UNPACK ? c->skipped : 0);
        if (c->padded_pair)
            pairs_copy(way == PACK ? place : block->address, way == PACK ? block->address : place,
                       block->bytes / c->padded_pair->size, c->padded_pair);
        else
            span_copy(way, block, 0, block->bytes, (void *)place);
    }
}

/* ---- The whole ------------------------------------------------------------------------------ */

/* How many blocks each buffer has on this rank. */
static int count_blocks(const collective_call *call, const communicator *comm, size_t counts[2])
{
    const ferry_collective kind = call->kind;
    const topology *const graph = call->is_among_neighbors ? comm->topology : NULL;
    TRY(REQUIRE(graph || !call->is_among_neighbors, MPI_ERR_TOPOLOGY,
                "the communicator has no topology"));
    const int peers[2] = {graph ? graph->destinations.count : comm->peers,
                          graph ? graph->sources.count : comm->peers};
    for (int i = 0; i < 2; i++)
        counts[i] = kind == FERRY_BARRIER            ? 0
                    : contents[kind][i] == ONE_BLOCK ? 1
                                                     : (size_t)peers[i];
    if (!root_sends(kind) && !root_receives(kind))
        return MPI_SUCCESS;

    const bool is_in_roots_group =
        comm->local && (call->root == MPI_ROOT || call->root == MPI_PROC_NULL);
    const bool is_root = call->root == (comm->local ? MPI_ROOT : comm->rank);
    if (!is_in_roots_group)
        TRY(check_rank(comm, call->root, "root", MPI_ERR_ROOT));
    if (!is_root)
        counts[root_receives(kind)] = 0;
    if (is_in_roots_group || (is_root && kind == FERRY_BCAST))
        counts[root_sends(kind)] = 0;
    return MPI_SUCCESS;
}

static void *carve(blocks *buffer, size_t count, void *room)
{
    *buffer = (blocks){count, .spans = room};
    buffer->bytes = (size_t *)(buffer->spans + count);
    buffer->offsets = buffer->bytes + count;
    return buffer->offsets + count;
}

int collective_prepare(const collective_call *call, communicator *comm, collective **made)
{
    size_t counts[2];
    TRY(count_blocks(call, comm, counts));
    const bool scatters = call->kind == FERRY_REDUCE_SCATTER || call->kind == FERRY_REDUCE_SCATTERV;
    const size_t arrays = (counts[0] + counts[1]) * (sizeof(span) + 2 * sizeof(size_t)) +
                          (scatters ? (size_t)comm->size * sizeof(size_t) : 0);
    collective *const c = *made = malloc(sizeof *c + arrays);
    TRY(check_memory(c));
    *c = (collective){call->kind, call->root, call->is_among_neighbors, .comm = comm};
    c->shares = carve(&c->receive, counts[1], carve(&c->send, counts[0], memset(c + 1, 0, arrays)));
    TRY(is_reduction(c->kind) ? find_reduced(c, call) : find_moved(c, call));
    return locate_both(c);
}

static void release(const blocks *buffer)
{
    for (size_t i = 0; i < buffer->count; i++)
        datatype_drop(buffer->spans[i].type);
    staging_give_back(buffer->staged);
}

void collective_destroy(collective *c)
{
    if (!c)
        return;
    release(&c->send);
    release(&c->receive);
    staging_give_back(c->partial);
    op_release(c->binding);
    free(c);
}
