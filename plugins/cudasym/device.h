/* One rank's state of a device communicator. */
#ifndef CUDASYM_DEVICE_H
#define CUDASYM_DEVICE_H

#include "bounce.h"
#include "lookout.h"
#include "order.h"
#include "picker.h"
#include "symmetric.h"

/* A kernel_alarm, as the host reads and writes it. */
typedef struct {
    _Atomic uint32_t stop, fault, gone, dead;
    _Atomic uint64_t signatures[RANKS_MAX][2];
} host_alarm;

typedef struct device {
    ferry_view *view; /* NULL once the communicator is freed */
    CUcontext context;
    call_order order;
    bounce copier;
    bool aborted;

    struct staged *staged; /* pending calls that go through the host, oldest first */
    struct window *windows;
    uint64_t windows_made;
    /* Peers map them. A failed call waits for a peer that is at work there, which could outlast a
     * timeout: so where any rank has one, kernels use scratch, and puts and gets a mirror. */
    bool shares_windows;

    /* Only where view->direct. */
    team all;
    picker model;
    CUmodule module;
    CUfunction functions[KERNEL_COUNT];
    symmetric control;
    size_t scratch_offset;
    host_alarm *alarm; /* pinned */
    CUdeviceptr alarm_on_device;
    lookout watch;

    /* The process's list, in retire.c. */
    struct device *next;
    bool retired;
    _Atomic int crowd; /* how many ranks' kernels must fit on a GPU; other threads read it */
} device;

static inline device *device_of(const ferry_view *view)
{
    return view->instance->state;
}

/* A lone rank's collectives are copies, unless its NaNs must get the bits that the core gives. */
static inline bool device_only_copies(const ferry_view *view)
{
    return view->size == 1 && !view->instance->reproducible;
}

/* The slots that begin and end a communicator. */
ferry_status device_attach(ferry_view *view);
void device_detach(ferry_view *view);
ferry_status device_set_stream(ferry_view *view, void *stream);
void device_abort(ferry_instance *instance);

/* If a kernel has failed, fails the world and returns that error. */
ferry_status device_check_alarm(device *self);

/* Lets the world make progress, and sleeps a little. For slots that may block. */
ferry_status device_idle(const device *self);

#endif
