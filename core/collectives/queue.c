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

/* Programs repeat a few calls, so a queue keeps that many schedules. Comparisons use one run again,
 * so that a plan's next one allocates nothing. */
static run *replaceable_run(queue *q, int spare_count)
{
    if (spare_count >= (q->role->code == 0 ? SCHEDULES_KEPT : 1))
        return CONTAINER_OF(q->spare.next, run, link);
    run *const fresh = run_create();
    if (fresh)
        list_append(&q->spare, &fresh->link);
    return fresh;
}

/* Finds a spare run with the request's schedule, or builds that in one. It stays spare. */
static run *spare_run(queue *q, const ferry_request *request)
{
    int spare_count = 0;
    for (list *link = q->spare.previous; link != &q->spare; link = link->previous, spare_count++)
        if (run_fits(CONTAINER_OF(link, run, link), request))
            return CONTAINER_OF(link, run, link);
    run *const replaced = replaceable_run(q, spare_count);
    if (replaced)
        run_plan(replaced, request, q->role->build);
    return replaced;
}

/* Spare runs pass large scratch memory on, so that few hold any, and it stays in the cache. */
static void take_large_scratch(queue *q, run *r)
{
    if (r->plan.scratch_bytes <= SMALL_SCRATCH || r->scratch_capacity > SMALL_SCRATCH)
        return;
    LIST_EACH (run, other, &q->spare, link) {
        if (other->scratch_capacity > SMALL_SCRATCH) {
            run_swap_scratch(r, other);
            return;
        }
    }
}

/* Gives a run that has the request's schedule, and the memory for it. */
static ferry_status plan(queue *q, const ferry_request *request, run **planned)
{
    if (has_own_run(q, request)) {
        *planned = request->persistent->run;
        if (!run_fits(*planned, request))
            run_plan(*planned, request, q->role->build);
    } else {
        *planned = spare_run(q, request);
        if (!*planned)
            return FERRY_ERR_RESOURCE;
        take_large_scratch(q, *planned);
    }
    return run_reserve(*planned);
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
