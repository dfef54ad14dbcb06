/* Opens and closes instances, and is the descriptor of a build for one MPI library. chooser.c picks
 * among the builds. */
#include "environment.h"
#include "instance.h"

#include <stdlib.h>

/* The notice of a failure must be eager, since its sender may not stay. */
enum { EAGER_LIMIT_MIN = 1 << 10, EAGER_LIMIT_MAX = 16 << 20 };
/* By measurement, two copies of more than 4 KiB cost as much as an RTS. */
enum { EAGER_LIMIT_USUAL = SLICE_BYTES < 4096 ? SLICE_BYTES : 4096 };

static mpi_instance *create(ferry_instance *instance, size_t eager_limit)
{
    const int64_t slices = instance->settings[SETTING_SLICES].number;
    mpi_instance *self =
        calloc(1, sizeof *self + (size_t)instance->peer_count * sizeof *self->peers);
    if (!self)
        return NULL;
    *self = (mpi_instance){.serving = instance,
                           .packets = MPI_COMM_NULL,
                           .payloads = MPI_COMM_NULL,
                           .eager_limit = eager_limit,
                           .slices = slices ? (size_t)slices : SLICES_USUAL,
                           .staged = instance->timeout != 0,
                           .exit_timeout = instance->settings[SETTING_EXIT_TIMEOUT].number,
                           .peer_count = instance->peer_count};
    if (receive_open(self) && requests_open(self))
        return self;
    finalize_free(self);
    return NULL;
}

/* The core's lock serializes the calls on a world, so MPI_THREAD_SERIALIZED is enough for any. */
static void lower_thread_level(ferry_instance *instance)
{
    int level = MPI_THREAD_SINGLE;
    mpi.Query_thread(&level);
    if (level == MPI_THREAD_SINGLE)
        instance->thread_level = FERRY_THREAD_SINGLE;
    else if (level == MPI_THREAD_FUNNELED && instance->thread_level != FERRY_THREAD_SINGLE)
        instance->thread_level = FERRY_THREAD_FUNNELED;
}

static ferry_status open_instance(ferry_view *view)
{
    ferry_instance *instance = view->instance;
    const ferry_value *limit = &instance->settings[SETTING_EAGER_LIMIT];
    const size_t eager_limit = limit->number ? (size_t)limit->number : EAGER_LIMIT_USUAL;
    if (eager_limit < EAGER_LIMIT_MIN || eager_limit > EAGER_LIMIT_MAX)
        return core->error(FERRY_ERR_CONFIG, "mpi.eager_limit is %s: give 1K to 16M, or 0",
                           limit->text);
    mpi_instance *self = create(instance, eager_limit);
    if (!self)
        return core->error(FERRY_ERR_RESOURCE, "no memory to open the mpi plugin");
    const ferry_status status = boot_connect(self, view);
    if (status != FERRY_OK) {
        finalize_free(self);
        return status;
    }
    lower_thread_level(instance);
    finalize_enrol();
    instance->state = self;
    return FERRY_OK;
}

static bool is_lingering(const mpi_instance *self)
{
    return core->now() - self->stopped_at < LINGER;
}

static void abort_instance(ferry_instance *instance)
{
    mpi_instance *self = instance->state;
    self->failed = true;
    progress_stop(self);
    while (!library_is_finalized() && !progress_drain(self) &&
           (is_lingering(self) || requests_hold_buffers(self)))
        library_pause(self->stopped_at);
}

static ferry_status close_instance(ferry_instance *instance, bool failed)
{
    mpi_instance *self = instance->state;
    if (failed || self->failed || library_is_finalized()) {
        abort_instance(instance);
    } else {
        progress_stop(self);
        if (!progress_drain(self) &&
            (is_lingering(self) || !progress_is_quiet(self) || rma_any_left(self)))
            return FERRY_AGAIN;
        /* Freeing a window takes all peers, and they are all here only if none has failed. */
        if (!self->peer_failed)
            rma_free_all(self);
    }
    finalize_retire(self);
    return FERRY_OK;
}

/* A peer may be waiting for an earlier world's instance to be drained. */
static bool prepare_to_sleep(ferry_instance *instance, ferry_wakeup *wakeup)
{
    finalize_sweep();
    return progress_wait(instance->state, wakeup);
}

static bool probe(ferry_transfer *wanted)
{
    return core->peek(wanted);
}

/* MPI never sees a receive that no message has matched, so the answer is exact and immediate. */
static bool cancel(ferry_transfer *receive)
{
    return core->withdraw(receive);
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "mpi",
    .kind = FERRY_PLUGIN_TRANSPORT,
    .traits = FERRY_UNEQUAL_WINDOWS,
    .setting_count = SETTING_COUNT,
    .settings = declarations,

    .available = library_bind,
    .boot = boot_start,
    .accepts = boot_accepts,
    .open = open_instance,
    .close = close_instance,
    .attach = entry_barrier_attach,
    .detach = entry_barrier_detach,
    .abort = abort_instance,

    .isend = send_start,
    .irecv = receive_start,
    .probe = probe,
    .cancel = cancel,
    .progress = progress_poll,
    .wait = prepare_to_sleep,

    .barrier = collectives_start,
    .bcast = collectives_start,
    .iallreduce = collectives_start,
    .reduce = collectives_start,
    .reduce_scatter = collectives_start,
    .scan = collectives_start,
    .allgather = collectives_start,
    .gather = collectives_start,
    .scatter = collectives_start,
    .alltoall = collectives_start,
    .awaits = entry_barrier_awaits,
    .explain = collectives_explain,

    .window_create = rma_create,
    .window_attach = rma_attach,
    .window_free = rma_free,
    .window_part = rma_part,
    .put = rma_put,
    .get = rma_get,
    .flush = rma_flush,
    .flush_to = rma_flush_to,
};
