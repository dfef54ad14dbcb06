/* UCX may call back before the call that starts an operation returns, and from inside a cancel. Its
 * `request` is NULL at both times, and the callback then only leaves the status. */
#include "operation.h"

#include "peers.h"

static void enlist(operation *pending, void *request)
{
    transport *t = pending->transport;
    pending->request = request;
    pending->next = t->operations;
    pending->from_previous = &t->operations;
    if (pending->next)
        pending->next->from_previous = &pending->next;
    t->operations = pending;
}

static void delist(operation *ended)
{
    *ended->from_previous = ended->next;
    if (ended->next)
        ended->next->from_previous = ended->from_previous;
    ucp_request_free(ended->request);
    ended->request = NULL;
    if (ended->pin)
        memory_release(ended->transport, ended->pin);
}

/* The core reports a truncation, from the length. */
static bool succeeded(const operation *ended, ucs_status_t status)
{
    if (status != UCS_OK && status != UCS_ERR_MESSAGE_TRUNCATED) {
        peers_suspect(ended->transport, ended->peer, status, "");
        return false;
    }
    if (ended->tally)
        --*ended->tally;
    /* In case a file of UCX's has it read even short messages, which takes no claim. */
    return !alarm_is_raised(&ended->transport->alarm);
}

ferry_status operation_started(operation *started, ucs_status_ptr_t result)
{
    if (started->tally)
        ++*started->tally;
    if (!UCS_PTR_IS_PTR(result))
        return succeeded(started, UCS_PTR_STATUS(result)) ? FERRY_OK : FERRY_AGAIN;
    if (started->status != UCS_INPROGRESS) {
        ucp_request_free(result);
        return succeeded(started, started->status) ? FERRY_OK : FERRY_AGAIN;
    }
    if (started->pin)
        started->pin->references++;
    enlist(started, result);
    return FERRY_AGAIN;
}

void operation_ended(void *request, ucs_status_t status, void *argument)
{
    (void)request;
    operation *ended = argument;
    ended->status = status;
    if (!ended->request)
        return;
    delist(ended);
    if (succeeded(ended, status) && (!ended->unfinished || --*ended->unfinished == 0))
        ended->transport->instance->core->complete(ended->task, FERRY_OK);
}

bool operation_cancel(operation *pending)
{
    void *request = pending->request;
    if (!request)
        return false;
    pending->request = NULL;
    ucp_request_cancel(pending->transport->worker, request);
    pending->request = request;
    if (pending->status == UCS_INPROGRESS)
        return false;
    delist(pending);
    if (pending->tally)
        --*pending->tally;
    return true;
}

/* UCX crashes if a worker ends with a read of a peer's memory queued, and cannot drop one. But that
 * peer may have taken its buffer back. So the queue is worked off where each read fails, as it does
 * once the peer is dead. Nothing else is worth progress now, in which UCX 1.13 may crash on a
 * broken TCP connection. */
static void work_off_reads(void *argument)
{
    const transport *t = argument;
    chatter heard;
    chatter_begin(&heard, t->instance, FERRY_LOG_DEBUG);
    while (ucp_worker_progress(t->worker) != 0)
        continue;
    chatter_end();
}

void operation_abandon_all(transport *t)
{
    for (operation *pending = t->operations; pending; pending = pending->next) {
        pending->abandoned = pending->request;
        pending->request = NULL;
        ucp_request_cancel(t->worker, pending->abandoned);
        if (pending->status == UCS_ERR_CANCELED && pending->tally == &t->reading_receives)
            t->reading_receives--;
    }
    if (t->reading_receives > 0)
        blinded_run(t->alarm.blinded, work_off_reads, t);
    /* UCX does not call back for a request that has been freed. */
    for (const operation *pending = t->operations; pending; pending = pending->next)
        ucp_request_free(pending->abandoned);
}

void operation_unpin_abandoned(transport *t)
{
    for (; t->operations; t->operations = t->operations->next)
        if (t->operations->pin)
            memory_release(t, t->operations->pin);
}
