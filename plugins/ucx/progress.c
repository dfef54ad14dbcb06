/* Polls the UCX worker, unless a failure is pending, and tells the core how to sleep on it. */
#include "transport.h"

/* UCX's timers, such as its keepalives, run only in progress. */
#define LONGEST_SLEEP (250 * MILLISECOND)

enum { REFUSED_SLEEPS_MAX = 64 };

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
    const bool has_worked = ucp_worker_progress(t->worker) != 0;
    if (!tag_take_unexpected(t) && !has_worked)
        return false;
    t->refused_sleeps = 0;
    return true;
}

bool progress_wait(ferry_instance *instance, ferry_wakeup *wakeup)
{
    transport *const t = instance->state;
    wakeup->nanoseconds = MILLISECOND;
    if (t->deferred.status != FERRY_OK || t->event_descriptor < 0)
        return true;
    if (tag_take_unexpected(t))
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
