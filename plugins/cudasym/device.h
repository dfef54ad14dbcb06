/* Declares one rank's state of a device communicator, and the parts that work on all of it. */
#ifndef CUDASYM_DEVICE_H
#define CUDASYM_DEVICE_H

#include "bounce.h"
#include "multicast.h"
#include "order.h"
#include "peer_monitor.h"
#include "picker.h"
#include "symmetric.h"

/* A kernel_alarm, as the host reads and writes it. */
typedef struct {
    _Atomic uint32_t stop, fault, gone, dead;
    _Atomic uint64_t signatures[RANKS_MAX][2], envelopes[RANKS_MAX][2];
} host_alarm;

typedef struct device {
    ferry_view *view; /* NULL once the communicator is freed */
    CUcontext context;
    call_order order;
    bounce copier;
    bool aborted;

    struct staged *staged; /* pending calls that go through the host, oldest first */
    struct window *windows;
    /* See pacing.c. */
    _Atomic bool paced; /* other threads set it */
    bool is_probed;

    /* Only where view->direct. */
    topology all;
    picker model;
    CUmodule module;
    CUfunction functions[KERNEL_COUNT];
    symmetric control;
    multicast_group *group;      /* or NULL */
    struct mailboxes *mailboxes; /* NULL unless they serve the collectives */
    size_t eager_offset, backlog_offset, scratch_offset;
    host_alarm *alarm; /* pinned */
    CUdeviceptr alarm_on_device;
    peer_monitor monitor;

    /* The process's list, in deferred_free.c. */
    struct device *next;
    bool freed;
    _Atomic int gpu_sharers; /* how many ranks' kernels must fit on a GPU; other threads read it */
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

static inline ferry_status device_launch(const device *self, const call_turn *turn,
                                         const pick *chosen, void *arguments)
{
    return CUDA(cuLaunchKernel, self->functions[chosen->kernel], (unsigned)chosen->blocks, 1, 1,
                (unsigned)chosen->warps * WARP_THREADS, 1, 1, 0, turn->stream,
                (void *[]){arguments}, NULL);
}

/* ---- The slots that begin and end a communicator: life_cycle.c ---- */

ferry_status device_attach(ferry_view *view);
void device_detach(ferry_view *view);
ferry_status device_set_stream(ferry_view *view, void *stream);
void device_abort(ferry_instance *instance);

/* ---- Failure: failure.c ---- */

/* As a kernel would, unless one has. It blames the first of `ranks`, which has a bit for each. */
void host_alarm_raise(host_alarm *alarm, fault_kind kind, uint32_t ranks, uint32_t kernel,
                      uint32_t call);
/* If a kernel has failed, fails the world and returns that error. */
ferry_status device_check_alarm(device *self);
/* The same, before a multicast kernel: its stores could fault where a member has died. */
ferry_status device_check_members(device *self, const kernel_arguments *launch);

/* Lets the world make progress, and sleeps a little. For slots that may block. */
ferry_status device_idle(const device *self);
/* Idles until the stream has finished the calls that were enqueued, outside any capture. */
ferry_status device_await_calls(const device *self);

/* ---- The kernels' code, control memory, alarm and model: direct.c ---- */

/* Collective. Sets view->direct, or leaves the communicator to go through the host. It fails if the
 * settings insist on what is not to be had. `gpu_sharers` is that of the context's other
 * communicators. */
ferry_status direct_open(device *self, int gpu_sharers);
void direct_close(device *self);

/* ---- Buffers: buffers.c ---- */

/* Refuses memory that this GPU cannot reach, by its `name`. Outside windows, `seen_by` is filled
 * for the ranks that have a bit in `peers`, if all of them reach it; it is otherwise UNREACHABLE.
 */
ferry_status buffer_locate(const device *self, const call_turn *turn, const void *buffer,
                           size_t bytes, const char *name, uint32_t peers, kernel_buffer *found);

/* ---- The calls that a kernel serves: launch.c ---- */

/* The slot of every collective: enqueues a kernel, or else stages. */
ferry_status launch_collective(ferry_call *call);
ferry_status launch_explain(const ferry_call *call, ferry_choice *choice);
ferry_status launch_group(ferry_view *view, const ferry_group_entry *entries, size_t count);
bool launch_is_capturing(const ferry_view *view);

/* ---- link_check.c ---- */

/* Collective, with the same outcome on all ranks: declines unless a kernel's stores reach every
 * peer. It uses the first bytes of scratch. */
ferry_status link_check(device *self);

/* ---- Ranks whose streams share a hardware queue: pacing.c ---- */

/* Collective: finds out whether they do. */
ferry_status pacing_open(device *self);
/* After a kernel is enqueued: the result of the task's slot. Without a task it blocks. */
ferry_status pacing_end(device *self, const call_turn *turn, ferry_task *task);

/* ---- Ranks that take turns on a GPU: mailboxes.c ---- */

/* Collective, with the same outcome on all ranks: makes them, if there is need. */
ferry_status mailboxes_open(device *owner);
void mailboxes_close(device *owner);
ferry_status mailboxes_enqueue(const device *owner, const call_turn *turn, const ferry_call *call,
                               const kernel_arguments *common);

/* ---- The process's communicators: deferred_free.c ---- */

/* Adds a communicator to the process's list. */
void deferred_free_track(device *self);
/* The largest `gpu_sharers` of the context's living communicators; 0 if none has kernels. */
int context_gpu_sharers(CUcontext context);
/* Paces the context's living communicators, if `pace` or if one of them is paced. */
void context_spread_pacing(CUcontext context, bool pace);
/* Frees it, now or later. `shared` says that other ranks may be using its context. */
void deferred_free(device *self, bool shared);
/* Frees those of a context that were left for later. */
void deferred_free_flush(CUcontext context);

#endif
