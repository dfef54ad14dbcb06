/* Sets aside a plan's run, with memory for any count up to its capacity. */
#include "collectives/kept.h"

#include "base/error.h"
#include "collectives/collectives.h"
#include "collectives/engine.h"

#include <stdlib.h>

/* A shorter call may get another algorithm, with other needs. So each that the table could choose
 * is built once, at the greatest count that it could be chosen for. */
static ferry_status reserve_for_any_count(run *r, const ferry_comm *comm, const ferry_call *full)
{
    const setup where = engine_setup(comm);
    for (size_t row = 0; row < table_rows(); row++) {
        ferry_call call = *full;
        const algorithm *candidate = table_candidate(&where, row, &call);
        if (candidate) {
            table_build(&where, &call, candidate, &r->plan);
            TRY(run_reserve(r));
        }
    }
    return FERRY_OK;
}

ferry_status collective_keep(ferry_request *request)
{
    if (request->comm->on_device)
        return FERRY_OK;
    struct kept_schedule *kept = calloc(1, sizeof *kept);
    if (!kept)
        return error_memory("a plan");
    request->kept = kept;
    kept->run = run_create();
    const ferry_status status =
        kept->run ? reserve_for_any_count(kept->run, request->comm, &request->call)
                  : FERRY_ERR_RESOURCE;
    if (status != FERRY_OK)
        collective_forget(request);
    return status;
}

void collective_forget(ferry_request *request)
{
    if (request->kept && request->kept->run)
        run_destroy(request->kept->run);
    free(request->kept);
    request->kept = NULL;
}

bool kept_is_stale(ferry_request *request)
{
    struct kept_schedule *kept = request->kept;
    const ferry_call *call = &request->call;
    const uint64_t counts =
        call->out_counts ? hash_counts(0, call->out_counts, request->comm->size) : call->count;
    const bool stale = !kept->built || counts != kept->counts;
    kept->built = true;
    kept->counts = counts;
    return stale;
}
