/* Gives an access to the processor, to a plugin, or to the messages that stand in for both. */
#include "rma/start.h"

#include "base/error.h"
#include "comm/internal.h"
#include "rma/emulated.h"
#include "rma/network_atomics.h"
#include "runtime/failure.h"
#include "runtime/progress.h"

/* The accesses that a plugin may hold before their origin moves them along. */
enum { LOANS_BETWEEN_POLLS = 64 };

static OUT_OF_LINE ferry_status keep_pending(ferry_window *self, window_target *target)
{
    TRY(backlog_add_loan(&target->unfinished, self->spare));
    self->spare = NULL;
    self->all_mapped = false;
    world *const w = self->comm->world;
    if (target->unfinished.loans % LOANS_BETWEEN_POLLS == 0)
        (void)progress(w);
    return has_failed(w) ? failure_report(w) : FERRY_OK;
}

/* One request serves for as long as the accesses end at once. */
static INLINED ferry_status start_in_plugin(ferry_window *self, window_target *target,
                                            const window_access *access)
{
    if (!self->spare && !(self->spare = request_create(self->comm)))
        return FERRY_ERR_RESOURCE;
    ferry_request *const request = self->spare;
    binding *const by = target->through->by;
    const bool puts = access->kind == ACCESS_PUT;
    request_begin(request, REQUEST_ACCESS, by);
    request->access.region = &target->through->face;
    request->access.buffer = puts ? (void *)access->from : access->to;
    request->access.bytes = access->bytes;
    request->access.offset = access->offset;
    request->access.rank = target->rank_there;
    const ferry_status answer = (puts ? by->slots->put : by->slots->get)(&request->access);
    if (answer == FERRY_OK)
        return FERRY_OK;
    const ferry_status status = request_started(request, answer);
    return status == FERRY_AGAIN ? keep_pending(self, target) : status;
}

static INLINED ferry_status start(ferry_window *self, const window_access *access)
{
    window_target *const target = &self->targets[access->rank];
    if (!access_is_atomic(access) && target->through)
        return start_in_plugin(self, target, access);
    if (access_is_atomic(access) && self->atomics_through && network_atomics_take(access))
        return network_atomics_run(self->atomics_through, access);
    if (!target->is_mapped)
        return origin_queue(self, access);

    char *const place = window_place(target, access->offset);
    if (access_is_atomic(access))
        return atomics_apply(&self->shared, target->rank_there, place, access);
    memmove(access->to ? access->to : place, access->to ? place : access->from, access->bytes);
    return FERRY_OK;
}

INLINED ferry_status window_start(ferry_window *self, const window_access *access)
{
    static const char *const names[] = {"put", "get", "an atomic access", "compare_swap"};
    if (access->bytes == 0)
        return FERRY_OK;
    const ferry_status status = start(self, access);
    return status == FERRY_OK ? status
                              : fail_world_on_error(self->comm, names[access->kind], status);
}
