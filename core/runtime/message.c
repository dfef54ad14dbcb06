/* Starts messages on a communicator's transport. */
#include "runtime/message.h"

#include "runtime/failure.h"
#include "runtime/instance.h"

/* `rank` is the other side. A message carries the context that its receiver chose. */
static INLINED ferry_transfer *begin(ferry_request *request, request_kind kind, traffic sort,
                                     int rank, int tag)
{
    const ferry_comm *const comm = request->comm;
    ferry_transfer *const transfer = &request->transfer;
    const bool sending = kind == REQUEST_SEND;
    request_begin(request, kind, comm->transport);
    transfer->envelope = (ferry_envelope){
        .context = comm->contexts[sending ? rank : comm->rank] + sort,
        .source = sending ? comm->rank : rank,
        .tag = tag,
    };
    transfer->rank = rank;
    transfer->peer = rank == FERRY_ANY_SOURCE ? rank : comm->transport->view.peers[rank];
    transfer->buffer = NULL;
    transfer->bytes = transfer->length = 0;
    transfer->synchronous = false;
    transfer->awaited = request->awaited;
    return transfer;
}

/* Only the notice of a failure may start after it. */
static INLINED bool is_refused(ferry_request *request, traffic kind)
{
    const world *const w = request->comm->world;
    if (!has_failed(w) || (kind == TRAFFIC_NOTICE && request->kind == REQUEST_SEND))
        return false;
    request->status = failure_report(w);
    return true;
}

INLINED ferry_status message_send(ferry_request *request, traffic kind, const void *buffer,
                                  size_t bytes, int dest, int tag, bool synchronous)
{
    ferry_transfer *const send = begin(request, REQUEST_SEND, kind, dest, tag);
    send->buffer = (void *)buffer;
    send->bytes = bytes;
    send->synchronous = synchronous;
    if (is_refused(request, kind))
        return request->status;
    if (kind == TRAFFIC_USER)
        request_record_start(request);
    return request_started(request, request->comm->transport->slots->isend(send));
}

INLINED ferry_status message_receive(ferry_request *request, traffic kind, void *buffer,
                                     size_t bytes, int source, int tag)
{
    ferry_transfer *const receive = begin(request, REQUEST_RECEIVE, kind, source, tag);
    receive->buffer = buffer;
    receive->bytes = bytes;
    list_init(&request->match.link);
    if (is_refused(request, kind))
        return request->status;
    if (kind == TRAFFIC_USER)
        request_record_start(request);
    return request_started(request, request->comm->transport->slots->irecv(receive));
}

ferry_status message_probe(ferry_request *request, traffic kind, int source, int tag)
{
    (void)begin(request, REQUEST_PROBE, kind, source, tag);
    return message_probe_again(request);
}

ferry_status message_probe_again(ferry_request *request)
{
    if (!is_refused(request, request_traffic(request)) &&
        request->comm->transport->slots->probe(&request->transfer))
        request->status = FERRY_OK;
    return request->status;
}

ferry_status message_skip(ferry_request *request, request_kind kind)
{
    request->kind = kind;
    request->transfer =
        (ferry_transfer){.envelope = {.source = FERRY_NO_RANK, .tag = -1}, .rank = FERRY_NO_RANK};
    return request->status = FERRY_OK;
}

bool message_cancel(ferry_request *request)
{
    if (request->status != FERRY_AGAIN || has_failed(request->comm->world) ||
        !request->comm->transport->slots->cancel(&request->transfer))
        return false;
    list_remove(&request->link);
    request->status = FERRY_OK;
    request_record_end(request, true);
    return true;
}

bool message_lingers(const world *w, uint32_t context)
{
    static const traffic droppable[] = {TRAFFIC_USER, TRAFFIC_MICRO};
    LIST_EACH (const instance, each, &w->instances, link) {
        const binding *const transport = each->home->transport;
        if (each->home->on_device || !transport || transport->view.instance != &each->face)
            continue;
        for (size_t i = 0; i < sizeof droppable / sizeof *droppable; i++) {
            ferry_request look;
            request_init(&look, each->home);
            begin(&look, REQUEST_PROBE, droppable[i], FERRY_ANY_SOURCE, FERRY_ANY_TAG)
                ->envelope.context = context + droppable[i];
            if (message_probe_again(&look) == FERRY_OK)
                return true;
        }
    }
    return false;
}
