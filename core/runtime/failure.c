/* A world's one sticky failure: recording it, and making it safe to return. */
#include "runtime/failure.h"

#include "base/error.h"
#include "fault/notice.h"
#include "trace/describe.h"
#include "trace/trace.h"

#include <string.h>

void failure_adopt(world *w, const ferry_failure *failure)
{
    if (has_failed(w))
        return;
    w->failure = *failure;
    w->failure.text[sizeof w->failure.text - 1] = '\0';
    if (failure->status <= FERRY_AGAIN || failure->status == FERRY_ERR_TRUNCATED)
        w->failure.status = FERRY_ERR_TRANSPORT; /* those three never stand for a failed world */
    lock_wake(&w->lock);
}

ferry_status failure_raise(world *w, ferry_status status, int rank, const char *format, ...)
{
    ferry_failure failure = {.status = status, .rank = rank};
    text sentence = text_in(failure.text, sizeof failure.text);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&sentence, format, arguments);
    va_end(arguments);
    failure_adopt(w, &failure);
    return failure_report(w);
}

ferry_status failure_mismatch(ferry_comm *comm, const ferry_call *mine, int rank,
                              const ferry_call *theirs)
{
    char bytes[2][192];
    text sides[2] = {text_in(bytes[0], sizeof *bytes), text_in(bytes[1], sizeof *bytes)};
    describe_call(&sides[0], mine);
    describe_call(&sides[1], theirs);
    return failure_raise(comm->world, FERRY_ERR_MISMATCH, comm->world_ranks[rank],
                         "the ranks of %s disagree: rank %d called %s, but rank %d called %s%s",
                         comm->name, comm->rank, bytes[0], rank, bytes[1],
                         strcmp(bytes[0], bytes[1]) == 0 ? " with other counts" : "");
}

ferry_status failure_report(const world *w)
{
    return error_set(w->failure.status, "%s", w->failure.text);
}

/* The cause comes last, where a reader looks first. A rank that has made no call has nothing to add
 * to the error that it returns. */
static void record_failure(world *w)
{
    const ferry_log_level level = w->recorder.count > 0 ? FERRY_LOG_WARNING : FERRY_LOG_INFO;
    recorder_log(&w->recorder, &w->log, level);
    log_write(&w->log, level, "the world has failed: %s", w->failure.text);
    if (w->trace)
        trace_failure(w);
}

void failure_settle(world *w)
{
    w->settled = true;
    notice_failure(w); /* an announce() may put an earlier failure in its place */
    LIST_EACH (instance, each, &w->instances, link) {
        if (each->plugin->slots.abort)
            each->plugin->slots.abort(&each->face);
        else
            instance_close(w, each, true);
    }
    record_failure(w);
    LIST_EACH (ferry_request, request, &w->pending, link)
        if (request->task.view)
            request_complete(request, w->failure.status);
}
