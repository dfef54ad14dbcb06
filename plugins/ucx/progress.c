/* Polls the UCX worker, unless a failure is pending, and tells the core how to sleep on it. */
#include "transport.h"

/* UCX's timers, such as its keepalives, run only in progress. */
#define LONGEST_SLEEP (250 * MILLISECOND)

enum { REFUSED_SLEEPS_MAX = 64 };

static void hear_hello(transport *t, int peer)
{
    if (!endpoint_to(t, peer))
        return;
    if (!t->leaving) {
        tag_release(t, peer);
        return;
    }
    t->peers[peer].ready = true;
    wireup_say(t, peer, GOODBYE);
}

static void hear_goodbye(transport *t, int peer)
{
    t->peers[peer].gone = true;
    t->core->left(t->instance, peer);
    for (const operation *pending = t->operations; pending; pending = pending->next)
        if (pending->peer == FERRY_ANY_SOURCE)
            wireup_expect(t, (const ferry_transfer *)pending->task);
}

/* UCX may crash on a broken connection, so it gets no more work once a failure is known. */
bool progress_make(ferry_instance *instance)
{
    transport *const t = instance->state;
    const ferry_failure *const outcome = t->core->detector_outcome(t->detector, false);
    if (outcome && outcome->status != FERRY_OK)
        return false; /* the detector fails the world */
    if (t->deferred.status != FERRY_OK) {
        if (t->core->now() >= t->deferred_until)
            t->core->fail(instance, &t->deferred);
        return false;
    }
    if (ucp_worker_progress(t->worker) == 0 && !t->has_heard)
        return false;
    /* A rank that is leaving has no views any more, and its tasks are only there to be dropped. */
    for (; t->has_heard; wireup_listen(t)) {
        if (t->heard.kind == HELLO)
            hear_hello(t, t->heard.peer);
        else if (!t->leaving)
            hear_goodbye(t, t->heard.peer);
    }
    t->refused_sleeps = 0;
    return true;
}

bool progress_wait(ferry_instance *instance, ferry_wakeup *wakeup)
{
    transport *const t = instance->state;
    wakeup->nanoseconds = MILLISECOND;
    if (t->deferred.status != FERRY_OK || t->event_descriptor < 0)
        return true;
    if (t->has_heard)
        return false;
    if (ucp_worker_arm(t->worker) == UCS_OK) {
        *wakeup = (ferry_wakeup){.descriptor = t->event_descriptor, .nanoseconds = LONGEST_SLEEP};
        return true;
    }
    /* UCX has no event for room in a peer's shared-memory queue, and is busy while that is full. */
    if (t->refused_sleeps == REFUSED_SLEEPS_MAX)
        return true;
    t->refused_sleeps++;
    return false;
}
