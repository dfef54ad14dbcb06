/* Runs the collectives among neighbors, and those between two groups, as one message for each pair
 * of ranks. A group first combines its inputs at its rank 0, which alone then sends. */
#include "base/staging.h"
#include "collectives/collective.h"

/* The ranks that one buffer's blocks go to or come from. */
typedef struct {
    int count;
    const int *listed; /* or else they are consecutive */
    int first;
} peer_list;

static peer_list peers_of(const collective *c, bool sends)
{
    const communicator *const comm = c->comm;
    if (c->is_among_neighbors) {
        const neighbor_list *const list =
            sends ? &comm->topology->destinations : &comm->topology->sources;
        return (peer_list){list->count, list->ranks, 0};
    }
    if ((sends ? &c->send : &c->receive)->count == 0)
        return (peer_list){0};
    if (sends ? root_receives(c->kind) : root_sends(c->kind))
        return (peer_list){1, NULL, comm->first_peer + c->root};
    return (peer_list){is_reduction(c->kind) && !sends ? 1 : comm->peers, NULL, comm->first_peer};
}

static void count_received(void *context, const ferry_message *got)
{
    collective *const c = context;
    c->received =
        got->status == FERRY_OK && c->received != SIZE_MAX ? c->received + got->bytes : SIZE_MAX;
}

static void post(collective *c, bool sends, uintptr_t base)
{
    const blocks *const buffer = sends ? &c->send : &c->receive;
    const peer_list peers = peers_of(c, sends);
    /* Both neighbors along a grid's dimension may be one rank. Its first receive is from below, and
     * so must match what was sent upwards. */
    const int swap = sends && c->is_among_neighbors && c->comm->topology->kind == MPI_CART;
    for (int turn = 0; turn < peers.count; turn++) {
        const int i = turn ^ swap;
        const int peer = peers.listed ? peers.listed[i] : peers.first + i;
        const size_t block = buffer->count > 1 ? (size_t)i : 0;
        if (peer == MPI_PROC_NULL)
            continue;
        void *const place = (void *)(base + buffer->offsets[block]);
        const size_t bytes = buffer->bytes[block];
        ferry_request *step = NULL;
        const ferry_status status =
            sends ? ferry_isend_aside(c->comm->ferry, place, bytes, peer, c->tag, false, &step)
                  : ferry_irecv_aside(c->comm->ferry, place, bytes, peer, c->tag, &step);
        step_add(c->whole, status, &step, sends ? NULL : count_received, c);
    }
}

static void send_partial(void *context, const ferry_message *got)
{
    collective *const c = context;
    if (got->status == FERRY_OK && c->partial)
        post(c, true, (uintptr_t)c->partial);
}

int exchange_start(collective *c, ferry_request **running)
{
    communicator *const comm = c->comm;
    const bool combines = is_reduction(c->kind) && c->send.count > 0;
    if (combines && comm->rank == 0 && !c->partial) {
        c->partial = staging_take(c->send.bytes[0]);
        TRY(check_memory(c->partial));
    }
    TRY(from_ferry(ferry_compound_begin(comm->ferry, &c->whole)));
    c->tag = TAG_FIRST_EXCHANGE + (int)(comm->exchanges++ % TAG_RANGE);
    c->received = 0;
    ferry_lock(process.world);
    post(c, false, c->receive.base);
    if (combines) {
        ferry_request *step = NULL;
        step_add(c->whole,
                 ferry_ireduce(comm->local, (const void *)c->send.base, c->partial, c->elements,
                               c->how.type, c->how.op, 0, &step),
                 &step, send_partial, c);
    } else {
        post(c, true, c->send.base);
    }
    ferry_compound_close(c->whole);
    *running = c->whole;
    ferry_unlock(process.world);
    return MPI_SUCCESS;
}

int exchange_check(const collective *c)
{
    size_t expected = 0;
    for (size_t i = 0; i < c->receive.count; i++)
        expected += c->receive.bytes[i];
    TRY(REQUIRE(c->received != SIZE_MAX, MPI_ERR_TRUNCATE,
                "a rank sent a longer block than this one receives"));
    return REQUIRE(c->received == expected, MPI_ERR_COUNT,
                   "this rank receives %zu bytes, but was sent %zu", expected, c->received);
}
