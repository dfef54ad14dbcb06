/* Counts a compound request's steps, and ends it after the last. */
#include "runtime/compound.h"

#include "runtime/failure.h"

void compound_begin(ferry_request *whole)
{
    request_begin(whole, REQUEST_COMPOUND, NULL);
    whole->compound = (compound_state){.task = whole->task, .only_receives = true};
    (void)request_started(whole, FERRY_AGAIN);
}

static void end_if_done(ferry_request *whole)
{
    const world *const w = whole->comm->world;
    if (whole->status == FERRY_AGAIN && whole->compound.steps == 0 &&
        (whole->compound.closed || w->settled))
        request_complete(whole, w->failure.status);
}

void compound_add(ferry_request *whole, ferry_request *step)
{
    world *const w = step->comm->world;
    step->is_step = true;
    step->owner = whole && whole->status == FERRY_AGAIN ? whole : NULL;
    if (step->owner) {
        whole->compound.steps++;
        whole->compound.only_receives &= step->kind == REQUEST_RECEIVE;
        whole->compound.has_collective |= step->kind == REQUEST_CALL;
    }
    if (step->status != FERRY_AGAIN) {
        list_append(&w->callbacks, &step->link);
        lock_wake(&w->lock);
    }
}

void compound_drop(ferry_request *whole)
{
    whole->compound.steps--;
    end_if_done(whole);
}

void compound_close(ferry_request *whole)
{
    whole->compound.closed = true;
    end_if_done(whole);
}
