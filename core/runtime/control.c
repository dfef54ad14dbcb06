/* Sends notices. Each lies in a pooled request, which frees itself. */
#include "runtime/control.h"

#include "base/error.h"
#include "runtime/failure.h"
#include "runtime/message.h"

#include <stdlib.h>

static void finish(ferry_request *request)
{
    free(request->payload);
    request->payload = NULL;
    request_destroy(request);
}

static void start(instance *self, int peer, int tag, const void *bytes, size_t length)
{
    world *const w = self->world;
    if (has_failed(w) || w->stage == STAGE_GONE || self->presence[peer] != PEER_PRESENT)
        return;
    void *const copy = length > 0 ? malloc(length) : NULL;
    ferry_request *const request = copy || length == 0 ? request_create(self->home) : NULL;
    if (!request) {
        free(copy);
        (void)failure_raise(w, FERRY_ERR_RESOURCE, w->rank, "rank %d is out of memory for a notice",
                            w->rank);
        return;
    }
    request->payload = copy ? memcpy(copy, bytes, length) : NULL;
    request->then = finish;
    if (message_send(request, TRAFFIC_NOTICE, copy, length, peer, tag, false) != FERRY_AGAIN)
        finish(request);
}

void control_send(instance *self, int peer, notice_kind kind, int value)
{
    start(self, peer, value * NOTICE_KINDS + (int)kind, NULL, 0);
}

void control_send_bytes(instance *self, int peer, notice_kind kind, const void *bytes,
                        size_t length)
{
    start(self, peer, (int)kind, bytes, length);
}
