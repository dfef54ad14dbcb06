/* Counts each rank's arrivals at blocking collectives where its peers can read them. */
#include "entry_barrier.h"

#include "finalize.h"
#include "epochs.h"
#include "settings.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { COUNTERS = 1024 };

/* A view borrows a counter. It is never reset, since a slow peer may still be reading it. Only this
 * rank writes it, and it publishes nothing else, so relaxed order is enough. */
struct arrivals {
    MPI_Win window; /* MPI_WIN_NULL if there is none */
    _Atomic uint64_t *counters;
    bool borrowed[COUNTERS];
};

/* A rank's counter for a view, and what it read when the view was new. */
typedef struct {
    uint64_t index; /* COUNTERS if it has none */
    uint64_t base;
} counter;

typedef struct {
    MPI_Comm comm;
    bool counted;   /* every rank has a counter */
    uint64_t calls; /* that this rank has arrived at */
    counter own;
    counter *counters; /* an entry a rank */
    uint64_t *seen;    /* likewise: what its counter read last */
    blocking_entry enter;
} meeting;

/* Collective: is it true on every rank? */
static ferry_status on_all_ranks(ferry_view *view, bool *fact)
{
    const ferry_services *core = view->instance->core;
    bool *facts = calloc((size_t)view->size, sizeof *facts);
    if (!facts)
        return core->error(FERRY_ERR_RESOURCE, "no memory for the ranks' votes");
    const ferry_status status = core->allgather(view, fact, facts, sizeof *fact);
    for (int rank = 0; rank < view->size; rank++)
        *fact = *fact && facts[rank];
    free(facts);
    return status;
}

/* A store is seen through the window without a call of MPI only in its unified model. */
static bool make_window(arrivals *all, epoch *counters, MPI_Comm comm)
{
    void *memory = NULL;
    if (epoch_open(counters, comm, COUNTERS * sizeof(uint64_t), &memory) != MPI_SUCCESS) {
        epoch_close(counters);
        return false;
    }
    all->window = counters->window;
    all->counters = memory;
    const int *model = NULL;
    int found = 0;
    MPI_Win_get_attr(all->window, MPI_WIN_MODEL, (void *)&model, &found);
    return found && *model == MPI_WIN_UNIFIED;
}

ferry_status arrivals_open(mpi_link *link, ferry_view *view)
{
    const ferry_instance *instance = view->instance;
    if (!instance->settings[SETTING_BLOCKING].number)
        return FERRY_OK;
    /* Threads could enter the collectives of two communicators in different orders. */
    bool allowed = instance->timeout == 0 && instance->thread_level != FERRY_THREAD_MULTIPLE;
    ferry_status status = on_all_ranks(view, &allowed);
    if (status == FERRY_OK && !allowed && view->rank == 0)
        link->core->log(instance, FERRY_LOG_WARNING,
                        "mpi.blocking is ignored, since a rank has a timeout or lets threads "
                        "call at once");
    if (status != FERRY_OK || !allowed)
        return status;

    arrivals *all = link->arrivals = calloc(1, sizeof *all);
    epoch *counters = epoch_create(link);
    status = all && counters
                 ? link->core->allgather(view, NULL, NULL, 0)
                 : link->core->error(FERRY_ERR_RESOURCE, "no memory to open the mpi plugin");
    if (!all || !counters || status != FERRY_OK) {
        free(counters);
        return status;
    }
    bool made = make_window(all, counters, link->bodies);
    status = on_all_ranks(view, &made);
    if (!made)
        all->window = MPI_WIN_NULL;
    return status;
}

static counter borrow_counter(arrivals *all)
{
    for (uint64_t i = 0; all->window != MPI_WIN_NULL && i < COUNTERS; i++)
        if (!all->borrowed[i]) {
            all->borrowed[i] = true;
            return (counter){i, all->counters[i]};
        }
    return (counter){COUNTERS, 0};
}

void arrivals_detach(ferry_view *view)
{
    meeting *m = view->state;
    if (!m)
        return;
    if (m->own.index < COUNTERS)
        link_of(view)->arrivals->borrowed[m->own.index] = false;
    if (m->comm != MPI_COMM_NULL && !ending_is_finalized())
        MPI_Comm_free(&m->comm);
    free(m->counters);
    free(m->seen);
    free(m);
    view->state = NULL;
}

static ferry_status meet(ferry_view *view, meeting *m)
{
    const ferry_services *core = view->instance->core;
    if (!m->counters || !m->seen)
        return core->error(FERRY_ERR_RESOURCE, "no memory for a communicator");
    const ferry_status status = core->allgather(view, &m->own, m->counters, sizeof m->own);
    if (status != FERRY_OK)
        return status;
    for (int rank = 0; rank < view->size; rank++)
        m->counted = m->counted && m->counters[rank].index < COUNTERS;
    return link_make_comm(view, &m->comm);
}

ferry_status arrivals_attach(ferry_view *view)
{
    mpi_link *link = link_of(view);
    view->state = NULL;
    if (!link->arrivals || !link_is_usable(link))
        return FERRY_OK;
    meeting *m = view->state = malloc(sizeof *m);
    if (!m)
        return link->core->error(FERRY_ERR_RESOURCE, "no memory for a communicator");
    *m = (meeting){.comm = MPI_COMM_NULL,
                   .counted = true,
                   .own = borrow_counter(link->arrivals),
                   .counters = calloc((size_t)view->size, sizeof *m->counters),
                   .seen = calloc((size_t)view->size, sizeof *m->seen)};
    const ferry_status status = meet(view, m);
    if (status != FERRY_OK)
        arrivals_detach(view);
    return status;
}

bool arrivals_awaits(const ferry_call *call, int rank)
{
    const ferry_view *view = call->task.view;
    const meeting *m = view->state;
    return rank != view->rank && (!m->counted || m->seen[rank] < m->counters[rank].base + m->calls);
}

static ferry_status enter_now(ferry_task *task)
{
    const meeting *m = task->view->state;
    return m->enter((const ferry_call *)task, m->comm);
}

static ferry_status enter_when_all_have_arrived(ferry_task *task)
{
    const ferry_view *view = task->view;
    mpi_link *link = link_of(view);
    const meeting *m = view->state;
    const task_state *state = task_begin(task, enter_when_all_have_arrived);
    for (int rank = 0; rank < view->size; rank++)
        if (arrivals_awaits((const ferry_call *)task, rank))
            operations_read(link, task, &m->seen[rank], sizeof(uint64_t), link->arrivals->window,
                            view->peers[rank], m->counters[rank].index * sizeof(uint64_t));
    return state->unfinished > 0 ? FERRY_AGAIN : enter_now(task);
}

ferry_status arrivals_arrive(ferry_call *call, blocking_entry enter)
{
    const ferry_view *view = call->task.view;
    mpi_link *link = link_of(view);
    meeting *m = view->state;
    if (!link_is_usable(link))
        return FERRY_AGAIN;
    m->enter = enter;
    m->calls++;
    if (m->counted) {
        atomic_store_explicit(&link->arrivals->counters[m->own.index], m->own.base + m->calls,
                              memory_order_relaxed);
        return link->core->idle(view->instance) ? enter(call, m->comm)
                                                : enter_when_all_have_arrived(&call->task);
    }
    task_begin(&call->task, enter_now);
    MPI_Request *request = operations_add(link, &(operation){.task = &call->task});
    if (request)
        link_check(link, "MPI_Ibarrier", MPI_Ibarrier(m->comm, request));
    return FERRY_AGAIN;
}
