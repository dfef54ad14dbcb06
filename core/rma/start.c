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

/* It takes a copy, which lets the way to a plugin keep the access in registers. */
static OUT_OF_LINE ferry_status copy_without_plugin(ferry_window *self, window_access access)
{
    const window_target *const target = &self->targets[access.rank];
    if (!target->is_mapped)
        return origin_queue(self, &access);
    char *const place = window_place(target, access.offset);
    memmove(access.to ? access.to : place, access.to ? place : access.from, access.bytes);
    return FERRY_OK;
}

INLINED ferry_status window_start_copy(ferry_window *self, const window_access *access)
{
    if (access->bytes == 0)
        return FERRY_OK;
    window_target *const target = &self->targets[access->rank];
    const ferry_status status = target->through ? start_in_plugin(self, target, access)
                                                : copy_without_plugin(self, *access);
    return status == FERRY_OK ? status
                              : fail_world_on_error(
                                    self->comm, access->kind == ACCESS_PUT ? "put" : "get", status);
}

static INLINED ferry_status start_atomic(ferry_window *self, const window_access *access)
{
    const window_target *const target = &self->targets[access->rank];
    if (self->atomics_through && network_atomics_take(access))
        return network_atomics_run(self->atomics_through, access);
    if (!target->is_mapped)
        return origin_queue(self, access);
    return atomics_apply(&self->shared, target->rank_there, window_place(target, access->offset),
                         access);
}

INLINED ferry_status window_start_atomic(ferry_window *self, const window_access *access)
{
    const ferry_status status = access->bytes > 0 ? start_atomic(self, access) : FERRY_OK;
    return status == FERRY_OK ? status
                              : fail_world_on_error(self->comm, "an atomic access", status);
}
