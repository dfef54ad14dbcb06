/* Entry points of plans. */
#include "comm/plan.h"
#include "api/call.h"
#include "api/check.h"
#include "collectives/collectives.h"
#include "fault/timeout.h"
#include "runtime/wait.h"

/* Sets the greatest capacity of an allgatherv, and *shares to the elements in a full result. */
static ferry_status measure(const char *call, int ranks, plan_outline *outline, size_t *shares)
{
    *shares = outline->capacity;
    bool overflows = false;
    if (outline->call.collective == FERRY_ALLGATHER) {
        overflows = __builtin_mul_overflow(outline->capacity, (size_t)ranks, shares);
    } else if (outline->call.collective == FERRY_ALLGATHERV) {
        TRY(check_given(call, outline->capacities, "the array of capacities"));
        for (int rank = 0; rank < ranks; rank++) {
            const size_t capacity = outline->capacities[rank];
            overflows |= __builtin_add_overflow(*shares, capacity, shares);
            outline->capacity = capacity > outline->capacity ? capacity : outline->capacity;
        }
    }
    return overflows ? REFUSE(call, "the shares of %d ranks are more than memory can hold", ranks)
                     : FERRY_OK;
}

static ferry_status create(const char *call, ferry_comm *comm, plan_outline outline,
                           ferry_plan **plan)
{
    WAITING_IN(call);
    TRY(check_given(call, plan, "the place for the plan"));
    *plan = NULL;
    TRY(check_given(call, comm, "the communicator"));
    TRY(call_check_kind(&outline.call));
    size_t shares = 0;
    size_t both = 0;
    TRY(measure(call, comm->size, &outline, &shares));
    TRY(check_size(call, outline.capacity, outline.call.element_bytes, &outline.input_bytes));
    TRY(check_size(call, shares, outline.call.element_bytes, &outline.result_bytes));
    TRY(check_size(call, outline.capacity + shares, outline.call.element_bytes, &both));

    world *const w = comm->world;
    TRY(world_enter(w));
    return world_leave(w, plan_create(comm, &outline, plan));
}

ferry_status ferry_plan_allreduce(ferry_comm *comm, size_t capacity, ferry_type type, ferry_op op,
                                  ferry_plan **plan)
{
    const ferry_call call = {.collective = FERRY_ALLREDUCE, .type = type, .op = op};
    return create("plan_allreduce", comm, (plan_outline){.call = call, .capacity = capacity}, plan);
}

ferry_status ferry_plan_allgather(ferry_comm *comm, size_t capacity, ferry_type type,
                                  ferry_plan **plan)
{
    const ferry_call call = {.collective = FERRY_ALLGATHER, .type = type};
    return create("plan_allgather", comm, (plan_outline){.call = call, .capacity = capacity}, plan);
}

ferry_status ferry_plan_allgatherv(ferry_comm *comm, const size_t *capacities, ferry_type type,
                                   ferry_plan **plan)
{
    const ferry_call call = {.collective = FERRY_ALLGATHERV, .type = type};
    return create("plan_allgatherv", comm, (plan_outline){.call = call, .capacities = capacities},
                  plan);
}

/* As check_and_enter(), for a plan that is at rest. The world's failure comes first. */
static ferry_status enter_at_rest(const char *call, const ferry_plan *plan)
{
    TRY(check_given(call, plan, "the plan"));
    world *const w = plan->request.comm->world;
    TRY(world_enter(w));
    if (!plan->started)
        return FERRY_OK;
    return world_leave(w, REFUSE(call, "%s", "the plan has been started: wait for it first"));
}

static ferry_status resize(ferry_plan *plan, size_t count)
{
    if (plan->capacities)
        return REFUSE("plan_resize", "%s", "an allgatherv plan takes ferry_plan_resizev()");
    if (count > plan->capacity)
        return REFUSE("plan_resize", "%zu elements are more than the plan's capacity of %zu", count,
                      plan->capacity);
    plan->request.call.count = count;
    return FERRY_OK;
}

static ferry_status resize_each(ferry_plan *plan, const size_t *counts)
{
    if (!plan->capacities)
        return REFUSE("plan_resizev", "%s", "a plan of equal shares takes ferry_plan_resize()");
    TRY(check_given("plan_resizev", counts, "the array of counts"));
    for (int rank = 0; rank < plan->request.comm->size; rank++)
        if (counts[rank] > plan->capacities[rank])
            return REFUSE("plan_resizev", "%zu elements are more than rank %d's capacity of %zu",
                          counts[rank], rank, plan->capacities[rank]);
    plan_set_counts(plan, counts);
    return FERRY_OK;
}

ferry_status ferry_plan_resize(ferry_plan *plan, size_t count)
{
    TRY(enter_at_rest("plan_resize", plan));
    return world_leave(plan->request.comm->world, resize(plan, count));
}

ferry_status ferry_plan_resizev(ferry_plan *plan, const size_t *counts)
{
    TRY(enter_at_rest("plan_resizev", plan));
    return world_leave(plan->request.comm->world, resize_each(plan, counts));
}

void *ferry_plan_input(const ferry_plan *plan)
{
    return plan ? plan->memory.face.base : NULL;
}

const void *ferry_plan_result(const ferry_plan *plan)
{
    return plan ? plan->request.call.out : NULL;
}

ferry_status ferry_plan_start(ferry_plan *plan)
{
    TRY(enter_at_rest("plan_start", plan));
    const ferry_status status = collective_start(&plan->request);
    plan->started = status == FERRY_OK || status == FERRY_AGAIN;
    return world_leave(plan->request.comm->world, plan->started ? FERRY_OK : status);
}

static ferry_status finish(const char *call, ferry_plan *plan,
                           ferry_status (*look)(ferry_request *))
{
    TRY(check_given(call, plan, "the plan"));
    world *const w = plan->request.comm->world;
    TRY(world_enter_anyway(w));
    const ferry_status status = plan->started ? look(&plan->request) : w->failure.status;
    plan->started = status == FERRY_AGAIN;
    return world_leave(w, status);
}

ferry_status ferry_plan_wait(ferry_plan *plan)
{
    return finish("plan_wait", plan, wait_for);
}

ferry_status ferry_plan_test(ferry_plan *plan)
{
    return finish("plan_test", plan, wait_poll);
}

ferry_status ferry_plan_free(ferry_plan *plan)
{
    WAITING_IN("plan_free");
    if (!plan)
        return FERRY_OK;
    world *const w = plan->request.comm->world;
    TRY(world_enter_anyway(w));
    return world_leave(w, plan_free(plan));
}
