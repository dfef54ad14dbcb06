/* Sets aside a plan's runs, with memory for any count up to its capacity. */
#include "collectives/persistent.h"

#include "base/error.h"
#include "collectives/collectives.h"
#include "collectives/engine.h"

#include <stdlib.h>

static ferry_status reserve(persistent_schedule **persistent, const ferry_comm *comm,
                            const ferry_call *full);

static ferry_status reserve_phases(persistent_schedule *persistent, const ferry_comm *comm)
{
    const schedule *plan = &persistent->run->plan;
    for (size_t i = 0; i < plan->phase_count; i++) {
        const level where = plan->phases[i].level;
        const ferry_call call = run_phase_call(persistent->run, &plan->phases[i]);
        for (int turn = 0; turn < PIPELINE_DEPTH; turn++)
            TRY(reserve(&persistent->phases[where][turn], comm_of_level(comm, where), &call));
    }
    return FERRY_OK;
}

/* A shorter call may get another algorithm, with other needs. So each that the table could choose
 * is built once, at the greatest count that it could be chosen for. */
static ferry_status reserve(persistent_schedule **persistent, const ferry_comm *comm,
                            const ferry_call *full)
{
    if (!*persistent && !(*persistent = calloc(1, sizeof **persistent)))
        return error_memory("a plan");
    if (!(*persistent)->run && !((*persistent)->run = run_create()))
        return FERRY_ERR_RESOURCE;

    const setup where = engine_setup(comm);
    for (size_t row = 0; row < table_rows(); row++) {
        ferry_call call = *full;
        const algorithm *candidate = table_candidate(&where, row, &call);
        if (!candidate)
            continue;
        table_build(&where, &call, candidate, &(*persistent)->run->plan);
        TRY(run_reserve((*persistent)->run));
        TRY(reserve_phases(*persistent, comm));
    }
    return FERRY_OK;
}

static void release(persistent_schedule *persistent)
{
    if (!persistent)
        return;
    for (int where = 0; where < LEVELS; where++)
        for (int turn = 0; turn < PIPELINE_DEPTH; turn++)
            release(persistent->phases[where][turn]);
    if (persistent->run)
        run_destroy(persistent->run);
    free(persistent);
}

ferry_status collective_persist(ferry_request *request)
{
    const ferry_comm *comm = request->comm;
    if (comm->on_device)
        return FERRY_OK;
    if (comm->engine->checked)
        TRY(queue_prepare(&comm->engine->checks, request));
    const ferry_status status = reserve(&request->persistent, comm, &request->call);
    if (status != FERRY_OK)
        collective_forget(request);
    return status;
}

void collective_forget(ferry_request *request)
{
    release(request->persistent);
    request->persistent = NULL;
}
