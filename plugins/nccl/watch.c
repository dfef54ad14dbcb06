/* Follows the calls that are under way, in their order, and gives them the deadlines that NCCL
 * lacks. */
#include "device.h"

#include <stdio.h>
#include <stdlib.h>

/* A peer that dies or fails breaks NCCL's connections too. Ferry's own news of it says more. */
#define ERROR_GRACE INT64_C(1000000000)
#define YIELDING_TIME INT64_C(1000000)
#define NAP INT64_C(100000)

/* ---- The queue ------------------------------------------------------------------------------ */

static ferry_status provide_spare(device *self)
{
    if (!self->spare && !(self->spare = calloc(1, sizeof *self->spare))) {
        (void)core->error(FERRY_ERR_RESOURCE, "out of memory for a call on the GPU");
        return FERRY_ERR_RESOURCE;
    }
    if (!self->spare->started)
        TRY(CUDA(cuEventCreate, &self->spare->started, CU_EVENT_DISABLE_TIMING));
    if (!self->spare->ended)
        TRY(CUDA(cuEventCreate, &self->spare->ended, CU_EVENT_DISABLE_TIMING));
    return FERRY_OK;
}

/* Starting a comparison may run this file's progress, so the call is in no list meanwhile. */
ferry_status watch_add(device *self, const ferry_call *call, const ferry_group_entry *entries,
                       size_t count, bool captured, watched_call **added)
{
    TRY(provide_spare(self));
    watched_call *const next = *added = self->spare;
    self->spare = next->next;
    next->next = NULL;
    next->state = CALL_OPEN;
    next->delivers = false;
    comparer *const by = &self->comparer;
    const ferry_status status =
        call ? comparison_start_call(&next->agreement, by, call, entries, count, captured)
             : comparison_start_group(&next->agreement, by, self->view, entries, count, captured);
    *(self->oldest ? &self->newest->next : &self->oldest) = next;
    self->newest = next;
    return status;
}

static void retire_oldest(device *self)
{
    watched_call *const done = self->oldest;
    self->enqueued -= done->state == CALL_ENQUEUED;
    self->oldest = done->next;
    done->next = self->spare;
    self->spare = done;
    self->stuck_since = 0;
}

static void free_all(watched_call **list)
{
    while (*list) {
        watched_call *const first = *list;
        *list = first->next;
        comparison_free(&first->agreement);
        if (first->started)
            (void)driver.cuEventDestroy(first->started);
        if (first->ended)
            (void)driver.cuEventDestroy(first->ended);
        free(first);
    }
}

/* ---- Progress ------------------------------------------------------------------------------- */

/* With the last error as its text. It changes nothing in a world that has failed already. */
static void fail_world(const device *self, ferry_status status, int rank)
{
    const ferry_view *const view = self->view;
    ferry_failure failure = {.status = status, .rank = rank};
    (void)snprintf(failure.text, sizeof failure.text, "on the GPU of rank %d: %s",
                   view->instance->world_ranks[view->peers[view->rank]], ferry_last_error());
    core->fail(view->instance, &failure);
}

static ferry_status time_out(const char *what, int awaited, const char *symptom)
{
    char who[32] = "another rank";
    if (awaited >= 0)
        (void)snprintf(who, sizeof who, "rank %d", awaited);
    return core->error(FERRY_ERR_TIMEOUT,
                       "%s: %s %s in time; if it is only late, raise `timeout`, or with that off, "
                       "`nccl.timeout`",
                       what, who, symptom);
}

static ferry_status keep_waiting(device *self, int awaited, const char *symptom)
{
    if (self->stuck_since == 0)
        self->stuck_since = core->now();
    return device_is_overdue(self, self->stuck_since)
               ? time_out(self->oldest->agreement.what, awaited, symptom)
               : FERRY_AGAIN;
}

static ferry_status query(const device *self, CUevent event)
{
    WITHIN(self->context);
    const CUresult result = driver.cuEventQuery(event);
    return result == CUDA_ERROR_NOT_READY ? FERRY_AGAIN : driver_check(result, "cuEventQuery");
}

/* The clock runs only while a kernel or the program waits, and not for other work in the stream. */
static ferry_status test_oldest(device *self, int *awaited)
{
    watched_call *const call = self->oldest;
    ferry_status status = comparison_test(&call->agreement, self->view, awaited);
    if (status == FERRY_AGAIN && (self->enqueued > 0 || self->waiters > 0))
        return keep_waiting(self, *awaited, "did not make the call");
    TRY(status);
    *awaited = -1;
    if (call->state != CALL_ENQUEUED)
        return call->state == CALL_OPEN ? FERRY_AGAIN : FERRY_OK;
    status = query(self, call->ended);
    if (status != FERRY_AGAIN)
        return status;
    status = query(self, call->started);
    if (status == FERRY_OK)
        return keep_waiting(self, -1, "has made the call, but its GPU did not finish it");
    self->stuck_since = 0;
    return status;
}

static void check_library(device *self)
{
    const nccl_result state = communicator_state(self->comm);
    if (state == NCCL_SUCCESS || state == NCCL_IN_PROGRESS)
        return;
    if (self->broken_since == 0)
        self->broken_since = core->now();
    else if (core->now() - self->broken_since > ERROR_GRACE)
        fail_world(self, library_check(state, "a call of NCCL's"), -1);
}

/* A test of a comparison runs the world's progress, and would so enter every communicator again. */
static _Thread_local bool is_testing;

/* The comparisons go first, since calls that differ may be what broke NCCL. */
static bool advance(device *self)
{
    const bool was_testing = is_testing;
    bool worked = false;
    is_testing = true;
    while (self->comm && self->oldest) {
        int awaited = -1;
        const ferry_status status = test_oldest(self, &awaited);
        if (status == FERRY_OK)
            retire_oldest(self);
        else if (status != FERRY_AGAIN)
            fail_world(self, status, awaited);
        worked |= status != FERRY_AGAIN;
        if (status != FERRY_OK)
            break;
    }
    is_testing = was_testing;
    if (self->comm)
        check_library(self);
    return worked;
}

bool watch_progress(ferry_instance *instance)
{
    return !is_testing && advance(instance->state);
}

/* ---- Waiting -------------------------------------------------------------------------------- */

/* One turn of a wait that began at `start`. Returns the world's status. */
static ferry_status idle(device *self, int64_t start)
{
    core->nap(self->view->instance, core->now() - start < YIELDING_TIME ? 0 : NAP);
    (void)advance(self);
    return ferry_comm_status(self->view->host, NULL);
}

ferry_status watch_await_launch(device *self, const ferry_call *call)
{
    const char *const what = call ? ferry_collective_name(call->collective) : "group";
    const int64_t start = core->now();
    while (!self->comm || communicator_state(self->comm) != NCCL_SUCCESS) {
        if (device_is_overdue(self, start))
            fail_world(self, time_out(what, -1, "did not connect"), -1);
        TRY(idle(self, start));
    }
    return FERRY_OK;
}

bool watch_is_capturing(const ferry_view *view)
{
    WITHIN(device_of(view)->context);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    (void)driver.cuStreamGetCaptureInfo(view->stream, &status, NULL, NULL, NULL, NULL);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* Whether the program may have seen a result that is yet to be confirmed. Replays cannot be seen,
 * so a captured call may have run once its capture has ended. */
static bool has_unconfirmed_result(const device *self)
{
    for (const watched_call *call = self->oldest; call; call = call->next) {
        if (call->delivers && call->state == CALL_ENQUEUED)
            return query(self, call->ended) != FERRY_AGAIN;
        if (call->delivers && call->state == CALL_CAPTURED)
            return !watch_is_capturing(self->view);
    }
    return false;
}

void watch_confirm(ferry_view *view)
{
    device *const self = device_of(view);
    const int64_t start = core->now();
    self->waiters++;
    while (self->broken_since != 0 || has_unconfirmed_result(self))
        if (idle(self, start) != FERRY_OK)
            break;
    self->waiters--;
}

bool watch_drain(device *self)
{
    const int64_t start = core->now();
    ferry_status status = ferry_comm_status(self->view->host, NULL);
    self->waiters++;
    while (status == FERRY_OK && self->oldest)
        status = idle(self, start);
    WITHIN(self->context);
    free_all(&self->oldest);
    free_all(&self->spare);
    return status == FERRY_OK;
}
