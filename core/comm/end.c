/* Ends a world, and frees all that it has. */
#include "comm/lifetime.h"

#include "base/error.h"
#include "base/first_error.h"
#include "collectives/collectives.h"
#include "comm/create.h"
#include "comm/select_plugins.h"
#include "fault/departure.h"
#include "fault/lineage.h"
#include "fault/notice.h"
#include "runtime/failure.h"
#include "runtime/message.h"
#include "runtime/progress_thread.h"
#include "runtime/registry.h"
#include "runtime/sleep.h"
#include "runtime/wait.h"
#include "trace/describe.h"
#include "trace/trace.h"

#include <stdlib.h>

/* How long a rank that has run ahead waits for the others, to learn whether their calls matched. */
#define CLOSING_WAIT (10 * SECOND)

static bool is_the_programs(const ferry_request *request)
{
    if (request->comm->hidden || request->kind == REQUEST_CLOSING ||
        request->kind == REQUEST_COMPOUND)
        return false;
    return !request_is_transfer(request) || request_traffic(request) == TRAFFIC_USER;
}

static ferry_request *find_detached(const world *w)
{
    LIST_EACH (ferry_request, request, &w->pending, link)
        if (request->is_step && !request->owner && request->kind != REQUEST_RECEIVE &&
            (request->kind != REQUEST_COMPOUND ||
             (request->compound.closed && !request->compound.only_receives)))
            return request;
    return NULL;
}

/* A callback frees its request, and so must not run during a wait for that. But the request may
 * need other callbacks to run, so the waits are brief. */
static void finish_detached(world *w)
{
    for (ferry_request *request; (request = find_detached(w));) {
        w->callbacks_held = true;
        (void)wait_briefly(request, MILLISECOND);
        w->callbacks_held = false;
        (void)progress(w);
    }
}

/* Waiting for such work could hang, and dropping it would leave the peers waiting. */
static ferry_status refuse_running_work(world *w)
{
    LIST_EACH (const ferry_request, request, &w->pending, link) {
        if (!is_the_programs(request) || request->kind == REQUEST_RECEIVE)
            continue;
        char bytes[256];
        text what = text_in(bytes, sizeof bytes);
        describe_request(&what, request);
        (void)failure_raise(w, FERRY_ERR_ABORTED, w->rank,
                            "rank %d finalized while its %s was still running: wait for it first",
                            w->rank, bytes);
        return FERRY_ERR_ARGUMENT;
    }
    LIST_EACH (const resource, each, &w->resources, link) {
        if (!each->has_running_access || !each->has_running_access(each))
            continue;
        (void)failure_raise(w, FERRY_ERR_ABORTED, w->rank,
                            "rank %d finalized while its access to a window was still running: "
                            "flush or fence first",
                            w->rank);
        return FERRY_ERR_ARGUMENT;
    }
    return FERRY_OK;
}

/* Cancels the program's receives, and returns one for which it is too late, or NULL. */
static ferry_request *cancel_the_programs_receives(world *w)
{
    for (list *link = w->pending.next; link != &w->pending;) {
        ferry_request *const request = CONTAINER_OF(link, ferry_request, link);
        if (request->kind != REQUEST_RECEIVE || !is_the_programs(request))
            link = link->next;
        else if (message_cancel(request))
            link = w->pending.next; /* a device plugin may have cancelled more with it */
        else
            return request;
    }
    return NULL;
}

static void finish_receives(world *w)
{
    for (ferry_request *matched = cancel_the_programs_receives(w); matched;
         matched = cancel_the_programs_receives(w))
        (void)wait_for(matched);
}

/* It gives up early where that could hang: for ranks that have left, or that wait for this one. */
static void close_communicators(world *w)
{
    w->stage = STAGE_CLOSING;
    LIST_EACH (ferry_comm, comm, &w->comms, link)
        collectives_start_closing(comm);
    const int64_t longest = w->timeout > 0 && w->timeout < CLOSING_WAIT ? w->timeout : CLOSING_WAIT;
    const int64_t start = clock_now();
    do {
        while (progress(w) && w->stage == STAGE_CLOSING)
            continue;
        if (w->stage != STAGE_CLOSING || !departure_lets_closings_end(w))
            return;
        sleep_until_work(w, 10 * MILLISECOND);
    } while (clock_now() - start < longest);
}

static void say_goodbye(world *w)
{
    notice_begin_goodbye(w);
    const int64_t start = clock_now();
    while (!has_failed(w) && notice_is_sending(w)) {
        if (w->timeout > 0 && clock_now() - start > w->timeout)
            (void)failure_raise(w, FERRY_ERR_TIMEOUT, w->rank,
                                "rank %d could not deliver its last messages in time", w->rank);
        else if (!progress(w))
            sleep_until_work(w, 10 * MILLISECOND);
    }
    if (!has_failed(w))
        notice_end_goodbye(w);
}

/* What is still pending is the core's own, or goes to a rank that has left. */
static void abandon_requests(world *w)
{
    LIST_EACH (ferry_request, request, &w->pending, link)
        if (request->kind == REQUEST_RECEIVE)
            (void)message_cancel(request);
    LIST_EACH (ferry_comm, comm, &w->comms, link)
        detach_plugins(comm);
    instance_close(w, NULL, has_failed(w));
    LIST_EACH (ferry_request, request, &w->pending, link) {
        request->status = FERRY_ERR_PEER_LOST;
        list_remove(&request->link);
    }
}

static void free_all(world *w)
{
    LIST_EACH (instance, each, &w->instances, link)
        instance_destroy(each);
    LIST_EACH (ferry_comm, comm, &w->comms, link)
        comm_deallocate(comm);
    request_pool_free(w);
    trace_close(w);
    if (w->algorithms)
        collectives_close(w);
    if (w->plugins)
        plugin_list_free(w->plugins);
    if (w->settings)
        settings_free(w->settings);
    lock_release(&w->lock);
    lock_destroy(&w->lock);
    lineage_free(w);
    free(w->inquiries);
    free(w->members);
    free(w);
}

ferry_status world_end(world *w)
{
    progress_thread_stop(w);
    beacon_close(w);
    LIST_EACH (ferry_comm, comm, &w->comms, link)
        (void)comm_retain(comm); /* from here on they are freed in one order, below */

    first_error outcome = {0};
    (void)progress(w);
    finish_detached(w);
    if (!has_failed(w))
        first_error_add(&outcome, refuse_running_work(w));
    const bool had_failed = has_failed(w);
    (void)progress(w);
    w->callbacks_held = true; /* they could start more */
    finish_receives(w);
    while (!list_is_empty(&w->resources)) {
        resource *const last = CONTAINER_OF(w->resources.previous, resource, link);
        last->destroy(last);
    }
    registry_clear(w);

    if (!has_failed(w))
        close_communicators(w);
    if (!has_failed(w))
        say_goodbye(w);
    if (has_failed(w)) {
        (void)progress(w);
        if (w->failure.status == FERRY_ERR_MISMATCH ? !w->reported
                                                    : !had_failed && w->failure.rank == w->rank)
            first_error_add(&outcome, failure_report(w));
    }
    abandon_requests(w);
    free_all(w);
    return first_error_return(&outcome);
}
