/* The transport of a communicator of one rank: a send is a copy. */
#include "runtime/self.h"

#include "base/error.h"
#include "runtime/request.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ferry_early early;
    ferry_transfer *send; /* a synchronous one, which still holds the data */
    char data[];
} early_message;

static void deliver(ferry_transfer *receive, const void *data)
{
    if (receive->length > 0 && receive->length <= receive->bytes)
        memcpy(receive->buffer, data, receive->length);
}

static ferry_status self_isend(ferry_transfer *send)
{
    ferry_instance *const face = send->task.view->instance;
    ferry_transfer *const receive = match_arrival(face, &send->envelope, send->bytes);
    if (receive) {
        deliver(receive, send->buffer);
        request_complete(request_of(&receive->task), FERRY_OK);
        return FERRY_OK;
    }

    const size_t copied = send->synchronous ? 0 : send->bytes;
    early_message *const message = malloc(sizeof *message + copied);
    if (!message)
        return error_memory("a message to this rank itself");
    message->early = (ferry_early){.envelope = send->envelope, .length = send->bytes};
    message->send = send->synchronous ? send : NULL;
    if (copied > 0)
        memcpy(message->data, send->buffer, copied);
    match_keep(face, &message->early);
    return send->synchronous ? FERRY_AGAIN : FERRY_OK;
}

static ferry_status self_irecv(ferry_transfer *receive)
{
    early_message *const message = (early_message *)match_post(receive);
    if (!message)
        return FERRY_AGAIN;
    deliver(receive, message->send ? message->send->buffer : message->data);
    if (message->send)
        request_complete(request_of(&message->send->task), FERRY_OK);
    free(message);
    return FERRY_OK;
}

static ferry_status self_open(ferry_view *view)
{
    (void)view;
    return FERRY_OK;
}

static ferry_status self_close(ferry_instance *face, bool failed)
{
    (void)failed;
    for (ferry_early *early = match_leftover(face); early; early = match_leftover(face))
        free(early);
    return FERRY_OK;
}

const plugin self_transport = {.slots = {
                                   .name = "self",
                                   .kind = FERRY_PLUGIN_TRANSPORT,
                                   .open = self_open,
                                   .close = self_close,
                                   .isend = self_isend,
                                   .irecv = self_irecv,
                                   .probe = match_peek,
                                   .cancel = match_withdraw,
                               }};
