/* Enqueues the kernel of a collective or a group. */
#include "exchange.h"
#include "kernels/mailboxes.h"
#include "settings.h"
#include "staging.h"

#include <stdio.h>

/* ---- What all launches share ---------------------------------------------------------------- */

static ferry_status begin_turn(device *self, call_turn *turn)
{
    TRY(device_check_alarm(self));
    const int rival = topology_rank_with_stream(&self->all, self->view->stream);
    if (rival >= 0)
        return core->error(
            FERRY_ERR_ARGUMENT,
            "rank %d has the same stream, where each rank's kernel would wait for the "
            "other's: give every rank a stream of its own",
            rival);
    TRY(staging_await_kernels(self));
    return order_begin(&self->order, self->view->stream, NULL, turn);
}

/* `blocks` divide the scratch among them. */
static kernel_arguments common_arguments(const device *self, int kernel, uint64_t signature,
                                         int blocks)
{
    const ferry_instance *const instance = self->view->instance;
    const uint64_t scratch = (uint64_t)instance->settings[SETTING_SCRATCH].number;
    const uint64_t scratch_unit = 16 * RANKS_MAX;
    const int64_t timeout = core->timeout(self->view);
    return (kernel_arguments){
        .control = symmetric_at(&self->control, 0),
        .signature = signature,
        .scratch_offset = self->scratch_offset,
        .scratch_bytes = scratch / (uint64_t)blocks / scratch_unit * scratch_unit,
        .alarm = self->alarm_on_device,
        .patience = (uint64_t)(timeout > 0 ? timeout : instance->settings[SETTING_TIMEOUT].number),
        .rank = (uint32_t)self->view->rank,
        .ranks = (uint32_t)self->view->size,
        .kernel = (uint32_t)kernel,
    };
}

/* `call` is NULL for a group. */
static ferry_status enqueue_exchange(device *self, const call_turn *turn, const ferry_call *call,
                                     const ferry_group_entry *entries, size_t count)
{
    const bool swaps =
        call && (call->collective == FERRY_ALLTOALL || call->collective == FERRY_ALLTOALLV);
    exchange_launch launch = {
        .arguments = {.call = common_arguments(self, EXCHANGE_KERNEL,
                                               call ? signature_of(call) : GROUP_SIGNATURE,
                                               self->model.max_blocks),
                      .is_collective = call != NULL,
                      .in_place = swaps && call->in == call->out}};
    TRY(exchange_prepare(self, turn, entries, count, &launch));
    return device_only_copies(self->view)
               ? FERRY_OK
               : device_launch(self, turn, &launch.size, &launch.arguments);
}

/* ---- Collectives ---------------------------------------------------------------------------- */

/* `shared` says that peers touch it, if they can. */
static ferry_status locate(const device *self, const call_turn *turn, const void *buffer,
                           size_t bytes, const char *name, bool shared, kernel_buffer *found)
{
    TRY(buffer_locate(self, turn, buffer, buffer ? bytes : 0, name, shared ? UINT32_MAX : 0,
                      found));
    for (int rank = 0; rank < RANKS_MAX && !shared; rank++)
        found->seen_by[rank] = UNTOUCHED;
    return FERRY_OK;
}

/* For a collective with kernels of its own. */
static ferry_status enqueue_pattern(device *self, const call_turn *turn, const ferry_call *call,
                                    const pick *chosen)
{
    const kernel_pattern pattern = kernels[chosen->kernel].pattern;
    const bool shares = kernels[chosen->kernel].protocol == BARRIERS;
    const size_t share = call->count * call->element_bytes;
    const size_t whole = share * (size_t)self->view->size;
    kernel_arguments arguments =
        common_arguments(self, chosen->kernel, signature_of(call), chosen->blocks);
    arguments.bytes = share;
    arguments.root = (uint32_t)call->root;
    arguments.element = chosen->element;
    arguments.operation = chosen->operation;
    TRY(locate(self, turn, call->in, pattern == REDUCE_SCATTER ? whole : share, "input",
               shares && pattern != ALLGATHER && pattern != BCAST, &arguments.in));
    if (pattern == ALLREDUCE && call->out == call->in) /* which saves asking the driver again */
        arguments.out = arguments.in;
    else
        TRY(locate(self, turn, call->out, pattern == ALLGATHER ? whole : share, "output",
                   shares && pattern != REDUCE_SCATTER && call->out, &arguments.out));
    /* A peer's load of a misaligned element would end its context. Scratch is aligned. */
    for (int rank = 0; call->op && arguments.in.local % call->element_bytes && rank < RANKS_MAX;
         rank++)
        arguments.in.seen_by[rank] = UNREACHABLE;
    if (kernels[chosen->kernel].reach == MULTICAST)
        TRY(device_check_members(self, &arguments));
    if (!device_only_copies(self->view))
        return device_launch(self, turn, chosen, &arguments);
    return call->in == call->out
               ? FERRY_OK
               : CUDA(cuMemcpyAsync, arguments.out.local, arguments.in.local, share, turn->stream);
}

static ferry_status enqueue_collective(device *self, const call_turn *turn, const ferry_call *call,
                                       const pick *chosen)
{
    if (self->mailboxes) {
        kernel_arguments arguments = common_arguments(self, MAILBOX_KERNEL, signature_of(call), 1);
        arguments.element = chosen->element;
        arguments.operation = chosen->operation;
        return mailboxes_enqueue(self, turn, call, &arguments);
    }
    ferry_group_entry entries[2 * RANKS_MAX];
    return chosen->kernel == EXCHANGE_KERNEL
               ? enqueue_exchange(self, turn, call, entries, exchange_entries_of(call, entries))
               : enqueue_pattern(self, turn, call, chosen);
}

static bool choose(const ferry_call *call, pick *chosen)
{
    const ferry_view *const view = call->task.view;
    return view->direct && picker_choose(&device_of(view)->model, call, chosen);
}

ferry_status launch_collective(ferry_call *call)
{
    pick chosen;
    if (!choose(call, &chosen))
        return staged_collective(call);
    device *const self = device_of(call->task.view);
    WITHIN(self->context);
    call_turn turn = {0};
    TRY(begin_turn(self, &turn));
    TRY(enqueue_collective(self, &turn, call, &chosen));
    TRY(order_end(&self->order, &turn));
    TRY(pacing_end(self, &turn, &call->task));
    if (call->collective == FERRY_BARRIER && !turn.capturing) /* it ends once its kernel has */
        return staging_submit(self, &(staged){.task = &call->task}, "barrier");
    return FERRY_OK;
}

ferry_status launch_explain(const ferry_call *call, ferry_choice *choice)
{
    pick chosen;
    choice->seconds = 0;
    if (!choose(call, &chosen)) {
        (void)snprintf(choice->algorithm, sizeof choice->algorithm, "staged");
    } else if (device_only_copies(call->task.view)) {
        (void)snprintf(choice->algorithm, sizeof choice->algorithm, "copy");
    } else if (device_of(call->task.view)->mailboxes) {
        (void)snprintf(choice->algorithm, sizeof choice->algorithm, "mailboxes");
    } else if (chosen.kernel == EXCHANGE_KERNEL) {
        (void)snprintf(choice->algorithm, sizeof choice->algorithm, "exchange");
    } else {
        (void)snprintf(choice->algorithm, sizeof choice->algorithm, "%s blocks=%d warps=%d",
                       kernels[chosen.kernel].name, chosen.blocks, chosen.warps);
        choice->seconds = chosen.microseconds * 1e-6;
    }
    return FERRY_OK;
}

/* ---- Groups --------------------------------------------------------------------------------- */

ferry_status launch_group(ferry_view *view, const ferry_group_entry *entries, size_t count)
{
    if (!view->direct)
        return core->error(FERRY_DECLINED, "the communicator is not direct");
    device *const self = device_of(view);
    WITHIN(self->context);
    call_turn turn = {0};
    TRY(begin_turn(self, &turn));
    TRY(enqueue_exchange(self, &turn, NULL, entries, count));
    TRY(order_end(&self->order, &turn));
    return pacing_end(self, &turn, NULL);
}

bool launch_is_capturing(const ferry_view *view)
{
    WITHIN(device_of(view)->context);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    (void)driver.cuStreamGetCaptureInfo(view->stream, &status, NULL, NULL, NULL, NULL);
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}
