/* Aborts and closes an instance. UCX cannot tell when a message has left for good, so an instance
 * whose rank has finalized stays until the failure detector knows how the job has ended. */
#include "transport.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long a finalize waits before it suspects that its peers are in another world's. */
#define LINGER_AFTER (1000 * MILLISECOND)

enum { LINGERING_NAP_MILLISECONDS = 5 };

/* Of this process's instances: all, those in use, and those that linger. */
static atomic_int instances, instances_in_use, lingerers;
static atomic_bool lingerers_are_awaited, exiting;
/* It was forked from one with an instance, so UCX believes in a thread that is not here. */
static bool lacks_thread;

static void forget_parent(void)
{
    lacks_thread = lacks_thread || instances > 0;
    instances = instances_in_use = lingerers = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, forget_parent);
}

ferry_status close_count_instance(const ferry_instance *instance)
{
    if (lacks_thread)
        return instance->core->error(FERRY_ERR_TRANSPORT,
                                     "UCX cannot start in a child that was forked while a ucx "
                                     "world was open: fork before ferry_init, or exec");
    instances++;
    instances_in_use++;
    return FERRY_OK;
}

/* A matched receive cannot be cancelled, so the whole worker goes. Peers reach this rank's buffers
 * only through its progress or its adapter's queues, and both end here. */
void close_abort(ferry_instance *instance)
{
    transport *const t = instance->state;
    if (!t->worker)
        return;
    log_scope scope; /* UCX warns of everything that was left unfinished */
    log_begin(&scope, t, FERRY_LOG_DEBUG);
    if (t->closing_since == 0)
        tag_drop_unexpected(t);
    operations_abandon(t);
    endpoints_close(t);
    rma_forget_keys(t);
    ucp_worker_destroy(t->worker);
    t->worker = NULL;
    operations_release_memory(t);
    log_end();
}

static bool has_own_failure(const transport *t)
{
    return t->deferred.status != FERRY_OK && t->core->now() >= t->deferred_until;
}

static void destroy(transport *t)
{
    /* The core announces nothing for a rank that is leaving. */
    t->core->detector_close(t->detector, t->leaving && has_own_failure(t) ? &t->deferred : NULL);
    close_abort(t->instance);
    log_scope scope;
    log_begin(&scope, t, FERRY_LOG_DEBUG);
    memory_deregister_all(t);
    if (t->context)
        ucp_cleanup(t->context);
    log_end();
    free(t->addresses.all);
    free(t->peers);
    free(t);
    instances--;
}

/* ---- Lingering. A thread stands in for the core, with a copy of the instance. --------------- */

typedef struct {
    ferry_instance instance;
    ferry_services core; /* without the services that need a world */
    int world_ranks[];
} lingerer;

FERRY_PRINTF(3)
static void log_nothing(const ferry_instance *instance, ferry_log_level level, const char *format,
                        ...)
{
    (void)instance, (void)level, (void)format;
}

static void fail_nothing(ferry_instance *instance, const ferry_failure *failure)
{
    (void)instance, (void)failure;
}

static void *await_outcome(void *argument)
{
    lingerer *const self = argument;
    transport *const t = self->instance.state;
    while (!self->core.detector_outcome(t->detector, lingerers_are_awaited) &&
           !has_own_failure(t) && !exiting) {
        ferry_wakeup wakeup = {.descriptor = -1};
        if (!progress_make(&self->instance) && progress_wait(&self->instance, &wakeup))
            (void)poll(&(struct pollfd){.fd = wakeup.descriptor, .events = POLLIN}, 1,
                       LINGERING_NAP_MILLISECONDS);
    }
    destroy(t);
    free(self);
    lingerers--;
    return NULL;
}

/* Returns false, with nothing changed, for lack of memory. */
static bool linger(transport *t)
{
    ferry_instance *const original = t->instance;
    const size_t rank_bytes = (size_t)original->peer_count * sizeof *original->world_ranks;
    lingerer *const self = malloc(sizeof *self + rank_bytes);
    if (!self)
        return false;
    self->core = *original->core;
    self->core.log = log_nothing;
    self->core.fail = fail_nothing;
    self->instance = (ferry_instance){
        .core = &self->core,
        .state = t,
        .peer = original->peer,
        .peer_count = original->peer_count,
        .world_ranks = memcpy(self->world_ranks, original->world_ranks, rank_bytes),
    };
    t->instance = &self->instance;
    t->core = &self->core;
    lingerers_are_awaited = false;
    lingerers++;

    pthread_t thread;
    if (original->core->start_thread(&thread, "lingering", await_outcome, self) == FERRY_OK) {
        pthread_detach(thread);
        return true;
    }
    lingerers--;
    t->instance = original;
    t->core = original->core;
    free(self);
    return false;
}

/* UCX's own destructors are about to run. */
__attribute__((destructor)) static void end_lingerers(void)
{
    exiting = true;
    while (lingerers > 0)
        usleep(1000);
}

/* ---- Closing -------------------------------------------------------------------------------- */

/* The peers may be finalizing another of this process's worlds first, and waiting for it there. So
 * only the last to be closed is sure to wait. Pending operations live in the core's memory, and
 * cannot be left to linger.
 *
 * Once the rank is leaving, `failed` may only mean that the core's timeout has passed. That does
 * not end the wait, since an idle rank would fail those that are still at work. */
static bool try_to_close(transport *t, bool failed)
{
    if (t->closing_since == 0) {
        tag_drop_unexpected(t);
        t->closing_since = t->core->now();
        instances_in_use--;
    }
    const bool must_wait = instances_in_use == 0 || t->operations;
    if (t->worker && (!failed || t->leaving)) {
        if (must_wait)
            lingerers_are_awaited = true;
        const ferry_failure *const outcome = t->core->detector_outcome(t->detector, must_wait);
        if (!outcome && !has_own_failure(t)) {
            progress_make(t->instance);
            return !must_wait && t->core->now() - t->closing_since > LINGER_AFTER && linger(t);
        }
        if (outcome && outcome->status == FERRY_ERR_TIMEOUT)
            t->core->log(t->instance, FERRY_LOG_WARNING, "%s", outcome->text);
    }
    destroy(t);
    return true;
}

/* The last also waits for those that linger, even if its own world has failed: the process may end
 * next, and their peers would lose it. */
ferry_status close_instance(ferry_instance *instance, bool failed)
{
    if (instance->state && !try_to_close(instance->state, failed))
        return FERRY_AGAIN;
    instance->state = NULL;
    if (instances_in_use > 0 || lingerers == 0)
        return FERRY_OK;
    lingerers_are_awaited = true;
    return FERRY_AGAIN;
}
