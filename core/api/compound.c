/* Entry points with which a binding builds its own operations: compound requests, and the lock. */
#include "runtime/compound.h"
#include "api/check.h"
#include "api/outcome.h"

void ferry_lock(ferry_comm *comm)
{
    (void)world_enter_anyway(comm->world);
}

void ferry_unlock(ferry_comm *comm)
{
    if (world_check_process(comm->world) == FERRY_OK) /* else ferry_lock() took nothing */
        (void)world_leave(comm->world, FERRY_OK);
}

ferry_status ferry_compound_begin(ferry_comm *comm, ferry_request **whole)
{
    TRY(check_given("compound_begin", whole, "the place for the request"));
    *whole = NULL;
    TRY(check_given("compound_begin", comm, "the communicator"));
    TRY(world_enter(comm->world));
    ferry_request *const request = request_create(comm);
    if (!request)
        return world_leave(comm->world, FERRY_ERR_RESOURCE);
    compound_begin(request);
    return world_leave(comm->world, outcome_hand_over(request, FERRY_AGAIN, whole));
}

static void end_step(ferry_request *step)
{
    ferry_request *const whole = step->owner;
    const ferry_step_ended then = step->callback;
    void *const context = step->callback_context;
    ferry_message got;
    outcome_report(step, request_outcome(step), &got);
    request_destroy(step);
    if (then)
        then(context, &got);
    if (whole)
        compound_drop(whole);
}

static void hand_over(ferry_request *whole, ferry_request *step, ferry_step_ended then,
                      void *context)
{
    world *const w = step->comm->world;
    if (world_enter_anyway(w) != FERRY_OK)
        return;
    step->then = end_step;
    step->callback = then;
    step->callback_context = context;
    compound_add(whole, step);
    (void)world_leave(w, FERRY_OK);
}

void ferry_compound_add(ferry_request *whole, ferry_request *step, ferry_step_ended then,
                        void *context)
{
    hand_over(whole, step, then, context);
}

void ferry_detach(ferry_request *request, ferry_step_ended then, void *context)
{
    if (request)
        hand_over(NULL, request, then, context);
}

void ferry_compound_close(ferry_request *whole)
{
    world *const w = whole->comm->world;
    if (world_enter_anyway(w) != FERRY_OK)
        return;
    compound_close(whole);
    (void)world_leave(w, FERRY_OK);
}
