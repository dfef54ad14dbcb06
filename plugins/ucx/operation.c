/* Follows UCX's requests to their ends. UCX may call back before the call that starts an operation
 * returns, and from inside a cancel. Its `request` is NULL at both times, and the callback then
 * only leaves the status. */
#include "transport.h"

/* UCX copies less than this, and never pins it. */
enum { PINNED_BYTES_MIN = 1024 };

void operation_prepare(operation *made, ferry_task *task, int peer, const void *buffer,
                       size_t bytes, ucp_request_param_t *parameters)
{
    made->transport = transport_of(task->view);
    made->task = task;
    made->peer = peer;
    made->status = UCS_INPROGRESS;
    made->request = NULL;
    made->unfinished = NULL;
    /* UCX reads no field that the mask leaves out, and clearing them all takes time. */
    parameters->op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    parameters->cb.send = operation_ended;
    parameters->user_data = made;
    made->registration =
        bytes < PINNED_BYTES_MIN ? NULL : memory_find(made->transport, buffer, bytes);
    if (made->registration) {
        parameters->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
        parameters->memh = made->registration->handle;
    }
}

static void enlist(operation *pending, void *request)
{
    pending->request = request;
    operation_link(&pending->transport->operations, pending);
    if (pending->registration)
        pending->registration->references++;
}

static void delist(operation *ended)
{
    operation_unlink(ended);
    ucp_request_free(ended->request);
    ended->request = NULL;
    if (ended->registration)
        memory_release(ended->transport, ended->registration);
}

/* The core reports a truncation, from the length. */
static bool succeeded(const operation *ended, ucs_status_t status)
{
    if (status == UCS_OK || status == UCS_ERR_MESSAGE_TRUNCATED)
        return true;
    error_defer(ended->transport, ended->peer, status, "");
    return false;
}

ferry_status operation_started(operation *started, ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result))
        return succeeded(started, UCS_PTR_STATUS(result)) ? FERRY_OK : FERRY_AGAIN;
    if (started->status != UCS_INPROGRESS) {
        ucp_request_free(result);
        return succeeded(started, started->status) ? FERRY_OK : FERRY_AGAIN;
    }
    enlist(started, result);
    return FERRY_AGAIN;
}

void operation_ended(void *request, ucs_status_t status, void *argument)
{
    (void)request;
    operation *const ended = argument;
    ended->status = status;
    if (!ended->request)
        return;
    delist(ended);
    if (succeeded(ended, status) && (!ended->unfinished || --*ended->unfinished == 0))
        ended->transport->core->complete(ended->task, FERRY_OK);
}

/* UCX matches in software here, so it has called back by now unless a message has matched. */
bool operation_cancel(operation *pending)
{
    void *const request = pending->request;
    if (!request)
        return false;
    pending->request = NULL;
    ucp_request_cancel(pending->transport->worker, request);
    pending->request = request;
    if (pending->status == UCS_INPROGRESS)
        return false;
    delist(pending);
    return true;
}

/* UCX does not call back for a request that has been freed. */
void operations_abandon(transport *t)
{
    for (operation *pending = t->operations; pending; pending = pending->next) {
        void *const request = pending->request;
        pending->request = NULL;
        ucp_request_cancel(t->worker, request);
        ucp_request_free(request);
    }
}

void operations_release_memory(transport *t)
{
    for (; t->operations; t->operations = t->operations->next)
        if (t->operations->registration)
            memory_release(t, t->operations->registration);
}
