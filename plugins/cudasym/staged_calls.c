/* Says, for each call that goes through the host, what it reads and writes and what its twin on the
 * host communicator is. */
#include "staging.h"

#include <string.h>

/* ---- Collectives ---------------------------------------------------------------------------- */

static staged_buffer buffer_of(const ferry_call *call, const void *pointer, bool all_shares,
                               const size_t *counts, const size_t *offsets)
{
    const size_t ranks = (size_t)call->task.view->size;
    size_t elements = counts ? 0 : call->count * (all_shares ? ranks : 1);
    for (size_t rank = 0; counts && rank < ranks; rank++)
        elements += counts[rank];
    return (staged_buffer){.on_device = (void *)pointer,
                           .bytes = pointer ? elements * call->element_bytes : 0,
                           .counts = counts,
                           .offsets = offsets,
                           .element_bytes = call->element_bytes};
}

/* On the host the shares are packed, so there are no offsets. */
static ferry_status start_collective(staged *twin, ferry_comm *host)
{
    const ferry_call *const call = (const ferry_call *)twin->task;
    void *const in = twin->in.on_host, *const out = twin->out.on_host;
    const size_t count = call->count;
    const ferry_type type = call->type;
    const ferry_op op = twin->op ? twin->op : call->op;
    const int root = call->root;
    ferry_request **const request = &twin->request;
    switch (call->collective) {
    case FERRY_BARRIER:
        return ferry_ibarrier(host, request);
    case FERRY_BCAST:
        return ferry_ibcast(host, in ? in : out, count, type, root, request);
    case FERRY_ALLREDUCE:
        return ferry_iallreduce(host, in, out, count, type, op, request);
    case FERRY_REDUCE:
        return ferry_ireduce(host, in, out, count, type, op, root, request);
    case FERRY_REDUCE_SCATTER:
        return ferry_ireduce_scatter(host, in, out, count, type, op, request);
    case FERRY_REDUCE_SCATTERV:
        return ferry_ireduce_scatterv(host, in, out, call->in_counts, type, op, request);
    case FERRY_SCAN:
        return ferry_iscan(host, in, out, count, type, op, request);
    case FERRY_EXSCAN:
        return ferry_iexscan(host, in, out, count, type, op, request);
    case FERRY_ALLGATHER:
        return ferry_iallgather(host, in, out, count, type, request);
    case FERRY_ALLGATHERV:
        return ferry_iallgatherv(host, in, count, out, call->out_counts, NULL, type, request);
    case FERRY_GATHER:
        return ferry_igather(host, in, out, count, type, root, request);
    case FERRY_GATHERV:
        return ferry_igatherv(host, in, count, out, call->out_counts, NULL, type, root, request);
    case FERRY_SCATTER:
        return ferry_iscatter(host, in, out, count, type, root, request);
    case FERRY_SCATTERV:
        return ferry_iscatterv(host, in, call->in_counts, NULL, out, count, type, root, request);
    case FERRY_ALLTOALL:
        return ferry_ialltoall(host, in, out, count, type, request);
    case FERRY_ALLTOALLV:
        return ferry_ialltoallv(host, in, call->in_counts, NULL, out, call->out_counts, NULL, type,
                                request);
    }
    return core->error(FERRY_ERR_PLUGIN, "cudasym is older than collective %d", call->collective);
}

ferry_status staged_collective(ferry_call *call)
{
    const ferry_view *const view = call->task.view;
    const ferry_collective kind = call->collective;
    const bool is_root = view->rank == call->root;
    const bool reads = kind != FERRY_BCAST || is_root;
    const bool writes = kind == FERRY_BCAST ? !is_root : kind != FERRY_EXSCAN || view->rank > 0;
    const bool deals =
        kind == FERRY_REDUCE_SCATTER || kind == FERRY_SCATTER || kind == FERRY_ALLTOALL;
    const bool collects = kind == FERRY_ALLGATHER || kind == FERRY_GATHER || kind == FERRY_ALLTOALL;
    staged twin = {
        .task = &call->task,
        .in = buffer_of(call, reads ? call->in : NULL, deals, call->in_counts, call->in_offsets),
        .out = buffer_of(call, writes ? call->out : NULL, collects, call->out_counts,
                         call->out_offsets),
        .start = start_collective,
    };
    if (call->function) /* the program may free its operation before the twin starts */
        TRY(ferry_op_create(call->op_name, call->function, call->function_context, &twin.op));
    return staging_submit(device_of(view), &twin, ferry_collective_name(kind));
}

/* ---- Messages ------------------------------------------------------------------------------- */

static ferry_status start_send(staged *twin, ferry_comm *host)
{
    const ferry_transfer *const send = (const ferry_transfer *)twin->task;
    if (ferry_is_grouped(send))
        return ferry_isend_aside(host, twin->in.on_host, send->bytes, send->rank,
                                 send->envelope.tag, send->synchronous, &twin->request);
    return (send->synchronous ? ferry_issend : ferry_isend)(host, twin->in.on_host, send->bytes,
                                                            FERRY_BYTE, send->rank,
                                                            send->envelope.tag, &twin->request);
}

ferry_status staged_send(ferry_transfer *send)
{
    const staged twin = {.task = &send->task,
                         .in = {.on_device = send->buffer, .bytes = send->bytes},
                         .start = start_send};
    return staging_submit(device_of(send->task.view), &twin, "send");
}

ferry_status staged_receive(ferry_transfer *receive)
{
    const staged twin = {.task = &receive->task,
                         .out = {.on_device = receive->buffer, .bytes = receive->bytes},
                         .receive = receive};
    return staging_submit(device_of(receive->task.view), &twin, "receive");
}

bool staged_probe(ferry_transfer *probe)
{
    ferry_message got;
    if (ferry_iprobe(probe->task.view->host, probe->rank, probe->envelope.tag, &got) != FERRY_OK)
        return false;
    probe->envelope.source = got.source;
    probe->envelope.tag = got.tag;
    probe->length = got.bytes;
    return true;
}

bool staged_cancel(ferry_transfer *receive)
{
    return staging_cancel(device_of(receive->task.view), receive);
}

/* ---- Copies, for the calls that the core itself makes on the host ---------------------------- */

/* The stream gets no memory of the caller's, which a failure would take from under it. */
static ferry_status hand_over(staged *call, ferry_comm *host)
{
    (void)host;
    if (call->in.bytes > 0)
        memcpy(((const ferry_access *)call->task)->region->base, call->in.on_host, call->in.bytes);
    return FERRY_OK;
}

ferry_status staged_download(ferry_access *copy)
{
    const staged call = {.task = &copy->task,
                         .in = {.on_device = copy->buffer, .bytes = copy->bytes},
                         .start = hand_over};
    return staging_submit(device_of(copy->task.view), &call, "call");
}

ferry_status staged_upload(ferry_access *copy)
{
    const staged call = {
        .task = &copy->task,
        .out = {.on_device = copy->buffer, .on_host = copy->region->base, .bytes = copy->bytes},
        .out_is_lent = true};
    return staging_submit(device_of(copy->task.view), &call, "call");
}
