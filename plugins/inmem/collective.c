/* Runs each view's collectives, one after another, on its board. */
#include "collective.h"

#include "combine.h"
#include "move.h"

#include <stdio.h>

static ferry_call **next_of(const ferry_call *call)
{
    return call->task.room;
}

static ferry_status barrier(board *self, const ferry_call *call)
{
    self->length = 1; /* the flag */
    return board_pin(self, call, board_finish);
}

static step first_step(const ferry_call *call)
{
    if (call->collective == FERRY_BARRIER)
        return barrier;
    return call->op ? combine_start : move_start;
}

/* Returns whether the first collective still runs. */
static bool take_step(board *self, step next)
{
    ferry_call *const call = self->first;
    const ferry_status status = next(self, call);
    if (status == FERRY_AGAIN)
        return true;
    self->hub->halted |= status != FERRY_OK;
    if (status == BOARD_FAILING)
        return true;
    lap_end(&self->timing);
    self->way = STAGED;
    self->outgrows_cache = false;
    prefetch_to_write(post_data(board_draft(self), self->length, 1), self->length);
    self->first = *next_of(call);
    self->hub->core->complete(&call->task, status);
    return false;
}

/* The first step only posts, so starting never takes long. */
ferry_status inmem_collective(ferry_call *call)
{
    board *const self = call->task.view->state;
    if (hub_is_failing(self->hub)) /* or a rank that comes too late would find all it needs */
        return FERRY_AGAIN;
    *next_of(call) = NULL;
    if (self->first) {
        *next_of(self->last) = call;
        self->last = call;
        return FERRY_AGAIN;
    }
    self->first = self->last = call;
    if (take_step(self, first_step(call))) {
        self->next_busy = self->hub->busy;
        self->hub->busy = self;
    }
    return FERRY_AGAIN;
}

static bool advance(board *self)
{
    if (!board_has_all(self, self->first))
        return false;
    if (!take_step(self, self->next) && self->first && !self->hub->halted)
        (void)take_step(self, first_step(self->first));
    return true;
}

bool collective_progress(hub *self)
{
    bool worked = false;
    for (board **link = &self->busy; *link && !self->halted;) {
        board *const each = *link;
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
    return !board_has(call->task.view->state, rank);
}

ferry_status inmem_explain(const ferry_call *call, ferry_choice *choice)
{
    const board *const self = call->task.view->state;
    const char *name = "one round";
    if (call->collective != FERRY_BARRIER)
        name = call->op ? combine_name(self, call) : move_name(self, call);
    (void)snprintf(choice->algorithm, sizeof choice->algorithm, "%s", name);
    return FERRY_OK;
}
