/* Decides which schedules run. The oldest always does, on every rank, and waits for no younger one:
 * so bounding the rest cannot deadlock, and however many are outstanding they cost a link each. */
#include "collectives/queue.h"

#include "collectives/persistent.h"
#include "runtime/failure.h"

enum { SCHEDULES_KEPT = 8, SMALL_SCRATCH = 256 << 10 };

/* While no plugin has a request, the room in it is the core's. */
static list *link_of(ferry_request *request)
{
    return (list *)(void *)request->room;
}

void queue_init(queue *q, const queue_role *role)
{
    *q = (queue){.role = role};
    list_init(&q->waiting);
    list_init(&q->running);
    list_init(&q->spare);
}

void queue_free(queue *q)
{
    LIST_EACH (run, r, &q->spare, link)
        run_destroy(r);
    LIST_EACH (run, r, &q->running, link) /* a closing that its world did not wait for */
        run_destroy(r);
}

static bool has_own_run(const queue *q, const ferry_request *request)
{
    return q->role->serves_plans && request->persistent;
}

/* Two schedules with one tag never run together on a rank. So on both sides all messages of the
 * older come first, and match in order. */
static bool may_start(const queue *q, const ferry_request *request)
{
    if (list_is_empty(&q->running))
        return true;
    const run *oldest = CONTAINER_OF(q->running.next, run, link);
    return q->role->code == 0 &&
           request->call.sequence - oldest->request->call.sequence < TAG_PERIOD;
}

/* Programs repeat a few calls, so a queue keeps that many schedules. A call with much scratch
 * memory gains more from finding that in the cache, and so takes the run that was used last. */
static run *replaceable_run(queue *q, int spare_count)
{
    if (spare_count > 0) {
        run *const last = CONTAINER_OF(q->spare.previous, run, link);
        if (q->role->code != 0 || last->scratch_capacity > SMALL_SCRATCH)
            return last;
    }
    if (spare_count >= SCHEDULES_KEPT)
        return CONTAINER_OF(q->spare.next, run, link);
    run *const fresh = run_create();
    if (fresh)
        list_append(&q->spare, &fresh->link);
    return fresh;
}

/* Finds a run with the request's schedule, or builds that in one. A spare run stays spare. */
static ferry_status plan(queue *q, const ferry_request *request, run **planned)
{
    if (has_own_run(q, request)) {
        run *const own = *planned = request->persistent->run;
        return run_fits(own, request) ? run_reserve(own) : run_plan(own, request, q->role->build);
    }
    int spare_count = 0;
    for (list *link = q->spare.previous; link != &q->spare; link = link->previous, spare_count++) {
        *planned = CONTAINER_OF(link, run, link);
        if (run_fits(*planned, request))
            return run_reserve(*planned);
    }
    *planned = replaceable_run(q, spare_count);
    return *planned ? run_plan(*planned, request, q->role->build) : FERRY_ERR_RESOURCE;
}

ferry_status queue_prepare(queue *q, ferry_request *request)
{
    run *r = NULL;
    return plan(q, request, &r);
}

/* Gives a request its run, or ends it and returns NULL. */
static run *admit(queue *q, ferry_request *request)
{
    const world *w = request->comm->world;
    if (has_failed(w)) {
        request_complete(request, failure_report(w));
        return NULL;
    }
    run *r = NULL;
    const ferry_status status = plan(q, request, &r);
    if (status != FERRY_OK) {
        request_complete(request, status);
        return NULL;
    }
    const uint32_t fixed = q->role->code;
    run_rewind(r, request,
               fixed ? channel_of(fixed, 0)
                     : channel_of(tag_code(request), request->call.sequence));
    r->queue = q;
    r->advance = queue_advance;
    r->start_phase = q->role->start_phase;
    list_remove(&r->link);
    list_append(&q->running, &r->link);
    return r;
}

static void retire(queue *q, run *r)
{
    ferry_request *request = r->request;
    list_remove(&r->link);
    if (!has_own_run(q, request)) {
        run_trim(r);
        list_append(&q->spare, &r->link);
    }
    const world *w = request->comm->world;
    if (has_failed(w))
        request_complete(request, failure_report(w));
    else
        q->role->done(request);
}

/* A run holds a level against younger runs until it has started its last phase there. So on every
 * rank a hidden communicator sees the phases in the order of their calls. */
static void advance(queue *q, run *r, bool held[LEVELS])
{
    if (run_advance(r, held)) {
        retire(q, r);
        return;
    }
    for (int i = 0; i < LEVELS; i++)
        held[i] |= r->phases_left[i] > 0;
}

void queue_advance(queue *q)
{
    bool held[LEVELS] = {false};
    LIST_EACH (run, r, &q->running, link)
        advance(q, r, held);

    while (!list_is_empty(&q->waiting)) {
        ferry_request *request = CONTAINER_OF(q->waiting.next, ferry_request, room);
        if (!may_start(q, request))
            return;
        list_remove(link_of(request));
        run *r = admit(q, request);
        if (r)
            advance(q, r, held);
    }
}

void queue_add(queue *q, ferry_request *request)
{
    const bool is_next = list_is_empty(&q->waiting);
    list_append(&q->waiting, link_of(request));
    if (is_next)
        queue_advance(q);
}
