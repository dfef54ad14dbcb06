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

static ferry_status barrier(collective_state *self, const ferry_call *call)
{
    TRY(round_reserve(self, 0));
    return round_publish(self, call, end_barrier);
}

static step first_step(const ferry_call *call)
{
    if (call->collective == FERRY_BARRIER)
        return barrier;
    return call->op ? reduce_start : move_start;
}

/* Runs the first collective's next step, or its first if there is none. A rank that does not wait
 * for all may find that it need not wait at all. Returns FERRY_AGAIN while the call runs. */
static ferry_status run(collective_state *self)
{
    ferry_call *const call = self->first;
    ferry_status status;
    do
        status = (self->next ? self->next : first_step(call))(self, call);
    while (status == FERRY_AGAIN && self->waits != FOR_ALL && self->rounds <= 1 &&
           round_has_ended(self, call));
    if (status == FERRY_AGAIN)
        return status;
    self->inmem->halted |= status != FERRY_OK;
    if (status == WORLD_FAILING)
        return FERRY_AGAIN;
    sample_end(self->inmem->core, &self->timing);
    self->way = STAGED;
    self->outgrows_cache = self->refused = false;
    self->next = NULL;
    round_end_call(self);
    self->first = *next_of(call);
    return status;
}

/* A start runs no long copy. */
ferry_status inmem_collective(ferry_call *call)
{
    collective_state *const self = call->task.view->state;
    if (world_is_failing(self->inmem)) /* or a rank that comes too late would find all it needs */
        return FERRY_AGAIN;
    *next_of(call) = NULL;
    if (self->first) {
        *next_of(self->last) = call;
        self->last = call;
        return FERRY_AGAIN;
    }
    self->first = self->last = call;
    const ferry_status status = run(self);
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
        const ferry_status status = run(self);
        if (status == FERRY_AGAIN)
            break;
        self->inmem->core->complete(&call->task, status);
    }
    return true;
}

bool collective_progress(inmem *self)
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
        name = call->op ? reduce_name(self, call) : move_name(self, call);
    (void)snprintf(choice->algorithm, sizeof choice->algorithm, "%s", name);
    return FERRY_OK;
}
