/* Tells when a rank may enter one of MPI's blocking collectives.
 *
 * Nothing of Ferry's moves while a rank is in there, and a peer may need it to move before it can
 * follow. So a rank with other work outstanding waits outside until all ranks have arrived. To keep
 * that free for the idle, arriving is only a store to a counter, which the busy read through a
 * window. Where there is no window, all ranks wait for a non-blocking barrier instead. */
#include "environment.h"
#include "instance.h"

#include <stdlib.h>

enum { COUNTERS = 1024 };

/* A view borrows a counter. It is never reset, since a slow peer may still be reading it. Only this
 * rank writes it, and it publishes nothing else, so relaxed order is enough. */
typedef struct entry_counters {
    ferry_region window; /* over all peers; its state is NULL if there is none */
    bool borrowed[COUNTERS];
} entry_counters;

/* A rank's counter for a view, and what it read when the view was new. */
typedef struct {
    uint64_t index; /* COUNTERS if it has none */
    uint64_t base;
} counter;

typedef struct {
    MPI_Comm comm;
    bool counted;   /* every rank has a counter */
    uint64_t calls; /* that this rank has arrived at */
    blocking_entry enter;
    counter own;
    uint64_t *seen;     /* an entry a rank: what its counter read last */
    counter counters[]; /* likewise */
} entry_barrier;

static _Atomic uint64_t *counter_at(const entry_counters *all, uint64_t index)
{
    return (_Atomic uint64_t *)all->window.base + index;
}

/* Collective: sets self->entry_counters, if the ranks are to use the blocking collectives. */
static ferry_status open_counters(mpi_instance *self, ferry_view *view)
{
    const ferry_instance *instance = view->instance;
    /* Threads could enter the collectives of two communicators in different orders. */
    const bool allowed = instance->timeout == 0 && instance->thread_level != FERRY_THREAD_MULTIPLE;
    ferry_status status = core->vote(view, allowed ? FERRY_OK : FERRY_DECLINED);
    if (status == FERRY_DECLINED && view->rank == 0)
        core->log(instance, FERRY_LOG_WARNING,
                  "mpi.blocking is ignored, since a rank has a timeout or lets threads call at "
                  "once");
    if (status == FERRY_OK) {
        entry_counters *all = self->entry_counters = calloc(1, sizeof *all);
        if (!all)
            return core->error(FERRY_ERR_RESOURCE, "no memory to open the mpi plugin");
        all->window = (ferry_region){.view = view, .bytes = COUNTERS * sizeof(uint64_t)};
        status = rma_create_unshared(&all->window);
    }
    return status == FERRY_DECLINED ? FERRY_OK : status;
}

static counter borrow_counter(entry_counters *all)
{
    for (uint64_t i = 0; all->window.state && i < COUNTERS; i++)
        if (!all->borrowed[i]) {
            all->borrowed[i] = true;
            return (counter){i, *counter_at(all, i)};
        }
    return (counter){COUNTERS, 0};
}

void entry_barrier_detach(ferry_view *view)
{
    entry_barrier *barrier = view->state;
    if (!barrier)
        return;
    if (barrier->own.index < COUNTERS)
        instance_of(view)->entry_counters->borrowed[barrier->own.index] = false;
    if (barrier->comm != MPI_COMM_NULL && !library_is_finalized())
        mpi.Comm_free(&barrier->comm);
    free(barrier);
    view->state = NULL;
}

ferry_status entry_barrier_attach(ferry_view *view)
{
    mpi_instance *self = instance_of(view);
    const bool opens = !self->attached && view->instance->settings[SETTING_BLOCKING].number;
    self->attached = true;
    view->state = NULL;
    ferry_status status = opens ? open_counters(self, view) : FERRY_OK;
    if (status != FERRY_OK || !self->entry_counters || !instance_is_usable(self))
        return status;

    const size_t ranks = (size_t)view->size;
    entry_barrier *barrier = view->state =
        calloc(1, sizeof *barrier + ranks * (sizeof *barrier->counters + sizeof *barrier->seen));
    if (!barrier)
        return core->error(FERRY_ERR_RESOURCE, "no memory for a communicator");
    barrier->comm = MPI_COMM_NULL;
    barrier->own = borrow_counter(self->entry_counters);
    barrier->seen = (uint64_t *)(barrier->counters + ranks);
    status = core->allgather(view, &barrier->own, barrier->counters, sizeof(counter));
    barrier->counted = true;
    for (size_t rank = 0; rank < ranks; rank++)
        barrier->counted &= barrier->counters[rank].index < COUNTERS;
    if (status == FERRY_OK)
        status = progress_commit_to_comm(view, &barrier->comm);
    if (status != FERRY_OK)
        entry_barrier_detach(view);
    return status;
}

bool entry_barrier_awaits(const ferry_call *call, int rank)
{
    const ferry_view *view = call->task.view;
    const entry_barrier *barrier = view->state;
    return rank != view->rank &&
           (!barrier->counted ||
            barrier->seen[rank] < barrier->counters[rank].base + barrier->calls);
}

static ferry_status enter_now(ferry_task *task)
{
    const entry_barrier *barrier = task->view->state;
    return barrier->enter((const ferry_call *)task, barrier->comm);
}

static ferry_status enter_when_all_have_arrived(ferry_task *task)
{
    const ferry_view *view = task->view;
    const entry_barrier *barrier = view->state;
    const task_state *state = task_begin(task, enter_when_all_have_arrived);
    for (int rank = 0; rank < view->size; rank++)
        if (entry_barrier_awaits((const ferry_call *)task, rank))
            rma_read(&instance_of(view)->entry_counters->window, task, &barrier->seen[rank],
                     sizeof(uint64_t), view->peers[rank],
                     barrier->counters[rank].index * sizeof(uint64_t));
    return state->unfinished > 0 ? FERRY_AGAIN : enter_now(task);
}

ferry_status entry_barrier_arrive(ferry_call *call, blocking_entry enter)
{
    const ferry_view *view = call->task.view;
    mpi_instance *self = instance_of(view);
    entry_barrier *barrier = view->state;
    if (!instance_is_usable(self))
        return FERRY_AGAIN;
    barrier->enter = enter;
    barrier->calls++;
    if (barrier->counted) {
        atomic_store_explicit(counter_at(self->entry_counters, barrier->own.index),
                              barrier->own.base + barrier->calls, memory_order_relaxed);
        return core->idle(view->instance) ? enter(call, barrier->comm)
                                          : enter_when_all_have_arrived(&call->task);
    }
    task_begin(&call->task, enter_now);
    MPI_Request *handle = requests_add(self, (request_entry){.task = &call->task});
    if (handle)
        CALL_MPI(self, Ibarrier, barrier->comm, handle);
    return FERRY_AGAIN;
}
