/* Turns the fault of a kernel into the failure of the world. */
#include "device.h"
#include "kernels/mailboxes.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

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

static ferry_failure describe_envelopes(const device *self, int peer, uint64_t call)
{
    const ferry_view *const view = self->view;
    const int *const ranks = view->instance->world_ranks;
    char sides[2][64];
    for (int side = 0; side < 2; side++) {
        const uint64_t envelope = atomic_load(&self->alarm->envelopes[peer][side]);
        char tag[24] = "";
        if (call == GROUP_SIGNATURE)
            (void)snprintf(tag, sizeof tag, " with tag %d",
                           (int)(envelope % (1 << ENVELOPE_TAG_BITS)));
        (void)snprintf(sides[side], sizeof *sides, "%" PRIu64 " bytes%s",
                       envelope >> ENVELOPE_TAG_BITS, tag);
    }
    ferry_failure failure = {.status = FERRY_ERR_MISMATCH, .rank = ranks[view->peers[peer]]};
    (void)snprintf(failure.text, sizeof failure.text,
                   "the ranks' kernels disagree in %s: rank %d sends %s, but rank %d expects %s",
                   signature_name(call), failure.rank, sides[1], ranks[view->peers[view->rank]],
                   sides[0]);
    return failure;
}

static ferry_failure describe_fault(const device *self, uint32_t fault)
{
    const ferry_view *const view = self->view;
    const fault_kind kind = (fault_kind)(fault & 0xff);
    const uint32_t kernel = fault >> 16 & 0xff;
    int peer = (int)(fault >> 8 & 0xff);
    if (kind == FAULT_MISMATCH)
        return describe_mismatch(self, peer);
    if (kind == FAULT_ENVELOPE)
        return describe_envelopes(self, peer, fault >> 24);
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
    (void)snprintf(
        failure.text, sizeof failure.text, "%s on the GPU of rank %d (kernel %s): %s %s",
        signature_name(fault >> 24), view->instance->world_ranks[view->peers[view->rank]],
        kernel == MAILBOX_KERNEL ? "mailboxes" : kernels[kernel].name, who, faults[kind].text);
    return failure;
}

void host_alarm_raise(host_alarm *alarm, fault_kind kind, uint32_t ranks, uint32_t kernel,
                      uint32_t call)
{
    const uint32_t fault = kind | (uint32_t)__builtin_ctz(ranks) << 8 | kernel << 16 | call << 24;
    (void)atomic_compare_exchange_strong(&alarm->fault, &(uint32_t){0}, fault);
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

ferry_status device_check_members(device *self, const kernel_arguments *launch)
{
    const uint32_t dead = self->alarm->dead;
    if (dead != 0)
        host_alarm_raise(self->alarm, FAULT_GONE, dead, launch->kernel,
                         launch->signature & SIGNATURE_CALL_MASK);
    return device_check_alarm(self);
}

ferry_status device_idle(const device *self)
{
    const struct timespec nap = {.tv_nsec = 100000};
    (void)nanosleep(&nap, NULL);
    return ferry_comm_status(self->view->host, NULL);
}

ferry_status device_await_calls(const device *self)
{
    CUresult result = CUDA_SUCCESS;
    while ((result = driver.cuEventQuery(self->order.done)) == CUDA_ERROR_NOT_READY)
        TRY(device_idle(self));
    return driver_check(result, "cuEventQuery");
}
