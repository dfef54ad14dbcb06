/* The table of services that plugins are handed. */
#include "runtime/services.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "fault/departure.h"
#include "fault/detector.h"
#include "fault/mismatch.h"
#include "reduce/reduce.h"
#include "runtime/bootstrap.h"
#include "runtime/descriptors.h"
#include "runtime/failure.h"
#include "runtime/framing.h"
#include "runtime/iallgather.h"
#include "runtime/instance.h"
#include "trace/describe.h"

#include <sched.h>

static void serve_log(const ferry_instance *face, ferry_log_level level, const char *format, ...)
    FERRY_PRINTF(3);

static void serve_log(const ferry_instance *face, ferry_log_level level, const char *format, ...)
{
    /* An instance with no peers is one of those that are made before there is a world. */
    static const logger worldless = {.level = FERRY_LOG_WARNING, .rank = -1};
    const instance *const self = face && face->peer_count > 0 ? instance_of(face) : NULL;
    va_list arguments;
    va_start(arguments, format);
    log_write_from(self ? &self->world->log : &worldless, level,
                   self ? self->plugin->slots.name : NULL, format, arguments);
    va_end(arguments);
}

static const char *serve_host_name(const ferry_view *view, int rank)
{
    const ferry_comm *const comm = binding_of(view)->comm;
    return comm->world->members[comm->world_ranks[rank]].host_name;
}

__attribute__((cold, noinline)) static void refuse_second_end(const ferry_request *request)
{
    world *const w = request->comm->world;
    char bytes[256];
    text what = text_in(bytes, sizeof bytes);
    describe_request(&what, request);
    (void)failure_raise(w, FERRY_ERR_PLUGIN, w->rank,
                        "%s: a plugin on rank %d completed it twice, but a task is completed "
                        "exactly once",
                        bytes, w->rank);
}

/* If the request has been used again since, the end that is rightly its own is the second. */
static void serve_complete(ferry_task *task, ferry_status status)
{
    ferry_request *const request = request_of(task);
    if (request->status == FERRY_AGAIN)
        request_complete(request, status);
    else
        refuse_second_end(request);
}

static void serve_fail(ferry_instance *face, const ferry_failure *failure)
{
    failure_adopt(instance_of(face)->world, failure);
}

static bool serve_idle(const ferry_instance *face)
{
    return !request_any_running(instance_of(face)->world);
}

static void serve_nap(const ferry_instance *face, int64_t nanoseconds)
{
    world_lock *const lock = &instance_of(face)->world->lock;
    const struct timespec duration = clock_timespec(nanoseconds);
    const unsigned depth = lock_suspend(lock);
    (void)(nanoseconds > 0 ? nanosleep(&duration, NULL) : sched_yield());
    lock_resume(lock, depth);
}

static int64_t serve_timeout(const ferry_view *view)
{
    return binding_of(view)->comm->timeout;
}

const ferry_services core_services = {
    .size = sizeof(ferry_services),
    .error = error_set,
    .log = serve_log,
    .host_name = serve_host_name,
    .allgather = bootstrap_serve_allgather,
    .complete = serve_complete,
    .lost = departure_lost,
    .left = departure_left,
    .fail = serve_fail,
    .mismatch = mismatch_serve,
    .idle = serve_idle,
    .match = match_arrival,
    .keep = match_keep,
    .post = match_post,
    .peek = match_peek,
    .withdraw = match_withdraw,
    .leftover = match_leftover,
    .reduce = reduce_all,
    .iallgather = iallgather_start,
    .streams_open = framing_open,
    .streams_send = framing_send,
    .streams_receive = framing_receive,
    .streams_progress = framing_progress,
    .streams_queued = framing_queued,
    .now = clock_now,
    .start_thread = thread_start,
    .vote = bootstrap_serve_vote,
    .share_descriptor = descriptors_share,
    .detector_open = detector_open,
    .detector_outcome = detector_outcome,
    .detector_close = detector_close,
    .nap = serve_nap,
    .timeout = serve_timeout,
};
