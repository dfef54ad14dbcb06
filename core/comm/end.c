/* Ends a world, and frees all that it has. */
#include "comm/lifetime.h"

#include "base/error.h"
#include "base/first_error.h"
#include "collectives/collectives.h"
#include "comm/create.h"
#include "comm/select_plugins.h"
#include "fault/notice.h"
#include "runtime/failure.h"
#include "runtime/message.h"
#include "runtime/progress_thread.h"
#include "runtime/registry.h"
#include "runtime/wait.h"
#include "trace/describe.h"
#include "trace/trace.h"

#include <stdlib.h>

static bool is_the_programs(const ferry_request *request)
{
    if (request->comm->hidden)
        return false;
    return !request_is_transfer(request) || request_traffic(request) == TRAFFIC_USER ||
           (request_traffic(request) == TRAFFIC_WINDOW && request->kind == REQUEST_SEND);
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
    free(w->members);
    free(w);
}

ferry_status world_end(world *w)
{
    progress_thread_stop(w);
    LIST_EACH (ferry_comm, comm, &w->comms, link)
        (void)comm_retain(comm); /* from here on they are freed in one order, below */

    first_error outcome = {0};
    (void)progress(w);
    if (!has_failed(w))
        first_error_add(&outcome, refuse_running_work(w));
    const bool had_failed = has_failed(w);
    (void)progress(w);
    finish_receives(w);
    while (!list_is_empty(&w->resources)) {
        resource *const last = CONTAINER_OF(w->resources.previous, resource, link);
        last->destroy(last);
    }
    registry_clear(w);

    if (!has_failed(w))
        notice_goodbye(w);
    if (has_failed(w)) {
        (void)progress(w);
        if (!had_failed && w->failure.rank == w->rank)
            first_error_add(&outcome, failure_report(w));
    }
    abandon_requests(w);
    free_all(w);
    return first_error_return(&outcome);
}
