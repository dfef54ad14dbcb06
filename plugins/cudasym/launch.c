/* Turns a call into a kernel's arguments, and enqueues it. */
#include "settings.h"
#include "staging.h"
#include "windows.h"

#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

static bool choose(const ferry_call *call, pick *chosen)
{
    const ferry_view *const view = call->task.view;
    return view->direct && picker_choose(&device_of(view)->model, call, chosen);
}

static bool host_can_read(const void *address)
{
    char byte = 0;
    const struct iovec to = {&byte, 1}, from = {(void *)address, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

/* A kernel that touched ordinary host memory would take the whole context down. */
static ferry_status locate(const device *self, const call_turn *turn, const void *buffer,
                           size_t bytes, const char *name, symmetric_address *address,
                           uint64_t *place)
{
    *place = windows_locate(self, buffer, bytes, address);
    if (*place != NO_PLACE)
        return FERRY_OK;
    CUdeviceptr seen = 0;
    const CUresult result =
        driver.cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (uintptr_t)buffer);
    *address = (symmetric_address){.local = result == CUDA_SUCCESS ? seen : (uintptr_t)buffer};
    if (result != CUDA_ERROR_INVALID_VALUE)
        return driver_check(result, "cuPointerGetAttribute");
    /* What a graph allocates is only an address until it runs, and the driver need not know it. */
    if (turn->capturing && !host_can_read(buffer))
        return FERRY_OK;
    return core->error(FERRY_ERR_ARGUMENT,
                       "the %s, at %p, is not memory that this GPU can reach: allocate it with "
                       "cudaMalloc() or ferry_window_create(), or use the host communicator",
                       name, buffer);
}

static ferry_status locate_buffers(const device *self, const call_turn *turn,
                                   const ferry_call *call, const kernel_description *kernel,
                                   kernel_arguments *arguments)
{
    const size_t share = arguments->bytes, whole = share * arguments->ranks;
    TRY(locate(self, turn, call->in, kernel->pattern == REDUCE_SCATTER ? whole : share, "input",
               &arguments->in, &arguments->in_place));
    TRY(locate(self, turn, call->out, kernel->pattern == ALLGATHER ? whole : share, "output",
               &arguments->out, &arguments->out_place));
    if (kernel->reach == MULTICAST && !arguments->in.multicast)
        arguments->in_place = NO_PLACE;
    if (kernel->reach == MULTICAST && !arguments->out.multicast)
        arguments->out_place = NO_PLACE;
    if (kernel->pattern == ALLGATHER)
        arguments->in_place = 0;
    if (kernel->pattern == REDUCE_SCATTER)
        arguments->out_place = 0;
    return FERRY_OK;
}

static kernel_arguments arguments_for(const device *self, const ferry_call *call,
                                      const pick *chosen)
{
    const ferry_instance *const instance = self->view->instance;
    const uint64_t bytes = call->count * call->element_bytes;
    const uint64_t scratch = (uint64_t)instance->settings[SETTING_SCRATCH].number;
    const uint64_t scratch_unit = 16 * RANKS_MAX;
    return (kernel_arguments){
        .control = symmetric_at(&self->control, 0),
        .bytes = bytes,
        .signature = signature_of(call, chosen),
        .scratch_offset = self->scratch_offset,
        .scratch_bytes = scratch / (uint64_t)chosen->blocks / scratch_unit * scratch_unit,
        .alarm = self->alarm_on_device,
        .patience = (uint64_t)settings_wait_limit(instance),
        .rank = (uint32_t)self->view->rank,
        .ranks = (uint32_t)self->view->size,
        .kernel = (uint32_t)chosen->kernel,
        .element = chosen->element,
        .operation = chosen->operation,
    };
}

static ferry_status enqueue(device *self, const ferry_call *call, const pick *chosen)
{
    const int rival = topology_rank_with_stream(&self->all, self->view->stream);
    if (rival >= 0)
        return core->error(
            FERRY_ERR_ARGUMENT,
            "rank %d has the same stream, where each rank's kernel would wait for the "
            "other's: give every rank a stream of its own",
            rival);
    WITHIN(self->context);
    kernel_arguments arguments = arguments_for(self, call, chosen);
    call_turn turn;
    TRY(order_begin(&self->order, self->view->stream, NULL, &turn));
    TRY(locate_buffers(self, &turn, call, &kernels[chosen->kernel], &arguments));
    if (!device_only_copies(self->view))
        TRY(CUDA(cuLaunchKernel, self->functions[chosen->kernel], (unsigned)chosen->blocks, 1, 1,
                 (unsigned)chosen->warps * WARP_THREADS, 1, 1, 0, turn.stream,
                 (void *[]){&arguments}, NULL));
    else if (call->in != call->out)
        TRY(CUDA(cuMemcpyAsync, arguments.out.local, arguments.in.local, arguments.bytes,
                 turn.stream));
    return order_end(&self->order, &turn);
}

ferry_status launch_collective(ferry_call *call)
{
    pick chosen;
    if (!choose(call, &chosen))
        return staged_collective(call);
    device *const self = device_of(call->task.view);
    TRY(device_check_alarm(self));
    return call->count > 0 ? enqueue(self, call, &chosen) : FERRY_OK;
}

ferry_status launch_explain(const ferry_call *call, ferry_choice *choice)
{
    pick chosen;
    choice->seconds = 0;
    if (!choose(call, &chosen)) {
        (void)snprintf(choice->algorithm, sizeof choice->algorithm, "staged");
    } else if (device_only_copies(call->task.view)) {
        (void)snprintf(choice->algorithm, sizeof choice->algorithm, "copy");
    } else {
        (void)snprintf(choice->algorithm, sizeof choice->algorithm, "%s blocks=%d warps=%d",
                       kernels[chosen.kernel].name, chosen.blocks, chosen.warps);
        choice->seconds = chosen.microseconds * 1e-6;
    }
    return FERRY_OK;
}
