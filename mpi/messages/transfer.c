/* Chooses how a transfer's data goes, and reports how that ended. */
#include "messages/transfer.h"

#include "base/staging.h"

static void release_staged(transfer *t)
{
    staging_give_back(t->staged);
    t->staged = NULL;
}

/* Gives the send as Ferry or a pipeline is to make it, which may be that of a packed copy. */
static int stage(transfer *t, transfer *sent)
{
    *sent = *t;
    if (t->mode != BUFFERED_MODE && (!t->data.type || goes_in_pieces(t->data)))
        return MPI_SUCCESS;
    t->staged = staging_take(t->data.bytes);
    TRY(check_memory(t->staged));
    span_copy(PACK, &t->data, 0, t->data.bytes, t->staged);
    sent->data = span_of_bytes(t->staged, t->data.bytes);
    return MPI_SUCCESS;
}

static int start_send(const transfer *sent, pipeline **started, ferry_request **running)
{
    if (!goes_in_pieces(sent->data))
        return transfer_start_plain(sent, running);
    return pipeline_send(sent->comm, sent->data, sent->peer, sent->tag,
                         sent->mode == SYNCHRONOUS_MODE, started, running);
}

int transfer_start(transfer *t, ferry_request **running)
{
    if (transfer_is_plain(t))
        return transfer_start_plain(t, running);
    if (t->mode == RECEIVE_MODE)
        return pipeline_receive(t->comm, t->data, t->peer, t->tag, &t->pipeline, running);
    transfer sent;
    TRY(stage(t, &sent));
    const int code = start_send(&sent, &t->pipeline, running);
    if (code != MPI_SUCCESS)
        release_staged(t);
    return code;
}

void transfer_cancel(transfer *t, ferry_request *const *running)
{
    ferry_lock(process.world); /* another thread may be waiting for it */
    if (*running && t->pipeline)
        pipeline_withdraw(t->pipeline);
    else
        (void)ferry_withdraw(*running);
    ferry_unlock(process.world);
}

int transfer_end(transfer *t, ferry_message got, MPI_Status *status)
{
    const bool has_arrived = got.status == FERRY_OK || got.status == FERRY_ERR_TRUNCATED;
    int code = has_arrived ? MPI_SUCCESS : error_adopt(got.status);
    if (t->pipeline)
        pipeline_end(t->pipeline, &got);
    else if (has_arrived && t->mode == RECEIVE_MODE)
        code = pipeline_complete(t->comm, t->data, t->turn, &got);
    t->pipeline = NULL;
    release_staged(t);
    if (code == MPI_SUCCESS && got.bytes > t->data.bytes) {
        code = FAIL(MPI_ERR_TRUNCATE,
                    "the message from rank %d with tag %d has %zu bytes, but the buffer holds %zu",
                    got.source - t->comm->first_peer, got.tag, got.bytes, t->data.bytes);
        got.bytes = t->data.bytes;
    }
    status_fill(status, t->comm, &got);
    return code;
}

static int wait_for(transfer *t, ferry_request **running, MPI_Status *status)
{
    ferry_message got;
    (void)ferry_wait(running, &got);
    return transfer_end(t, got, status);
}

/* A blocking send lets the transport choose a route that needs the sender. */
static int send_staged(transfer *sent)
{
    ferry_request *running = NULL;
    if (!goes_in_pieces(sent->data))
        return transfer_send_plain(sent);
    TRY(start_send(sent, &sent->pipeline, &running));
    return wait_for(sent, &running, MPI_STATUS_IGNORE);
}

int transfer_send(transfer t)
{
    transfer sent;
    TRY(stage(&t, &sent));
    const int code = send_staged(&sent);
    release_staged(&t);
    return code;
}

int transfer_receive(transfer t, MPI_Status *status)
{
    ferry_request *running = NULL;
    TRY(transfer_start(&t, &running));
    return wait_for(&t, &running, status);
}

int transfer_exchange(transfer out, transfer in, MPI_Status *status)
{
    transfer sent;
    ferry_request *receiving = NULL;
    TRY(stage(&out, &sent)); /* before the receive may replace the buffer */
    int code = transfer_start(&in, &receiving);
    if (code == MPI_SUCCESS && (code = send_staged(&sent)) != MPI_SUCCESS)
        transfer_cancel(&in, &receiving);
    release_staged(&out);
    const int received = receiving ? wait_for(&in, &receiving, status) : MPI_SUCCESS;
    return code != MPI_SUCCESS ? code : received;
}
