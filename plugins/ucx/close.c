/* UCX cannot tell when a message has left for good, and the watch needs all its ranks. So an
 * instance whose rank has finalized stays until the verdict. */
#include "life.h"

#include "clock.h"
#include "doorman.h"
#include "greetings.h"
#include "linger.h"
#include "operation.h"
#include "peers.h"
#include "progress.h"
#include "windows.h"
#include "worker.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* How long a finalize waits before it suspects that its peers are in another world's. */
#define LINGER_AFTER SECOND

/* Of this process's instances, all and those that are in use. */
static atomic_int instances, instances_in_use;
/* It was forked from one with an instance, so UCX believes in a thread that is not here. */
static bool lacks_thread;

static void forget_parent(void)
{
    lacks_thread = lacks_thread || instances > 0;
    instances = instances_in_use = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, forget_parent);
}

static void on_verdict(void *argument)
{
    transport *t = argument;
    atomic_store_explicit(&t->has_verdict, true, memory_order_release);
    ucp_worker_signal(t->worker);
}

void life_announce(ferry_instance *instance, ferry_failure *failure)
{
    transport *t = instance->state;
    if (!failure)
        greetings_leave(t);
    else if (t->watch)
        watch_fail(t->watch, failure);
}

static bool sends_to(const ferry_instance *instance, int peer)
{
    const transport *t = instance->state;
    return t->peers[peer].readable_sends > 0;
}

/* A matched receive cannot be cancelled, so the whole worker goes. Peers write this rank's buffers
 * only through its progress or its adapter's queues, and both end here. */
static void stop(ferry_instance *instance)
{
    transport *t = instance->state;
    if (t->worker)
        alarm_raise(&t->alarm, instance, sends_to);
    watch_close(t->watch); /* first, since its thread signals the worker */
    t->watch = NULL;
    doorman_dismiss(t->doorman);
    t->doorman = NULL;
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

void life_abort(ferry_instance *instance)
{
    stop(instance);
}

static void destroy(ferry_instance *instance)
{
    transport *t = instance->state;
    stop(instance);

    chatter heard;
    chatter_begin(&heard, instance, FERRY_LOG_DEBUG);
    memory_deregister_all(t);
    windows_free_all(t);
    if (t->context)
        ucp_cleanup(t->context);
    chatter_end();
    free(t->addresses.all);
    ports_free(&t->ports);
    free(t->peers);
    free(t->host_pids);
    alarm_close(&t->alarm);
    free(t);
    instance->state = NULL;
    instances--;
}

/* One rank's timeout restricts what its peers may do to its memory. */
static ferry_status introduce(transport *t, ferry_view *view)
{
    typedef struct {
        int64_t timeout, pid;
        uint64_t pid_namespace;
    } introduction;
    const introduction mine = {t->instance->timeout, getpid(), namespace_at("/proc/self/ns/pid")};
    introduction *all = calloc((size_t)view->size, sizeof *all);
    t->host_pids = calloc((size_t)view->size, sizeof *t->host_pids);
    t->opened = time(NULL);
    if (!all || !t->host_pids) {
        free(all);
        return out_of_memory(t->instance, "what the ranks tell each other");
    }
    const ferry_status status = t->instance->core->allgather(view, &mine, all, sizeof mine);
    for (int rank = 0; status == FERRY_OK && rank < view->size; rank++) {
        if (all[rank].timeout > t->timeout)
            t->timeout = all[rank].timeout;
        if (view->hosts[rank] == view->hosts[view->rank] && all[rank].pid != mine.pid &&
            mine.pid_namespace != 0 && all[rank].pid_namespace == mine.pid_namespace)
            t->host_pids[t->host_pid_count++] = (pid_t)all[rank].pid;
    }
    free(all);
    return status;
}

static ferry_status build(transport *t, ferry_view *view)
{
    ferry_status status = introduce(t, view);
    if (status == FERRY_OK && t->timeout == 0)
        status = alarm_open(view, &t->alarm);
    if (status == FERRY_OK && lacks_thread)
        status = doorman_hire(t->instance, &t->doorman);
    if (status == FERRY_OK)
        status = worker_open(t);
    if (status == FERRY_OK && t->doorman)
        status = doorman_start(t->instance, t->doorman, &t->ports);
    if (status == FERRY_OK)
        status = worker_publish(t, view);
    if (status == FERRY_OK)
        status = watch_open(view, &(watch_terms){on_verdict, t, t->timeout, &t->active, &t->ports},
                            &t->watch);
    return status;
}

ferry_status life_open(ferry_view *view)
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
    t->instance = instance;
    instance->state = t;
    instances++;

    const ferry_status status = build(t, view);
    if (status != FERRY_OK) {
        life_abort(instance);
        destroy(instance);
        return status;
    }
    greetings_listen(t);
    instances_in_use++;
    return FERRY_OK;
}

/* The peers may be finalizing another of this process's worlds first, and waiting for it there. So
 * only the last to be closed is sure to wait, and it waits for those that linger too. Pending
 * operations live in the core's memory, and cannot be left to linger. */
static ferry_status stay(transport *t)
{
    greetings_leave(t);
    progress_make(t->instance);
    if (instances_in_use == 0 || t->operations) {
        watch_await(t->watch);
        linger_await_all();
        return FERRY_AGAIN;
    }
    return now() - t->closing_since > LINGER_AFTER && linger(t, destroy) ? FERRY_OK : FERRY_AGAIN;
}

/* Once the rank is leaving, `failed` may only mean that the core's timeout has passed. That does
 * not end the wait, since an idle rank would fail those that are still at work. */
ferry_status life_close(ferry_instance *instance, bool failed)
{
    transport *t = instance->state;
    if (t->closing_since == 0) {
        t->closing_since = now();
        instances_in_use--;
    }
    ferry_status status = FERRY_OK;
    if (t->worker && (!failed || t->leaving)) {
        if (!has_verdict(t))
            return stay(t);
        const ferry_failure *verdict = watch_verdict(t->watch);
        if (verdict->status == FERRY_OK && instances_in_use == 0 && linger_await_all())
            return FERRY_AGAIN;
        if (verdict->status == FERRY_ERR_TIMEOUT)
            status = instance->core->error(verdict->status, "%s", verdict->text);
        failed = verdict->status != FERRY_OK;
    }
    if (failed)
        life_abort(instance);
    destroy(instance);
    return status;
}
