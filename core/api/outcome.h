/* Hands a request, or how it ended, to the program. */
#ifndef API_OUTCOME_H
#define API_OUTCOME_H

#include "runtime/request.h"

/* Fills `got`, which may be NULL, and returns `status`. `request` is NULL if none started. */
static INLINED ferry_status outcome_tell(const ferry_request *request, ferry_status status,
                                         ferry_message *got)
{
    if (!got)
        return status;
    const bool found = request &&
                       (request->kind == REQUEST_RECEIVE || request->kind == REQUEST_PROBE) &&
                       (LIKELY(status == FERRY_OK) || status == FERRY_ERR_TRUNCATED);
    got->status = status;
    got->source = found ? request->transfer.envelope.source : -1;
    got->tag = found ? request->transfer.envelope.tag : -1;
    got->bytes = found ? request->transfer.length : 0;
    return status;
}

/* Tells the program that a request has ended with `status`. */
static INLINED void outcome_report(ferry_request *request, ferry_status status, ferry_message *got)
{
    ferry_attachment *const attached = &request->attachment;
    void (*const function)(ferry_attachment *, ferry_message *) =
        status == FERRY_OK ? attached->on_success : attached->on_failure;
    if (LIKELY(!function)) {
        (void)outcome_tell(request, status, got);
        return;
    }
    ferry_message unread;
    ferry_message *const told = got ? got : &unread;
    (void)outcome_tell(request, status, told);
    function(attached, told);
}

/* After the start of a pooled request: gives it to the program, or frees it if it did not start. */
static INLINED ferry_status outcome_hand_over(ferry_request *request, ferry_status started,
                                              ferry_request **handle)
{
    if (LIKELY(started == FERRY_OK || started == FERRY_AGAIN) || started == FERRY_ERR_TRUNCATED) {
        request->attachment.on_success = request->attachment.on_failure = NULL;
        *handle = request;
        return FERRY_OK;
    }
    request_destroy(request);
    return started;
}

#endif
