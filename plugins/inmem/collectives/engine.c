/* Runs each view's collectives, one after another. */
#include "collectives.h"

#include <stdio.h>

static ferry_call **next_of(const ferry_call *call)
{
    return call->task.room;
}

static ferry_status end_barrier(collective_state *self, const ferry_call *call)
{
    (void)self, (void)call;
    return FERRY_OK;
}

static ferry_status start_barrier(collective_state *self, const ferry_call *call)
{
    TRY(round_reserve(self, 0));
    round_publish_for_all(self, call, end_barrier);
    return FERRY_AGAIN;
}

static const step first_steps[] = {
    [FERRY_BARRIER] = start_barrier,
    [FERRY_BCAST] = start_bcast,
    [FERRY_ALLREDUCE] = start_allreduce,
    [FERRY_REDUCE] = start_reduce,
    [FERRY_REDUCE_SCATTER] = start_reduce_scatter,
    [FERRY_REDUCE_SCATTERV] = start_reduce_scatterv,
    [FERRY_SCAN] = start_scan,
    [FERRY_EXSCAN] = start_exscan,
    [FERRY_ALLGATHER] = start_allgather,
    [FERRY_ALLGATHERV] = start_allgatherv,
    [FERRY_GATHER] = start_gather,
    [FERRY_GATHERV] = start_gatherv,
    [FERRY_SCATTER] = start_scatter,
    [FERRY_SCATTERV] = start_scatterv,
    [FERRY_ALLTOALL] = start_alltoall,
    [FERRY_ALLTOALLV] = start_alltoallv,
};

/* Takes what a step of the first collective has returned. Returns FERRY_AGAIN while that runs. */
static INLINED ferry_status after_step(collective_state *self, ferry_status status)
{
    if (status == FERRY_AGAIN)
        return status;
    if (UNLIKELY(status != FERRY_OK)) {
        self->inmem->halted = true;
        if (status == WORLD_FAILING)
            return FERRY_AGAIN;
    }
    round_end_call(self);
    self->first = *next_of(self->first);
    return status;
}

static INLINED ferry_status start_first(collective_state *self, const ferry_call *call)
{
    self->me.call = call;
    self->me.kind = call->collective;
    self->me.root = call->root;
    return after_step(self, first_steps[call->collective](self, call));
}

/* A start runs no long copy. */
ferry_status inmem_collective(ferry_call *call)
{
    collective_state *const self = call->task.view->state;
    /* Or a rank that comes too late would find all that it needs. */
    if (UNLIKELY(world_is_failing(self->inmem)))
        return FERRY_AGAIN;
    *next_of(call) = NULL;
    if (UNLIKELY(self->first)) {
        *next_of(self->last) = call;
        self->last = call;
        return FERRY_AGAIN;
    }
    self->first = self->last = call;
    const ferry_status status = start_first(self, call);
    if (status == FERRY_AGAIN) {
        self->next_busy = self->inmem->busy;
        self->inmem->busy = self;
        if (self->waits != FOR_ALL)
            wake_to_arm(self->inmem);
    }
    return status;
}

/* That one more rank has published counts as work, since a sleeper must now ask another. */
static bool advance(collective_state *self)
{
    const int heard = self->heard;
    if (!round_has_ended(self, self->first))
        return self->waits != FOR_ALL && self->heard != heard;
    while (self->first && !self->inmem->halted) {
        ferry_call *const call = self->first;
        const ferry_status status =
            self->rounds > 0 ? after_step(self, self->next(self, call)) : start_first(self, call);
        if (status == FERRY_AGAIN)
            break;
        self->inmem->core->complete(&call->task, status);
    }
    return true;
}

OUT_OF_LINE bool collective_progress(inmem *self)
{
    bool worked = false;
    for (collective_state **link = &self->busy; *link && !self->halted;) {
        collective_state *const each = *link;
        worked |= advance(each);
        if (each->first)
            link = &each->next_busy;
        else
            *link = each->next_busy;
    }
    return worked;
}

bool collective_arm(const inmem *self)
{
    bool any_new = false;
    for (const collective_state *each = self->busy; each && !self->halted; each = each->next_busy)
        if (each->waits != FOR_ALL && each->heard < each->until)
            any_new |= ask_to_be_woken(self, each->view->peers[each->heard]);
    return any_new;
}

bool inmem_awaits(const ferry_call *call, int rank)
{
    return round_awaits(call->task.view->state, rank);
}

ferry_status inmem_explain(const ferry_call *call, ferry_choice *choice)
{
    const collective_state *const self = call->task.view->state;
    const char *name = "one round";
    if (call->collective != FERRY_BARRIER)
        name = (call->op ? reduce_name : move_name)(self, role_as(self, call, call->collective));
    (void)snprintf(choice->algorithm, sizeof choice->algorithm, "%s", name);
    return FERRY_OK;
}
