/* The life of a device communicator: attaching, changing streams, failing and detaching. */
#include "device.h"

#include "direct.h"
#include "retire.h"
#include "signature.h"
#include "staging.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static ferry_status find_context(void *stream, CUcontext *context)
{
    const CUresult result = driver.cuStreamGetCtx(stream, context);
    if (result == CUDA_ERROR_INVALID_CONTEXT)
        return core->error(FERRY_ERR_ARGUMENT,
                           "this thread has no current GPU: call cudaSetDevice() first");
    return driver_check(result, "cuStreamGetCtx");
}

static ferry_status set_up(device *self)
{
    ferry_view *const view = self->view;
    WITHIN(self->context);
    call_turn turn;
    TRY(order_begin(&self->order, view->stream, "making of a communicator", &turn));
    /* What follows may wait for running kernels. Once all ranks are here, all of those can end. */
    TRY(core->allgather(view, NULL, NULL, 0));
    retire_sweep(self->context);
    TRY(order_open(&self->order));
    TRY(bounce_open(&self->copier));
    TRY(core->allgather(view, NULL, NULL, 0));
    return direct_open(self);
}

static void end(device *self)
{
    ferry_instance *const instance = self->view->instance;
    const bool shared = instance->threads || team_shares_a_context(&self->all);
    instance->state = NULL;
    self->view = NULL;
    retire(self, shared);
}

ferry_status device_attach(ferry_view *view)
{
    CUcontext context = NULL;
    TRY(find_context(view->stream, &context));
    device *const self = calloc(1, sizeof *self);
    if (!self)
        return core->error(FERRY_ERR_RESOURCE, "out of memory for a device communicator");
    *self = (device){.view = view, .context = context};
    view->instance->state = self;
    retire_enlist(self);
    const ferry_status status = set_up(self);
    if (status != FERRY_OK)
        end(self);
    return status;
}

ferry_status device_set_stream(ferry_view *view, void *stream)
{
    device *const self = device_of(view);
    WITHIN(self->context);
    CUcontext context = NULL;
    TRY(find_context(stream, &context));
    if (context != self->context)
        return core->error(FERRY_ERR_ARGUMENT,
                           "the stream belongs to another GPU or context than the communicator");
    return order_change_stream(&self->order, view->stream, stream);
}

/* ---- Failure -------------------------------------------------------------------------------- */

static ferry_failure describe_mismatch(const device *self, int peer)
{
    const ferry_view *const view = self->view;
    const int *const ranks = view->instance->world_ranks;
    char sides[2][96];
    for (int side = 0; side < 2; side++)
        signature_describe(atomic_load(&self->alarm->signatures[peer][side]), sides[side],
                           sizeof *sides);
    ferry_failure failure = {.status = FERRY_ERR_MISMATCH, .rank = ranks[view->peers[peer]]};
    (void)snprintf(failure.text, sizeof failure.text,
                   "the ranks' kernels disagree: rank %d called %s, but rank %d called %s",
                   ranks[view->peers[view->rank]], sides[0], failure.rank, sides[1]);
    return failure;
}

static ferry_failure describe_fault(const device *self, uint32_t fault)
{
    const ferry_view *const view = self->view;
    const fault_kind kind = (fault_kind)(fault & 0xff);
    const kernel_description *const kernel = &kernels[fault >> 16];
    int peer = (int)(fault >> 8 & 0xff);
    if (kind == FAULT_MISMATCH)
        return describe_mismatch(self, peer);
    if (peer == FAULT_ANY_RANK && kind == FAULT_GONE)
        peer = __builtin_ctz(atomic_load(&self->alarm->gone));

    ferry_failure failure = {.rank = -1};
    char who[32] = "another rank";
    if (peer != FAULT_ANY_RANK) {
        failure.rank = view->instance->world_ranks[view->peers[peer]];
        (void)snprintf(who, sizeof who, "rank %d", failure.rank);
    }
    static const struct {
        ferry_status status;
        const char *text;
    } faults[] = {
        [FAULT_TIMEOUT] = {FERRY_ERR_TIMEOUT,
                           "did not arrive in time. It is late or made another call; if it is only "
                           "late, raise `timeout`, or with that off, `cudasym.timeout`"},
        [FAULT_GONE] = {FERRY_ERR_PEER_LOST,
                        "died, failed or freed the communicator without making the call"},
    };
    failure.status = faults[kind].status;
    (void)snprintf(failure.text, sizeof failure.text, "%s on the GPU of rank %d (kernel %s): %s %s",
                   kernel->collective, view->instance->world_ranks[view->peers[view->rank]],
                   kernel->name, who, faults[kind].text);
    return failure;
}

ferry_status device_check_alarm(device *self)
{
    const uint32_t fault = self->alarm ? atomic_load(&self->alarm->fault) : 0;
    if (fault == 0)
        return FERRY_OK;
    const ferry_failure failure = describe_fault(self, fault);
    core->fail(self->view->instance, &failure);
    return core->error(failure.status, "%s", failure.text);
}

static void await_visitors(const device *self)
{
    enum { MILLISECONDS_IN_SILENCE = 1000 };
    const ferry_view *const view = self->view;
    int rank = lookout_find_visitor(&self->watch);
    for (uint64_t waited = 0; rank >= 0; rank = lookout_find_visitor(&self->watch))
        if (++waited == MILLISECONDS_IN_SILENCE)
            core->log(view->instance, FERRY_LOG_WARNING,
                      "the world has failed, but rank %d is stopped or slow in its puts and gets "
                      "on the GPU; this call returns once it goes on or ends",
                      view->instance->world_ranks[view->peers[rank]]);
}

/* Peers touch only windows and control memory. Their kernels are this rank's kernels' concern. */
void device_abort(ferry_instance *instance)
{
    device *const self = instance->state;
    if (!self)
        return;
    self->aborted = true;
    if (self->alarm)
        atomic_store(&self->alarm->stop, 1);
    lookout_leave(&self->watch);
    await_visitors(self);
    WITHIN(self->context);
    if (self->copier.stream) /* an output may be on its way to a buffer that is about to go back */
        (void)driver.cuStreamSynchronize(self->copier.stream);
}

/* ---- The end -------------------------------------------------------------------------------- */

ferry_status device_idle(const device *self)
{
    const struct timespec nap = {.tv_nsec = 100000};
    (void)nanosleep(&nap, NULL);
    return ferry_comm_status(self->view->host, NULL);
}

/* The peers need this rank's kernels to finish, and the kernels need their memory. */
static void drain(device *self)
{
    WITHIN(self->context);
    while (driver.cuEventQuery(self->order.done) == CUDA_ERROR_NOT_READY)
        if (device_idle(self) != FERRY_OK)
            device_abort(self->view->instance);
    (void)device_check_alarm(self);
    staging_drop_all(self);
    lookout_stop(&self->watch); /* a visitor's own mapping keeps the window alive */
}

void device_detach(ferry_view *view)
{
    drain(device_of(view));
    end(device_of(view));
}
