/* An offload plugin's allgather: every rank sends its few bytes straight to every other. */
#include "runtime/iallgather.h"

#include "base/error.h"
#include "runtime/failure.h"
#include "runtime/message.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    ferry_request request; /* first, so that it leads here */
    struct exchange *whole;
} step;

/* It frees itself once all its steps have ended, which they do in a failed world too. */
typedef struct exchange {
    world *world;
    ferry_request *call; /* not to be touched once the world has failed: the runtime ends it */
    ferry_gathered then;
    size_t running;
    char *data;
    const void **all;
    step steps[]; /* for each rank a receive and a send */
} exchange;

static void release(exchange *self)
{
    if (--self->running > 0)
        return;
    if (!has_failed(self->world)) {
        const ferry_status answer = self->then(&self->call->call, self->all);
        if (answer != FERRY_AGAIN)
            request_complete(self->call, answer);
    }
    free(self->data);
    free((void *)self->all);
    free(self);
}

static void end_step(ferry_request *request)
{
    exchange *const self = ((step *)request)->whole;
    const ferry_transfer *const moved = &request->transfer;
    if (!has_failed(self->world) && request->kind == REQUEST_RECEIVE &&
        moved->length != moved->bytes)
        (void)failure_raise(
            self->world, FERRY_ERR_MISMATCH, request->comm->world_ranks[moved->rank],
            "%s #%" PRIu64 " on %s: rank %d gave %zu bytes and rank %d gave %zu, so their calls "
            "differ; set `check = on` to see both",
            ferry_collective_name(self->call->call.collective), self->call->call.sequence,
            request->comm->name, moved->rank, moved->length, request->comm->rank, moved->bytes);
    release(self);
}

static void start_step(exchange *self, request_kind kind, int rank, void *buffer, size_t bytes)
{
    const int tag = (int)(self->call->call.sequence % (FERRY_TAG_MAX + 1));
    step *const next = &self->steps[2 * rank + (kind == REQUEST_SEND)];
    ferry_request *const request = &next->request;
    request_init(request, self->call->comm);
    request->parent = self->call;
    request->then = end_step;
    next->whole = self;
    self->running++;
    const ferry_status status =
        kind == REQUEST_SEND
            ? message_send(request, TRAFFIC_OFFLOAD, buffer, bytes, rank, tag, false)
            : message_receive(request, TRAFFIC_OFFLOAD, buffer, bytes, rank, tag);
    if (status != FERRY_AGAIN)
        end_step(request);
}

ferry_status iallgather_start(ferry_call *call, const void *mine, size_t bytes, ferry_gathered then)
{
    ferry_request *const request = request_of(&call->task);
    const ferry_comm *const comm = request->comm;
    const size_t ranks = (size_t)comm->size;
    const size_t stride = (bytes / alignof(max_align_t) + 1) * alignof(max_align_t);
    exchange *const self = malloc(sizeof *self + 2 * ranks * sizeof(step));
    char *const data = reallocarray(NULL, ranks, stride);
    const void **const all = calloc(ranks, sizeof *all);
    if (!self || !data || !all) {
        free(self);
        free(data);
        free((void *)all);
        return error_memory("a plugin's allgather");
    }
    *self = (exchange){comm->world, request, then, .running = 1, .data = data, .all = all};

    char *const own = data + (size_t)comm->rank * stride;
    if (bytes > 0)
        memcpy(own, mine, bytes);
    for (int rank = 0; rank < comm->size; rank++) {
        all[rank] = data + (size_t)rank * stride;
        if (rank == comm->rank)
            continue;
        start_step(self, REQUEST_RECEIVE, rank, data + (size_t)rank * stride, bytes);
        start_step(self, REQUEST_SEND, rank, own, bytes);
    }
    release(self);
    return FERRY_AGAIN;
}
