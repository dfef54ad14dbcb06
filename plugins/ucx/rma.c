/* Serves windows by remote memory access, where the network has it. A window is the core's memory,
 * and every rank's address and remote key for it. A key is unpacked on first use, since that takes
 * an endpoint. */
#include "transport.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    ucp_rkey_h key;
    bool written; /* since the last flush */
    operation flush;
} target;

/* What each rank tells the others. */
typedef struct {
    uint64_t base, has_atomics;
} part;

typedef struct window {
    struct window *next;
    ucp_mem_h handle;
    part *parts;
    records keys;
    int *written; /* the ranks whose target says so */
    int written_count;
    int unflushed;
    int size;
    target targets[];
} window;

static void forget_keys(window *w)
{
    for (int rank = 0; rank < w->size; rank++) {
        if (w->targets[rank].key)
            ucp_rkey_destroy(w->targets[rank].key);
        w->targets[rank].key = NULL;
    }
}

void rma_forget_keys(transport *t)
{
    for (window *w = t->windows; w; w = w->next)
        forget_keys(w);
}

static void destroy(transport *t, window *w)
{
    window **link = &t->windows;
    while (*link != w)
        link = &(*link)->next;
    *link = w->next;

    forget_keys(w);
    if (w->handle)
        ucp_mem_unmap(t->context, w->handle);
    free(w->parts);
    free(w->keys.all);
    free(w->written);
    free(w);
}

/* Each rank looks at its path to the next on another host, a ring that passes through them all.
 * Elsewhere than on these transports UCX imitates remote access with messages, and its imitation
 * ends the process when a peer dies. */
static ferry_status check_path(transport *t, const ferry_view *view)
{
    for (int step = 1; step < view->size; step++) {
        const int rank = (view->rank + step) % view->size;
        if (view->hosts[rank] == view->hosts[view->rank])
            continue;
        const peer_state *const next = &t->peers[view->peers[rank]];
        if (endpoint_to(t, view->peers[rank]) && !next->over_tcp &&
            (strncmp(next->lanes, "rc_", 3) == 0 || strncmp(next->lanes, "dc_", 3) == 0))
            return FERRY_OK;
        return t->core->error(FERRY_DECLINED, "UCX has no remote memory access over %s",
                              next->lanes);
    }
    return t->core->error(FERRY_DECLINED, "its ranks are on one host");
}

/* The world may fail in any exchange, and the worker is then gone; the context stays. */
static ferry_status publish(transport *t, window *w, ferry_region *region)
{
    /* The program's memory may be of a kind that cannot be pinned. An empty part is never read. */
    if (memory_map(t, region->bytes > 0 ? region->base : w, region->bytes > 0 ? region->bytes : 1,
                   &w->handle) != FERRY_OK)
        return FERRY_DECLINED;
    void *key = NULL;
    size_t key_bytes = 0;
    const ucs_status_t packed = ucp_rkey_pack(t->context, w->handle, &key, &key_bytes);
    if (packed != UCS_OK)
        return error_from_ucx(t, "make a window's key", packed, "");
    ferry_status status = records_exchange(region->view, key, key_bytes, &w->keys);
    ucp_rkey_buffer_release(key);
    const part mine = {(uintptr_t)region->base, t->has_atomics};
    if (status == FERRY_OK)
        status = t->core->allgather(region->view, &mine, w->parts, sizeof mine);
    region->has_atomics = true;
    for (int rank = 0; rank < w->size; rank++)
        region->has_atomics &= w->parts[rank].has_atomics != 0;
    return status;
}

ferry_status rma_create(ferry_region *region)
{
    return region->view->instance->core->error(
        FERRY_DECLINED, "within a host, UCX cannot stop a peer's access when the world fails");
}

ferry_status rma_attach(ferry_region *region)
{
    transport *const t = transport_of(region->view);
    const size_t size = (size_t)region->view->size;
    ferry_status status = check_path(t, region->view);
    if (status != FERRY_OK)
        return status;
    window *const w = calloc(1, sizeof *w + size * sizeof *w->targets);
    if (!w)
        return error_memory(t->instance, "a window");
    w->next = t->windows;
    t->windows = w;
    w->size = region->view->size;
    w->parts = calloc(size, sizeof *w->parts);
    w->written = calloc(size, sizeof *w->written);

    status = w->parts && w->written ? publish(t, w, region) : error_memory(t->instance, "a window");
    if (status == FERRY_OK)
        region->state = w;
    else
        destroy(t, w);
    return status;
}

void rma_free(ferry_region *region, bool failed)
{
    (void)failed;
    destroy(transport_of(region->view), region->state);
}

/* As endpoint_to(), and the rank's key is unpacked too. */
static ucp_ep_h reach(transport *t, window *w, int rank, int peer)
{
    ucp_ep_h endpoint = endpoint_to(t, peer);
    if (!endpoint || w->targets[rank].key)
        return endpoint;
    if (t->deferred.status != FERRY_OK)
        return NULL;

    ucp_rkey_h key = NULL;
    log_scope scope;
    log_begin(&scope, t, FERRY_LOG_WARNING);
    const ucs_status_t status = ucp_ep_rkey_unpack(endpoint, record_of(&w->keys, rank), &key);
    log_end();
    if (status != UCS_OK) {
        error_defer(t, peer, status, scope.first_error);
        return NULL;
    }
    w->targets[rank].key = key;
    return endpoint;
}

static ferry_status start_access(ferry_access *access, bool is_put)
{
    const ferry_view *const view = access->region->view;
    if (access->rank == view->rank) {
        char *const own = (char *)access->region->base + access->offset;
        memmove(is_put ? own : access->buffer, is_put ? access->buffer : own, access->bytes);
        return FERRY_OK;
    }
    window *const w = access->region->state;
    target *const remote = &w->targets[access->rank];
    const int peer = view->peers[access->rank];
    ucp_ep_h endpoint = reach(transport_of(view), w, access->rank, peer);
    if (!endpoint)
        return FERRY_AGAIN;

    if (is_put && !remote->written) {
        remote->written = true;
        w->written[w->written_count++] = access->rank;
    }
    operation *const accessing = access->task.room;
    ucp_request_param_t parameters;
    operation_prepare(accessing, &access->task, peer, access->buffer, access->bytes, &parameters);
    const uint64_t address = w->parts[access->rank].base + access->offset;
    return operation_started(accessing, is_put
                                            ? ucp_put_nbx(endpoint, access->buffer, access->bytes,
                                                          address, remote->key, &parameters)
                                            : ucp_get_nbx(endpoint, access->buffer, access->bytes,
                                                          address, remote->key, &parameters));
}

ferry_status rma_put(ferry_access *access)
{
    return start_access(access, true);
}

ferry_status rma_get(ferry_access *access)
{
    return start_access(access, false);
}

/* This rank's own part is changed through UCX too, since a processor's atomics and an adapter's
 * need not exclude each other. `value` lasts until the access is complete. */
static ferry_status start_atomic(ferry_access *access, ucp_atomic_op_t op, const uint64_t *value)
{
    const ferry_view *const view = access->region->view;
    window *const w = access->region->state;
    const int peer = view->peers[access->rank];
    ucp_ep_h endpoint = reach(transport_of(view), w, access->rank, peer);
    if (!endpoint)
        return FERRY_AGAIN;
    operation *const changing = access->task.room;
    ucp_request_param_t parameters;
    operation_prepare(changing, &access->task, peer, NULL, 0, &parameters);
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    parameters.datatype = ucp_dt_make_contig(access->bytes);
    parameters.reply_buffer = access->buffer;
    return operation_started(changing,
                             ucp_atomic_op_nbx(endpoint, op, value, 1,
                                               w->parts[access->rank].base + access->offset,
                                               w->targets[access->rank].key, &parameters));
}

ferry_status rma_fetch_op(ferry_access *access)
{
    const ferry_op op = access->op;
    return start_atomic(access,
                        op == FERRY_SUM    ? UCP_ATOMIC_OP_ADD
                        : op == FERRY_BAND ? UCP_ATOMIC_OP_AND
                        : op == FERRY_BOR  ? UCP_ATOMIC_OP_OR
                        : op == FERRY_BXOR ? UCP_ATOMIC_OP_XOR
                                           : UCP_ATOMIC_OP_SWAP,
                        &access->operand);
}

/* UCX takes the new value from where it puts the old one. */
ferry_status rma_compare_swap(ferry_access *access)
{
    memcpy(access->buffer, &access->operand, access->bytes);
    return start_atomic(access, UCP_ATOMIC_OP_CSWAP, &access->expected);
}

/* Flushing the whole worker would also wait for peers outside the window's communicator. */
static ferry_status flush(ferry_access *access, int only)
{
    const ferry_view *const view = access->region->view;
    const transport *const t = transport_of(view);
    window *const w = access->region->state;
    atomic_thread_fence(memory_order_seq_cst); /* for the adapter, which reads and writes it */

    w->unflushed = 0;
    for (int i = w->written_count - 1; i >= 0; i--) {
        const int rank = w->written[i];
        if (only != FERRY_ALL_RANKS && rank != only)
            continue;
        w->written[i] = w->written[--w->written_count];
        const int peer = view->peers[rank];
        target *const remote = &w->targets[rank];
        remote->written = false;

        ucp_request_param_t parameters;
        operation_prepare(&remote->flush, &access->task, peer, NULL, 0, &parameters);
        remote->flush.unfinished = &w->unflushed;
        void *const result = ucp_ep_flush_nbx(t->peers[peer].endpoint, &parameters);
        if (operation_started(&remote->flush, result) == FERRY_AGAIN)
            w->unflushed++;
    }
    return w->unflushed > 0 ? FERRY_AGAIN : FERRY_OK;
}

ferry_status rma_flush(ferry_access *access)
{
    return flush(access, FERRY_ALL_RANKS);
}

ferry_status rma_flush_to(ferry_access *access)
{
    return flush(access, access->rank);
}
