/* The blocking collectives that the core makes for itself. */
#include "comm/internal.h"

#include "base/error.h"
#include "collectives/collectives.h"
#include "comm/device.h"
#include "runtime/bootstrap.h"
#include "runtime/failure.h"
#include "runtime/wait.h"

#include <stdlib.h>

ferry_status internal_run(ferry_comm *comm, ferry_call call)
{
    if (has_failed(comm->world))
        return failure_report(comm->world);
    ferry_request request;
    request_init(&request, comm);
    request.call = call;
    request.call.element_bytes = ferry_type_size(call.type);
    (void)collective_start(&request);
    return wait_for(&request);
}

ferry_status internal_barrier(ferry_comm *comm)
{
    return internal_run(comm, (ferry_call){.collective = FERRY_BARRIER, .type = FERRY_BYTE});
}

/* The order of the collectives on `host` is the device plugin's, so this must not be one. */
static ferry_status compare_by_messages(ferry_comm *host, uint64_t mine, uint64_t *other)
{
    uint64_t *const values = calloc((size_t)host->size, sizeof *values);
    if (!values)
        return error_memory("an exchange between ranks");
    bootstrap_group all = bootstrap_group_of(host);
    const ferry_status status = bootstrap_allgather(&all, &mine, values, sizeof mine);
    for (int rank = 0; rank < host->size && *other == mine; rank++)
        *other = values[rank];
    free(values);
    return status;
}

ferry_status internal_compare(ferry_comm *comm, uint64_t mine, uint64_t *other)
{
    *other = mine;
    if (comm->on_device)
        return compare_by_messages(comm_host(comm), mine, other);

    uint64_t extremes[2] = {mine, ~mine}; /* the greatest, and the complement of the least */
    TRY(internal_run(comm, (ferry_call){.collective = FERRY_ALLREDUCE,
                                        .type = FERRY_UINT64,
                                        .op = FERRY_MAX,
                                        .count = 2,
                                        .in = extremes,
                                        .out = extremes}));
    *other = extremes[0] != mine ? extremes[0] : ~extremes[1];
    return FERRY_OK;
}

ferry_status fail_world_on_error(ferry_comm *comm, const char *call, ferry_status status)
{
    world *const w = comm->world;
    /* A device plugin refuses all ranks alike, and has then started nothing. */
    if (status == FERRY_OK || (comm->on_device && !has_failed(w) &&
                               (status == FERRY_ERR_UNSUPPORTED || status == FERRY_ERR_ARGUMENT)))
        return status;
    (void)failure_raise(w, status, w->rank, "%s on %s failed on rank %d: %s", call, comm->name,
                        w->rank, ferry_last_error());
    (void)progress(w);
    return failure_report(w);
}
