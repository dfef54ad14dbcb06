/* Entry points that wait for, test and cancel requests. */
#include "api/check.h"
#include "api/outcome.h"
#include "base/first_error.h"
#include "fault/timeout.h"
#include "runtime/failure.h"
#include "runtime/message.h"
#include "runtime/wait.h"

ferry_attachment *ferry_request_attachment(ferry_request *request)
{
    return request ? &request->attachment : NULL;
}

static INLINED ferry_status retire(ferry_request **handle, ferry_status status, ferry_message *got)
{
    outcome_report(*handle, status, got);
    request_destroy(*handle);
    *handle = NULL;
    return status;
}

static INLINED ferry_status finish(const char *call, ferry_request **handle,
                                   ferry_status (*look)(ferry_request *), ferry_message *got)
{
    if (UNLIKELY(!handle || !*handle))
        return outcome_tell(NULL, check_given(call, handle, "the request's address"), got);
    world *const w = (*handle)->comm->world;
    const ferry_status entered = world_enter_anyway(w);
    if (entered != FERRY_OK)
        return outcome_tell(NULL, entered, got);
    const ferry_status status = look(*handle);
    return world_leave(w, status == FERRY_AGAIN ? outcome_tell(NULL, status, got)
                                                : retire(handle, status, got));
}

ferry_status ferry_wait(ferry_request **request, ferry_message *got)
{
    return finish("wait", request, wait_for, got);
}

ferry_status ferry_test(ferry_request **request, ferry_message *got)
{
    /* What a plugin learns in its progress, the program has yet to be told. */
    world *const w =
        request && *request && (*request)->comm->hidden ? (*request)->comm->world : NULL;
    const bool reported = w && w->reported;
    const ferry_status status = finish("test", request, wait_poll, got);
    if (w)
        w->reported = reported;
    return status;
}

bool ferry_has_ended(ferry_request *request, ferry_message *got)
{
    world *const w = request ? request->comm->world : NULL;
    if (outcome_tell(NULL, w ? world_enter_anyway(w) : FERRY_OK, got) != FERRY_OK || !w)
        return true;
    const bool ended = wait_look_out(request, &(poll_state){NOT_POLLED});
    if (got && ended)
        outcome_report(request, request_outcome(request), got);
    else if (got)
        got->status = FERRY_AGAIN;
    (void)world_leave(w, FERRY_OK);
    return ended;
}

bool ferry_peek(ferry_request *request)
{
    world *const w = request ? request->comm->world : NULL;
    if (!w || world_enter_anyway(w) != FERRY_OK)
        return true;
    const bool ended = wait_peek(request, &(poll_state){NOT_POLLED});
    (void)world_leave(w, FERRY_OK);
    return ended;
}

bool ferry_await(ferry_request *request, double seconds)
{
    world *const w = request ? request->comm->world : NULL;
    if (!w || world_enter_anyway(w) != FERRY_OK)
        return true;
    const bool ended = wait_briefly(request, clock_from_seconds(seconds));
    (void)world_leave(w, FERRY_OK);
    return ended;
}

static RARE ferry_status refuse_stranger(const char *call, size_t index)
{
    return REFUSE(call, "request %zu belongs to another world than those before it", index);
}

/* Sets *shared to the requests' one world, or to NULL if all are NULL. */
static ferry_status find_world(const char *call, size_t n, ferry_request *const *requests,
                               world **shared)
{
    *shared = NULL;
    TRY(check_buffer(call, requests, n * sizeof(ferry_request *), "the array of requests"));
    for (size_t i = 0; i < n; i++) {
        if (!requests[i])
            continue;
        if (*shared && requests[i]->comm->world != *shared)
            return refuse_stranger(call, i);
        *shared = requests[i]->comm->world;
    }
    return FERRY_OK;
}

ferry_status ferry_waitany(size_t n, ferry_request **requests, size_t *index, ferry_message *got)
{
    world *w = NULL;
    TRY(outcome_tell(NULL, check_given("waitany", index, "the place for the index"), got));
    *index = SIZE_MAX;
    TRY(outcome_tell(NULL, find_world("waitany", n, requests, &w), got));
    if (!w)
        return FERRY_OK;
    TRY(outcome_tell(NULL, world_enter_anyway(w), got));
    *index = wait_for_any(w, n, requests);
    return world_leave(w, retire(&requests[*index], request_outcome(requests[*index]), got));
}

ferry_status ferry_waitall(size_t n, ferry_request **requests, ferry_message *got)
{
    world *w = NULL;
    TRY(find_world("waitall", n, requests, &w));
    if (w)
        TRY(world_enter_anyway(w));
    first_error first;
    first.status = FERRY_OK;
    for (size_t i = 0; i < n; i++) {
        ferry_message *const entry = got ? &got[i] : NULL;
        first_error_add(&first, requests[i] ? retire(&requests[i], wait_for(requests[i]), entry)
                                            : outcome_tell(NULL, FERRY_OK, entry));
    }
    return w ? world_leave(w, first_error_return(&first)) : FERRY_OK;
}

/* A test looks no further than it must, so it finds a request of another world only on the way. */
static INLINED ferry_status end_some(bool waits, size_t n, ferry_request **requests, size_t *count,
                                     int32_t *indices, ferry_message *got)
{
    const char *const call = waits ? "waitsome" : "reap";
    TRY(check_given(call, count, "the place for the count"));
    const size_t most = *count;
    *count = 0;
    if (n > INT32_MAX)
        return REFUSE(call, "%zu requests are more than 32-bit indices can tell apart", n);
    TRY(check_buffer(call, requests, n * sizeof(ferry_request *), "the array of requests"));
    size_t i = 0;
    while (i < n && !requests[i])
        i++;
    if (i == n)
        return FERRY_OK;
    if (most == 0)
        return REFUSE(call, "%s", "the count is 0, so nothing can end; set it before each call");

    world *w = requests[i]->comm->world;
    if (waits)
        TRY(find_world(call, n, requests, &w));
    TRY(world_enter_anyway(w));
    if (waits)
        (void)wait_for_any(w, n, requests);
    first_error first;
    first.status = FERRY_OK;
    poll_state polled = NOT_POLLED;
    size_t ended = 0;
    for (; i < n && ended < most; i++) {
        if (requests[i] && requests[i]->comm->world != w) {
            first_error_add(&first, refuse_stranger(call, i));
            break;
        }
        if (!requests[i] || !(waits ? wait_peek : wait_look_out)(requests[i], &polled))
            continue;
        first_error_add(
            &first, retire(&requests[i], request_outcome(requests[i]), got ? &got[ended] : NULL));
        if (indices)
            indices[ended] = (int32_t)i;
        ended++;
    }
    *count = ended;
    return world_leave(w, ended == 0 && first.status == FERRY_OK ? FERRY_AGAIN
                                                                 : first_error_return(&first));
}

ferry_status ferry_reap(size_t n, ferry_request **requests, size_t *count, int32_t *indices,
                        ferry_message *got)
{
    return end_some(false, n, requests, count, indices, got);
}

ferry_status ferry_waitsome(size_t n, ferry_request **requests, size_t *count, int32_t *indices,
                            ferry_message *got)
{
    return end_some(true, n, requests, count, indices, got);
}

static bool withdraw(ferry_request *receive)
{
    if (!message_cancel(receive))
        return false;
    receive->transfer.envelope.source = -1;
    receive->transfer.envelope.tag = FERRY_WITHDRAWN;
    if (receive->is_step)
        list_append(&receive->comm->world->callbacks, &receive->link);
    return true;
}

ferry_status ferry_cancel(ferry_request **request)
{
    TRY(check_given("cancel", request, "the request's address"));
    if (!*request)
        return FERRY_OK;
    if ((*request)->kind != REQUEST_RECEIVE)
        return REFUSE("cancel", "%s", "only a receive can be cancelled");
    world *const w = (*request)->comm->world;
    TRY(world_enter_anyway(w));
    if (has_failed(w)) {
        (void)progress(w);
        return world_leave(w, retire(request, failure_report(w), NULL));
    }
    return world_leave(w, withdraw(*request) ? retire(request, FERRY_OK, NULL) : FERRY_AGAIN);
}

ferry_status ferry_withdraw(ferry_request *request)
{
    if (!request)
        return FERRY_OK;
    if (!request_is_transfer(request))
        return REFUSE("withdraw", "%s", "a collective or a compound cannot be withdrawn");
    world *const w = request->comm->world;
    TRY(world_enter_anyway(w));
    if (request->kind == REQUEST_SEND)
        timeout_note_unwanted(request);
    else if (withdraw(request))
        lock_wake(&w->lock);
    return world_leave(w, FERRY_OK);
}
