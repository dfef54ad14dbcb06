/* Starts messages on the transport that reaches their other side. */
#include "runtime/message.h"

#include "runtime/failure.h"
#include "runtime/instance.h"
#include "runtime/route.h"

static INLINED route route_of(const ferry_comm *comm, traffic kind, int rank)
{
    if (UNLIKELY(rank == FERRY_ANY_SOURCE))
        return (route){comm->transport, rank};
    /* Each instance has notices of its own, on the communicator that it was opened for. */
    return kind == TRAFFIC_NOTICE ? (route){comm->transport, comm->transport->view.peers[rank]}
                                  : route_to(comm, rank);
}

/* `rank` is the other side. A message carries the context that its receiver chose. */
static INLINED ferry_transfer *begin(ferry_request *request, request_kind kind, traffic sort,
                                     int rank, int tag)
{
    const ferry_comm *const comm = request->comm;
    ferry_transfer *const transfer = &request->transfer;
    const bool sending = kind == REQUEST_SEND;
    const route way = route_of(comm, sort, rank);
    request_begin(request, kind, way.by);
    request->flow = sort % FERRY_TRAFFIC_KINDS < FERRY_UNLIMITED_KINDS ? way.by->flow : NULL;
    transfer->envelope = (ferry_envelope){
        .context = comm->contexts[sending ? rank : comm->rank] + sort,
        .source = sending ? comm->rank : rank,
        .tag = tag,
    };
    transfer->rank = rank;
    transfer->peer = way.peer;
    transfer->buffer = NULL;
    transfer->bytes = transfer->length = 0;
    transfer->synchronous = false;
    transfer->awaited = request->awaited;
    return transfer;
}

static INLINED const ferry_plugin_descriptor *slots_of(const ferry_request *request)
{
    return binding_of(request->task.view)->slots;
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

/* ---- Any source, on two transports ------------------------------------------------------------
 *
 * A receive that finds no message is posted to the far transport, and a shadow of it to the near
 * one's matching queue. If the far one ends it, the shadow goes. If a near message meets the
 * shadow, the queue first cancels the far receive, and passes the shadow over if it is too late.
 * So exactly one message matches, as in MPICH. */

static INLINED bool spans_transports(const ferry_request *request)
{
    return UNLIKELY(request->comm->near) && request->transfer.rank == FERRY_ANY_SOURCE &&
           request_traffic(request) != TRAFFIC_NOTICE;
}

static bool probe_side(ferry_request *request, bool far)
{
    request_move(request, far ? request->comm->transport : request->comm->near);
    return slots_of(request)->probe(&request->transfer);
}

/* The side that has a message goes first from now on, so that a receive gets what a probe saw. */
static OUT_OF_LINE bool probe_both(ferry_request *request)
{
    ferry_comm *const comm = request->comm;
    if (probe_side(request, comm->far_first))
        return true;
    if (!probe_side(request, !comm->far_first))
        return false;
    comm->far_first = !comm->far_first;
    return true;
}

static OUT_OF_LINE ferry_status receive_from_both(ferry_request *request)
{
    ferry_comm *const comm = request->comm;
    ferry_transfer *const receive = &request->transfer;
    const ferry_envelope wanted = receive->envelope;
    const bool found = probe_both(request);
    receive->envelope = wanted;
    receive->length = 0;
    if (found) {
        comm->far_first = !comm->far_first; /* so that neither side's senders starve */
        return slots_of(request)->irecv(receive);
    }
    request_move(request, comm->transport);
    const ferry_status answer = slots_of(request)->irecv(receive);
    if (answer == FERRY_AGAIN && request->status == FERRY_AGAIN)
        match_post_shadow(request, &wanted);
    return answer;
}

/* ---- Starting ------------------------------------------------------------------------------- */

INLINED ferry_status message_send(ferry_request *request, traffic kind, const void *buffer,
                                  size_t bytes, int dest, int tag, bool synchronous)
{
    ferry_transfer *const send = begin(request, REQUEST_SEND, kind, dest, tag);
    send->buffer = (void *)buffer;
    send->bytes = bytes;
    send->synchronous =
        synchronous || (UNLIKELY(request->flow) && request->flow->peers[send->peer].crowded);
    if (is_refused(request, kind))
        return request->status;
    if (kind == TRAFFIC_USER)
        request_record_start(request);
    return request_started(request, slots_of(request)->isend(send));
}

INLINED ferry_status message_receive(ferry_request *request, traffic kind, void *buffer,
                                     size_t bytes, int source, int tag)
{
    ferry_transfer *const receive = begin(request, REQUEST_RECEIVE, kind, source, tag);
    receive->buffer = buffer;
    receive->bytes = bytes;
    request->posted.waits = false;
    if (is_refused(request, kind))
        return request->status;
    if (kind == TRAFFIC_USER)
        request_record_start(request);
    return request_started(request, spans_transports(request) ? receive_from_both(request)
                                                              : slots_of(request)->irecv(receive));
}

INLINED void message_begin_probe(ferry_request *request, traffic kind, int source, int tag)
{
    (void)begin(request, REQUEST_PROBE, kind, source, tag);
}

ferry_status message_probe(ferry_request *request, traffic kind, int source, int tag)
{
    message_begin_probe(request, kind, source, tag);
    return message_probe_again(request);
}

ferry_status message_probe_again(ferry_request *request)
{
    if (!is_refused(request, request_traffic(request)) &&
        (spans_transports(request) ? probe_both(request)
                                   : slots_of(request)->probe(&request->transfer)))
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
        !slots_of(request)->cancel(&request->transfer))
        return false;
    match_drop_shadow(request);
    list_remove(&request->link);
    request->status = FERRY_OK;
    request_record_end(request, true);
    return true;
}

/* ---- Messages that nobody will receive ------------------------------------------------------ */

static ferry_transfer *begin_any(ferry_request *request, request_kind kind, traffic sort,
                                 uint32_t context)
{
    ferry_transfer *const any = begin(request, kind, sort, FERRY_ANY_SOURCE, FERRY_ANY_TAG);
    any->envelope.context = context + sort;
    request->posted.waits = false;
    return any;
}

/* A receive with no room takes a message, and ends as truncated. */
static bool discard_one(ferry_comm *home, traffic kind, uint32_t context)
{
    const ferry_plugin_descriptor *const slots = home->transport->slots;
    ferry_request look;
    request_init(&look, home);
    ferry_request *const request =
        slots->probe(begin_any(&look, REQUEST_PROBE, kind, context)) ? request_create(home) : NULL;
    if (!request)
        return false;
    request->then = request_destroy;
    const ferry_status status =
        request_started(request, slots->irecv(begin_any(request, REQUEST_RECEIVE, kind, context)));
    if (status != FERRY_AGAIN)
        request_destroy(request);
    return status == FERRY_OK || status == FERRY_AGAIN || status == FERRY_ERR_TRUNCATED;
}

void message_discard(world *w, traffic kind, uint32_t context)
{
    LIST_EACH (const instance, each, &w->instances, link)
        while (!has_failed(w) && instance_is_transport(each) &&
               discard_one(each->home, kind, context))
            continue;
}
