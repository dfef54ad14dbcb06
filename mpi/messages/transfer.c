/* Chooses how a transfer's data goes, and reports how that ended. */
#include "messages/transfer.h"

#include "base/staging.h"

static void release_staged(transfer *t)
{
    staging_give_back(t->staged);
    t->staged = NULL;
}

int transfer_start(transfer *t, ferry_request **running)
{
    if (transfer_is_plain(t))
        return transfer_start_plain(t, running);
    if (t->mode == RECEIVE_MODE)
        return pipeline_receive(t->comm, t->data, t->peer, t->tag, &t->pipeline, running);

    transfer sent = *t;
    if (t->mode == BUFFERED_MODE || !goes_in_pieces(t->data)) {
        t->staged = staging_take(t->data.bytes);
        TRY(check_memory(t->staged));
        span_copy(PACK, &t->data, 0, t->data.bytes, t->staged);
        sent.data = span_of_bytes(t->staged, t->data.bytes);
    }
    const int code = goes_in_pieces(sent.data)
                         ? pipeline_send(t->comm, sent.data, t->peer, t->tag,
                                         t->mode == SYNCHRONOUS_MODE, &t->pipeline, running)
                         : transfer_start_plain(&sent, running);
    if (code != MPI_SUCCESS)
        release_staged(t);
    return code;
}

void transfer_cancel(transfer *t, ferry_request *running)
{
    if (running && t->pipeline)
        pipeline_withdraw(t->pipeline);
    else
        (void)ferry_withdraw(running);
}

int transfer_end(transfer *t, ferry_message got, MPI_Status *status)
{
    const bool has_arrived = got.status == FERRY_OK || got.status == FERRY_ERR_TRUNCATED;
    int code = has_arrived ? MPI_SUCCESS : error_adopt(got.status);
    if (t->pipeline)
        pipeline_end(t->pipeline, &got);
    else if (has_arrived && t->mode == RECEIVE_MODE)
        code = pipeline_complete(t->comm, t->data, &got);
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

int transfer_run(transfer t, MPI_Status *status)
{
    ferry_request *running = NULL;
    TRY(transfer_start(&t, &running));
    return wait_for(&t, &running, status);
}

int transfer_exchange(transfer out, transfer in, MPI_Status *status)
{
    /* The send starts first: that copies a buffer which is to be replaced, and a peer may be
     * waiting. */
    ferry_request *sending = NULL;
    ferry_request *receiving = NULL;
    TRY(transfer_start(&out, &sending));
    int received = transfer_start(&in, &receiving);
    const int sent = wait_for(&out, &sending, MPI_STATUS_IGNORE);
    if (received == MPI_SUCCESS)
        received = wait_for(&in, &receiving, status);
    return received != MPI_SUCCESS ? received : sent;
}
