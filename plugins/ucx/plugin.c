/* The ucx transport's descriptor, its life cycle, and its progress and sleep. */
#include "clock.h"
#include "greetings.h"
#include "messages.h"
#include "operation.h"
#include "peers.h"
#include "settings.h"
#include "windows.h"
#include "worker.h"

#include <stdlib.h>
#include <unistd.h>

/* UCX's timers, such as its keepalives, run only in progress. */
#define LONGEST_SLEEP (250 * MILLISECOND)

enum { REFUSED_SLEEPS_MAX = 64 };

/* The instances in this process's memory, and the process that opened the first of them. */
static atomic_int instance_count;
static _Atomic pid_t opener;

static bool has_verdict(const transport *t)
{
    return atomic_load_explicit(&t->has_verdict, memory_order_acquire);
}

static void on_verdict(void *argument)
{
    transport *t = argument;
    atomic_store_explicit(&t->has_verdict, true, memory_order_release);
    ucp_worker_signal(t->worker);
}

static bool ucx_progress(ferry_instance *instance)
{
    transport *t = instance->state;
    if (has_verdict(t) && watch_verdict(t->watch)->status != FERRY_OK) {
        instance->core->fail(instance, watch_verdict(t->watch));
        return true;
    }
    if (t->suspicion.status != FERRY_OK) { /* UCX is not to be trusted with more work */
        if (now() >= t->suspicion_due)
            instance->core->fail(instance, &t->suspicion);
        return false;
    }
    if (ucp_worker_progress(t->worker) == 0 && !t->greeted)
        return false;
    if (t->greeted)
        greetings_read(t);
    t->refused_sleeps = 0;
    return true;
}

static bool ucx_wait(ferry_instance *instance, ferry_wakeup *wakeup)
{
    transport *t = instance->state;
    if (t->suspicion.status != FERRY_OK) {
        wakeup->nanoseconds = MILLISECOND;
        return true;
    }
    const ucs_status_t armed = ucp_worker_arm(t->worker);
    /* Arming swallows a signal, so the verdict is looked for after it. */
    if (has_verdict(t) || t->greeted)
        return false;
    if (armed == UCS_OK) {
        wakeup->descriptor = t->event_descriptor;
        wakeup->nanoseconds = LONGEST_SLEEP;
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

static void ucx_announce(ferry_instance *instance, ferry_failure *failure)
{
    transport *t = instance->state;
    if (!failure)
        greetings_leave(t);
    else if (t->watch)
        watch_fail(t->watch, failure);
}

/* A matched receive cannot be cancelled, so the whole worker goes. Peers write this rank's buffers
 * only through its progress or its adapter's queues, and both end here. */
static void ucx_abort(ferry_instance *instance)
{
    transport *t = instance->state;
    alarm_raise(t->alarm);
    watch_close(t->watch); /* first, since its thread signals the worker */
    t->watch = NULL;
    if (!t->worker)
        return;

    chatter heard; /* UCX warns of everything that was left unfinished */
    chatter_begin(&heard, instance, FERRY_LOG_DEBUG);
    greetings_stop(t);
    operation_abandon_all(t);
    peers_disconnect(t);
    windows_forget_keys(t);
    ucp_worker_destroy(t->worker);
    t->worker = NULL;
    operation_unpin_abandoned(t);
    chatter_end();
}

static void destroy(ferry_instance *instance)
{
    transport *t = instance->state;
    ucx_abort(instance);

    chatter heard;
    chatter_begin(&heard, instance, FERRY_LOG_DEBUG);
    memory_deregister_all(t);
    windows_free_all(t);
    if (t->context)
        ucp_cleanup(t->context);
    chatter_end();
    free(t->addresses.all);
    free(t->peers);
    if (--instance_count == 0)
        opener = 0;
    alarm_close(t->alarm);
    free(t);
    instance->state = NULL;
}

static ferry_status ucx_open(ferry_view *view)
{
    ferry_instance *instance = view->instance;
    transport *t = calloc(1, sizeof *t);
    peer_state *peers = calloc((size_t)instance->peer_count, sizeof *peers);
    if (!t || !peers) {
        free(t);
        free(peers);
        return out_of_memory(instance, "the ucx transport");
    }
    t->peers = peers;
    const pid_t earlier = instance_count++ == 0 ? 0 : opener;
    t->forked = earlier != 0 && earlier != getpid();
    if (!t->forked)
        opener = getpid();
    t->instance = instance;
    instance->state = t;

    ferry_status status = alarm_open(view, &t->alarm);
    if (status == FERRY_OK)
        status = worker_open(t);
    if (status == FERRY_OK)
        status = worker_publish(t, view);
    if (status == FERRY_OK)
        status = watch_open(view, on_verdict, t, &t->watch);
    if (status == FERRY_OK)
        greetings_listen(t);
    else
        destroy(instance);
    return status;
}

/* UCX cannot tell when a message has left for good, and the watch needs all its ranks. So a rank
 * that has finalized stays until the verdict. The core's timeout does not end that: an idle rank
 * would fail those that are still at work. */
static ferry_status ucx_close(ferry_instance *instance, bool failed)
{
    transport *t = instance->state;
    if ((!failed || t->leaving) && t->worker && !has_verdict(t)) {
        greetings_leave(t);
        ucx_progress(instance);
        return FERRY_AGAIN;
    }
    destroy(instance);
    return FERRY_OK;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "ucx",
    .kind = FERRY_PLUGIN_TRANSPORT,
    .setting_count = SETTING_COUNT,
    .settings = declared_settings,

    .open = ucx_open,
    .close = ucx_close,
    .announce = ucx_announce,
    .abort = ucx_abort,

    .isend = messages_send,
    .irecv = messages_receive,
    .probe = messages_probe,
    .cancel = messages_cancel,
    .progress = ucx_progress,
    .wait = ucx_wait,

    .window_create = windows_create,
    .window_free = windows_free,
    .put = windows_put,
    .get = windows_get,
    .flush = windows_flush,

    .register_memory = memory_register,
    .deregister_memory = memory_deregister,
};
