/* Waits for the backlogs of a window's targets, and then for its plugins. */
#include "rma/flush.h"

#include "base/error.h"
#include "comm/internal.h"
#include "fault/timeout.h"
#include "rma/emulated.h"
#include "runtime/failure.h"
#include "runtime/progress.h"
#include "runtime/sleep.h"

enum { FLUSHES_BETWEEN_POLLS = 64, FLUSHES_BETWEEN_YIELDS = 1024, UNANSWERED_BATCHES_MAX = 64 };

/* A program that flushes in a loop may be waiting for a rank that needs this one, or its core, or
 * has died. It may as well be at work, so it seldom yields. */
static OUT_OF_LINE ferry_status poll(const ferry_window *self)
{
    world *const w = self->comm->world;
    if (!progress(w) && self->flushes % FLUSHES_BETWEEN_YIELDS == 0)
        sleep_after_vain_poll(w);
    return has_failed(w) ? failure_report(w) : FERRY_OK;
}

/* Where the others' accesses come as messages, each flush serves them. */
static INLINED ferry_status count_flush(ferry_window *self)
{
    return ++self->flushes % FLUSHES_BETWEEN_POLLS == 0 || self->server ? poll(self) : FERRY_OK;
}

/* Copies of the buffers count too once they pile up, so that their origin is held back. */
static bool holds_buffers(const window_target *target)
{
    return target->unfinished.loans > 0 || target->batches > UNANSWERED_BATCHES_MAX;
}

static ferry_status await_backlogs(ferry_window *self, int rank, bool only_local)
{
    const bool all = rank == FERRY_ALL_RANKS;
    origin_send_all(self);
    for (int each = all ? 0 : rank; each < (all ? self->comm->size : rank + 1); each++)
        if (!only_local || holds_buffers(&self->targets[each]))
            TRY(backlog_wait(&self->targets[each].unfinished, self->comm));
    return has_failed(self->comm->world) ? failure_report(self->comm->world) : FERRY_OK;
}

/* FERRY_NO_RANK stands for a fence. */
static ferry_status flush_regions(ferry_window *self, int rank)
{
    if (rank == FERRY_NO_RANK) {
        TRY(self->shared.comm ? FERRY_OK : region_flush(&self->memory));
        return region_flush(&self->remote);
    }
    if (rank == FERRY_ALL_RANKS) {
        TRY(self->shared.comm ? FERRY_OK : region_flush_to(&self->memory, rank));
        return region_flush_to(&self->remote, rank);
    }
    const window_target *const target = &self->targets[rank];
    return target->through && !(self->shared.comm && target->is_mapped)
               ? region_flush_to(target->through, target->rank_there)
               : FERRY_OK;
}

/* Threads take turns. */
static ferry_status flush_plugins(ferry_window *self, int rank)
{
    while (self->is_flushing)
        sleep_yield(self->comm->world);
    self->is_flushing = true;
    const ferry_status status = flush_regions(self, rank);
    self->is_flushing = false;
    return status;
}

static OUT_OF_LINE ferry_status flush_far(ferry_window *self, int rank, bool only_local)
{
    WAITING_IN("flush");
    ferry_comm *const comm = self->comm;
    if (comm->on_device && !self->targets[0].through->by->slots->flush_to)
        return error_set(FERRY_ERR_UNSUPPORTED,
                         "flush: the device plugin '%s' completes accesses only in a fence",
                         self->targets[0].through->by->slots->name);
    TRY(fail_world_on_error(comm, "flush", await_backlogs(self, rank, only_local)));
    return only_local && !comm->on_device ? FERRY_OK : flush_plugins(self, rank);
}

INLINED ferry_status window_flush(ferry_window *self, int rank, bool only_local)
{
    if (!self->all_mapped)
        TRY(flush_far(self, rank, only_local));
    if (!only_local)
        atomic_thread_fence(memory_order_seq_cst);
    return count_flush(self);
}

ferry_status window_iflush_local(ferry_window *self, int rank, ferry_request **request)
{
    origin_send_all(self);
    TRY(count_flush(self));
    window_target *const target = &self->targets[rank];
    if (has_failed(self->comm->world))
        return failure_report(self->comm->world);
    return holds_buffers(target) ? backlog_mark(&target->unfinished, self->comm, request)
                                 : FERRY_OK;
}

ferry_status window_fence(ferry_window *self)
{
    if (self->all_mapped)
        return region_meet(&self->memory, self->comm);
    TRY(fail_world_on_error(self->comm, "fence", await_backlogs(self, FERRY_ALL_RANKS, false)));
    TRY(flush_plugins(self, FERRY_NO_RANK));
    TRY(region_meet(&self->memory, self->comm));
    return flush_plugins(self, FERRY_NO_RANK);
}
