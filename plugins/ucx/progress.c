/* A verdict or a suspicion comes before all of UCX's work. */
#include "progress.h"

#include "clock.h"
#include "greetings.h"
#include "peers.h"

/* UCX's timers, such as its keepalives, run only in progress. */
#define LONGEST_SLEEP (250 * MILLISECOND)
#define MEMORY_CHECK_INTERVAL MILLISECOND

enum { REFUSED_SLEEPS_MAX = 64 };
/* A shorter copy is over before the core sleeps, and beside a longer one waking takes no time. */
enum { LONG_COPY_MIN = 1 << 20, LONG_COPY_MAX = 16 << 20 };

static void act_on_suspicion(transport *t)
{
    if (t->leaving) /* the core announces nothing more */
        watch_fail(t->watch, &t->suspicion);
    t->instance->core->fail(t->instance, &t->suspicion);
}

/* Once the alarm is raised, a verdict is on its way. */
static bool turn_worker(transport *t)
{
    if (t->reading_receives == 0)
        return ucp_worker_progress(t->worker) != 0;
    if (!alarm_claim_begin(&t->alarm, TOUCHES_SENDS))
        return false;
    const bool worked = ucp_worker_progress(t->worker) != 0;
    alarm_claim_end(&t->alarm);
    return worked;
}

/* A limit may be set at any time, also from outside the process. */
static void check_memory(transport *t)
{
    if ((t->is_memory_limited ? now() : roughly_now()) < t->memory_check_due)
        return;
    t->is_memory_limited = shortage_is_memory_limited();
    if (t->is_memory_limited)
        t->foreseen = shortage_find(0);
    t->memory_check_due = now() + MEMORY_CHECK_INTERVAL;
}

bool progress_make(ferry_instance *instance)
{
    transport *t = instance->state;
    show_life(t);
    if (has_verdict(t) && watch_verdict(t->watch)->status != FERRY_OK) {
        instance->core->fail(instance, watch_verdict(t->watch));
        return true;
    }
    check_memory(t);
    if (is_short(t))
        peers_suspect(t, FERRY_ANY_SOURCE, UCS_ERR_EXCEEDS_LIMIT, "");
    if (t->suspicion.status != FERRY_OK) { /* UCX is not to be trusted with more work */
        if (now() >= t->suspicion_due)
            act_on_suspicion(t);
        return false;
    }
    if (!turn_worker(t) && !t->greeted)
        return false;
    if (t->greeted)
        greetings_read(t);
    t->refused_sleeps = 0;
    return true;
}

/* A sender sees nothing of it while its peer copies, which takes a nanosecond a byte at worst. */
void progress_expect_copy(transport *t, size_t bytes)
{
    if (bytes >= LONG_COPY_MIN && bytes <= LONG_COPY_MAX)
        t->awake_until = now() + (int64_t)bytes;
}

bool progress_wait(ferry_instance *instance, ferry_wakeup *wakeup)
{
    transport *t = instance->state;
    if (t->suspicion.status != FERRY_OK) {
        wakeup->nanoseconds = MILLISECOND;
        return true;
    }
    if (now() < t->awake_until)
        return false;
    const ucs_status_t armed = ucp_worker_arm(t->worker);
    /* Arming swallows a signal, so the verdict is looked for after it. */
    if (has_verdict(t) || t->greeted)
        return false;
    if (armed == UCS_OK) {
        wakeup->descriptor = t->event_descriptor;
        wakeup->nanoseconds = LONGEST_SLEEP;
        if (t->timeout != 0 && t->timeout / 2 < LONGEST_SLEEP) /* to show life in time */
            wakeup->nanoseconds = t->timeout / 2;
        return true;
    }
    /* UCX has no event for room in a peer's shared-memory queue, and stays busy while that is full.
     */
    if (t->refused_sleeps < REFUSED_SLEEPS_MAX) {
        t->refused_sleeps++;
        return false;
    }
    wakeup->nanoseconds = MILLISECOND;
    return true;
}
