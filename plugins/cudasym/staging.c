/* Moves staged calls along.
 *
 * Any call on the host communicator may run the world's progress, and with it this file's. So a
 * slot makes such calls only for an entry that is not in the queue. */
#include "staging.h"

#include <stdlib.h>

static void discard(staged *call)
{
    if (call->ready)
        (void)driver.cuEventDestroy(call->ready);
    if (call->op)
        (void)ferry_op_free(call->op);
    free(call->in.on_host);
    if (!call->out_is_lent)
        free(call->out.on_host);
    free(call);
}

static void append(device *self, staged *call)
{
    staged **link = &self->staged;
    while (*link)
        link = &(*link)->next;
    call->next = NULL;
    *link = call;
}

static ferry_status allocate(staged_buffer *buffer)
{
    if (buffer->bytes > 0 && !(buffer->on_host = malloc(buffer->bytes)))
        return core->error(FERRY_ERR_RESOURCE, "out of host memory for staging %zu bytes",
                           buffer->bytes);
    return FERRY_OK;
}

static ferry_status prepare(device *self, staged *call, const char *what)
{
    call_turn turn;
    TRY(device_check_alarm(self));
    TRY(order_begin(&self->order, self->view->stream, what, &turn));
    if (call->in.bytes > 0) /* its copy would wait in the hardware queue */
        TRY(staging_await_kernels(self));
    TRY(allocate(&call->in));
    if (!call->out_is_lent)
        TRY(allocate(&call->out));
    TRY(CUDA(cuEventCreate, &call->ready, CU_EVENT_DISABLE_TIMING));
    if (!staging_awaits_stream(self))
        self->copier.parked = 0;
    TRY(bounce_fetch(&self->copier, &call->in, turn.stream));
    TRY(CUDA(cuEventRecord, call->ready, turn.stream));
    TRY(order_end(&self->order, &turn));
    const ferry_transfer *const receive = call->receive;
    if (receive && ferry_is_grouped(receive))
        return ferry_irecv_aside(self->view->host, call->out.on_host, receive->bytes, receive->rank,
                                 receive->envelope.tag, &call->request);
    return receive ? ferry_irecv(self->view->host, call->out.on_host, receive->bytes, FERRY_BYTE,
                                 receive->rank, receive->envelope.tag, &call->request)
                   : FERRY_OK;
}

ferry_status staging_submit(device *self, const staged *call, const char *what)
{
    WITHIN(self->context);
    staged *const queued = malloc(sizeof *queued);
    if (!queued) {
        if (call->op)
            (void)ferry_op_free(call->op);
        return core->error(FERRY_ERR_RESOURCE, "out of memory for a %s", what);
    }
    *queued = *call;
    const ferry_status status = prepare(self, queued, what);
    if (status != FERRY_OK) {
        if (queued->in.pinned && queued->in.bytes > 0) /* the stream may be fetching it */
            (void)driver.cuStreamSynchronize(self->view->stream);
        discard(queued);
        return status;
    }
    append(self, queued);
    return FERRY_AGAIN;
}

static ferry_status start_if_ready(device *self, staged *call)
{
    const CUresult result = driver.cuEventQuery(call->ready);
    if (result == CUDA_ERROR_NOT_READY)
        return FERRY_AGAIN;
    TRY(driver_check(result, "cuEventQuery"));
    (void)driver.cuEventDestroy(call->ready);
    call->ready = NULL;
    TRY(device_check_alarm(self)); /* the input may be that of a kernel which gave up */
    bounce_collect(&call->in);
    return call->start ? call->start(call, self->view->host) : FERRY_OK;
}

static ferry_status end_on_host(staged *call)
{
    /* A test would count as waiting for the sender, which the program may not be doing. */
    if (call->request && !ferry_has_ended(call->request, NULL))
        return FERRY_AGAIN;
    ferry_message got = {0};
    const ferry_status status = call->request ? ferry_test(&call->request, &got) : FERRY_OK;
    if (status != FERRY_OK && !(call->receive && status == FERRY_ERR_TRUNCATED))
        return status;
    if (call->receive) { /* from the length, the core sees a truncation */
        call->receive->envelope.source = got.source;
        call->receive->envelope.tag = got.tag;
        call->receive->length = got.bytes;
        call->out.bytes = status == FERRY_OK ? got.bytes : 0;
    }
    call->delivering = true;
    return FERRY_OK;
}

static ferry_status finish_if_done(device *self, staged *call)
{
    if (!call->delivering)
        TRY(end_on_host(call));
    return self->aborted ? FERRY_AGAIN : bounce_deliver(&self->copier, &call->out);
}

bool staging_progress(device *self)
{
    if (!self->staged)
        return false;
    WITHIN(self->context);
    bool worked = false;
    for (staged **link = &self->staged; *link && !self->aborted;) {
        staged *const call = *link;
        ferry_status status = FERRY_OK;
        if (call->ready) {
            status = start_if_ready(self, call);
            if (status == FERRY_AGAIN) /* and those after it must not start before it */
                break;
            worked = true;
        }
        if (status == FERRY_OK)
            status = finish_if_done(self, call);
        if (status == FERRY_AGAIN || self->aborted) {
            link = &call->next;
            continue;
        }
        *link = call->next;
        core->complete(call->task, status);
        discard(call);
        worked = true;
    }
    return worked;
}

bool staging_awaits_stream(const device *self)
{
    for (const staged *call = self->staged; call; call = call->next)
        if (call->ready)
            return true;
    return false;
}

bool staging_cancel(device *self, const ferry_transfer *receive)
{
    staged **link = &self->staged;
    while (*link && (*link)->receive != receive)
        link = &(*link)->next;
    staged *const call = *link;
    if (!call || call->delivering)
        return false;
    *link = call->next;
    if (ferry_cancel(&call->request) != FERRY_OK) {
        append(self, call);
        return false;
    }
    WITHIN(self->context);
    discard(call);
    return true;
}

ferry_status staging_settle(device *self)
{
    while (staging_awaits_stream(self))
        TRY(device_idle(self));
    return FERRY_OK;
}

static bool awaits_a_kernel(const device *self)
{
    for (const staged *call = self->staged; call; call = call->next)
        if (call->ends_a_kernel)
            return true;
    return false;
}

ferry_status staging_await_kernels(device *self)
{
    while (awaits_a_kernel(self))
        TRY(device_idle(self));
    return FERRY_OK;
}

/* Only a failed world leaves any. The host's transport and the stream have let go of them. */
void staging_drop_all(device *self)
{
    while (self->staged) {
        staged *const call = self->staged;
        self->staged = call->next;
        (void)ferry_test(&call->request, NULL);
        discard(call);
    }
}
