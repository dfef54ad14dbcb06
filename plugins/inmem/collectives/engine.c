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
    self->length = 1; /* the flag */
    return round_publish(self, call, end_barrier);
}

static step first_step(const ferry_call *call)
{
    if (call->collective == FERRY_BARRIER)
        return barrier;
    return call->op ? reduce_start : move_start;
}

/* Returns whether the first collective still runs. */
static bool take_step(collective_state *self, step next)
{
    ferry_call *const call = self->first;
    const ferry_status status = next(self, call);
    if (status == FERRY_AGAIN)
        return true;
    self->inmem->halted |= status != FERRY_OK;
    if (status == WORLD_FAILING)
        return true;
    sample_end(self->inmem->core, &self->timing);
    self->way = STAGED;
    self->outgrows_cache = self->refused = false;
    prefetch_to_write(slot_data(slot_next(self), self->length, 1), self->length);
    self->first = *next_of(call);
    self->inmem->core->complete(&call->task, status);
    return false;
}

/* The first step only publishes, so starting never takes long. */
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
    if (take_step(self, first_step(call))) {
        self->next_busy = self->inmem->busy;
        self->inmem->busy = self;
    }
    return FERRY_AGAIN;
}

static bool advance(collective_state *self)
{
    if (!round_has_ended(self, self->first))
        return false;
    if (!take_step(self, self->next) && self->first && !self->inmem->halted)
        (void)take_step(self, first_step(self->first));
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

bool inmem_awaits(const ferry_call *call, int rank)
{
    return !round_has_rank(call->task.view->state, rank);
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
