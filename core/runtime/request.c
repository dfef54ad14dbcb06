/* The life of a request: its memory, its start and its end. */
#include "runtime/request.h"

#include "base/error.h"
#include "runtime/failure.h"
#include "trace/describe.h"

#include <stdlib.h>

enum { BLOCK_REQUESTS = 32 };

struct request_block {
    struct request_block *next;
    ferry_request requests[BLOCK_REQUESTS];
};

static RARE bool pool_grow(world *w)
{
    struct request_block *const block = calloc(1, sizeof *block);
    if (!block)
        return false;
    block->next = w->blocks;
    w->blocks = block;
    for (int i = 0; i < BLOCK_REQUESTS; i++) {
        block->requests[i].next_spare = w->spare;
        w->spare = &block->requests[i];
    }
    return true;
}

void request_pool_free(world *w)
{
    while (w->blocks) {
        struct request_block *const block = w->blocks;
        w->blocks = block->next;
        for (int i = 0; i < BLOCK_REQUESTS; i++) {
            free(block->requests[i].arrays);
            free(block->requests[i].payload);
        }
        free(block);
    }
}

INLINED ferry_request *request_create(ferry_comm *comm)
{
    world *const w = comm->world;
    if (!w->spare && !pool_grow(w)) {
        (void)error_memory("a request");
        return NULL;
    }
    /* The one freed last is the likeliest to be in the cache. */
    ferry_request *const request = w->spare;
    w->spare = request->next_spare;
    request_init(request, comm_retain(comm));
    request->polled.number = UINT64_MAX;
    return request;
}

INLINED ferry_status request_take_arrays(ferry_request *request)
{
    ferry_comm *const comm = request->comm;
    if (request->arrays)
        return FERRY_OK;
    const size_t bytes_a_rank = 4 * sizeof(size_t); /* also the alignment that vector stores like */
    request->arrays = comm->spare_arrays
                          ? comm->spare_arrays
                          : aligned_alloc(bytes_a_rank, bytes_a_rank * (size_t)comm->size);
    comm->spare_arrays = NULL;
    return request->arrays ? FERRY_OK : error_memory("the counts and offsets of a collective");
}

INLINED void request_give_arrays_back(ferry_request *request)
{
    if (LIKELY(!request->arrays))
        return;
    if (request->comm->spare_arrays)
        free(request->arrays);
    else
        request->comm->spare_arrays = request->arrays;
    request->arrays = NULL;
}

INLINED void request_destroy(ferry_request *request)
{
    ferry_comm *const comm = request->comm;
    request_give_arrays_back(request);
    if (UNLIKELY(!list_is_empty(&request->link)))
        list_remove(&request->link);
    request->next_spare = comm->world->spare;
    comm->world->spare = request;
    comm_release(comm);
}

static RARE ferry_status fail_world(const ferry_request *request, ferry_status status)
{
    world *const w = request->comm->world;
    char bytes[256];
    text what = text_in(bytes, sizeof bytes);
    describe_request(&what, request);
    return failure_raise(w, status, w->rank, "%s failed on rank %d: %s", bytes, w->rank,
                         ferry_last_error());
}

static ferry_status succeed(const ferry_request *request)
{
    const bool truncated =
        request->kind == REQUEST_RECEIVE && request->transfer.length > request->transfer.bytes;
    return UNLIKELY(truncated) ? FERRY_ERR_TRUNCATED : FERRY_OK;
}

/* For a request that has ended well. */
static INLINED void count_transfer(const ferry_request *request)
{
    if (LIKELY(!request->flow))
        return;
    if (request->kind == REQUEST_SEND)
        flow_count_send(request->flow, request->transfer.peer, request->transfer.bytes);
    else
        flow_count_receive(request->flow, request->transfer.length);
}

/* Whether a slot's refusal has left nothing started and nobody waiting. */
static bool is_harmless(const ferry_request *request, ferry_status refusal)
{
    if (refusal == FERRY_ERR_RESOURCE)
        return request_is_transfer(request) && request_traffic(request) == TRAFFIC_USER;
    return request->comm->on_device &&
           (refusal == FERRY_ERR_UNSUPPORTED || refusal == FERRY_ERR_ARGUMENT);
}

INLINED ferry_status request_started(ferry_request *request, ferry_status answer)
{
    if (answer == FERRY_OK) {
        request->status = succeed(request);
        count_transfer(request);
    } else if (UNLIKELY(answer != FERRY_AGAIN)) {
        request->status = is_harmless(request, answer) ? answer : fail_world(request, answer);
    } else if (LIKELY(request->status == FERRY_AGAIN)) {
        list_append(&request->comm->world->pending, &request->link);
    }
    if (request->status != FERRY_AGAIN)
        request_record_end(request, false);
    return request->status;
}

void request_complete(ferry_request *request, ferry_status status)
{
    const bool fine = LIKELY(status == FERRY_OK) ||
                      (status == FERRY_ERR_TRUNCATED && succeed(request) == FERRY_ERR_TRUNCATED);
    request->status = fine ? succeed(request) : fail_world(request, status);
    if (fine)
        count_transfer(request);
    if (UNLIKELY(request->shadow.waits))
        match_drop_shadow(request);
    request_record_end(request, false);
    if (list_is_empty(&request->link))
        return; /* its start has yet to return */

    world *const w = request->comm->world;
    list_remove(&request->link);
    if (request->then)
        list_append(request->is_step ? &w->callbacks : &w->ready, &request->link);
    lock_wake(&w->lock);
}

static bool is_background(const ferry_request *request)
{
    if (!request_is_transfer(request) || request->parent)
        return request_whole(request)->kind == REQUEST_CLOSING || request->kind == REQUEST_COMPOUND;
    return request_traffic(request) == TRAFFIC_NOTICE ||
           (request->kind == REQUEST_RECEIVE && request_traffic(request) == TRAFFIC_MICRO);
}

bool request_any_running(const world *w)
{
    LIST_EACH (const ferry_request, request, &w->pending, link)
        if (!is_background(request))
            return true;
    return false;
}

ferry_status request_outcome(const ferry_request *request)
{
    const ferry_status status = request->status;
    const world *const w = request->comm->world;
    if (status == FERRY_OK)
        return FERRY_OK;
    if (status == FERRY_ERR_TRUNCATED)
        return error_set(status,
                         "recv on %s: the message from rank %d with tag %d has %zu bytes, but the "
                         "buffer holds %zu; ferry_probe() gives a message's length",
                         request->comm->name, request->transfer.envelope.source,
                         request->transfer.envelope.tag, request->transfer.length,
                         request->transfer.bytes);
    return has_failed(w) ? failure_report(w) : status; /* else its start refused, and said why */
}
