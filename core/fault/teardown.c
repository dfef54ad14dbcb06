/* Makes a world's failure safe to return. */
#include "fault/teardown.h"

#include "fault/notice.h"
#include "trace/trace.h"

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

void teardown_settle(world *w)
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
        if (request->task.view ||
            (request->kind == REQUEST_COMPOUND && request->compound.steps == 0))
            request_complete(request, w->failure.status);
}
