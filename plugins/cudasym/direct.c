/* Decides whether a communicator can use the kernels, and prepares it for them. */
#include "device.h"
#include "settings.h"

#include <stdio.h>

/* The kernels for all architectures, from image.c. */
extern const unsigned char kernel_image[];

static ferry_status load_kernels(device *self)
{
    TRY(CUDA(cuModuleLoadData, &self->module, kernel_image));
    for (int kernel = 0; kernel < KERNEL_COUNT; kernel++)
        TRY(driver_load_kernel(self->module, kernels[kernel].entry_point,
                               &self->functions[kernel]));
    return FERRY_OK;
}

static ferry_status make_alarm(device *self)
{
    _Static_assert(sizeof(host_alarm) == sizeof(kernel_alarm), "they are the same memory");
    void *pinned = NULL;
    TRY(CUDA(cuMemHostAlloc, &pinned, sizeof(host_alarm), CU_MEMHOSTALLOC_DEVICEMAP));
    self->alarm = pinned;
    *self->alarm = (host_alarm){0};
    return CUDA(cuMemHostGetDevicePointer, &self->alarm_on_device, pinned, 0);
}

/* A spinning block keeps its multiprocessor, so those of all ranks on a GPU must fit at once.
 * That includes ranks outside this communicator, such as those of the other part of a split. */
static ferry_status make_model(device *self)
{
    const topology *const all = &self->all;
    picker *const model = &self->model;
    const int sharers = topology_most_on_a_gpu(all);
    int gpu_sharers = sharers;
    *model = (picker){.settings = self->view->instance->settings,
                      .ranks = all->size,
                      .multiprocessors = all->members[0].multiprocessors,
                      .blackwell = true,
                      .one_gpu = sharers == all->size};
    for (int rank = 0; rank < all->size; rank++) {
        model->blackwell &= all->members[rank].generation >= 10;
        if (all->members[rank].gpu_sharers > gpu_sharers)
            gpu_sharers = all->members[rank].gpu_sharers;
        if (all->members[rank].multiprocessors < model->multiprocessors)
            model->multiprocessors = all->members[rank].multiprocessors;
    }
    const int allowed = (int)model->settings[SETTING_MAX_BLOCKS].number;
    const int fit = model->multiprocessors / gpu_sharers;
    self->gpu_sharers = gpu_sharers;
    model->max_blocks = fit < allowed ? fit : allowed;
    return fit > 0 ? FERRY_OK
                   : core->error(FERRY_DECLINED, "a GPU has more ranks than multiprocessors");
}

static const char *obstacle_to_multicast(const device *self)
{
    const ferry_instance *const instance = self->view->instance;
    if (instance->settings[SETTING_MULTICAST].number == CHOICE_OFF)
        return "cudasym.multicast is off";
    if (instance->reproducible)
        return "reproducible is on";
    if (topology_most_on_a_gpu(&self->all) > 1)
        return "ranks share a GPU";
    for (int rank = 0; rank < self->all.size; rank++)
        if (!self->all.members[rank].has_multicast || self->all.members[rank].generation < 9)
            return "a GPU lacks it";
    return NULL;
}

static bool insists_on_multicast(const ferry_view *view)
{
    const ferry_value *const settings = view->instance->settings;
    bool insists = settings[SETTING_MULTICAST].number == CHOICE_ON;
    for (int pattern = 0; pattern < PATTERN_COUNT; pattern++) {
        const int forced = picker_forced_kernel(settings, (kernel_pattern)pattern);
        insists |= forced >= 0 && kernels[forced].reach == MULTICAST;
    }
    return insists && view->size > 1;
}

static ferry_status clear_control(const device *self)
{
    const CUdeviceptr heads = self->control.own;
    TRY(CUDA(cuMemsetD32Async, heads, FIRST_EPOCH, HEADS_BYTES / sizeof(uint32_t),
             self->copier.stream));
    return bounce_zero(&self->copier, heads + HEADS_BYTES, self->backlog_offset - HEADS_BYTES);
}

static ferry_status make_control(device *self)
{
    const ferry_view *const view = self->view;
    const topology *const all = &self->all;
    const bool insists = insists_on_multicast(view);
    const char *const obstacle = obstacle_to_multicast(self);
    if (insists && obstacle)
        return core->error(FERRY_ERR_CONFIG, "%s", obstacle);
    /* Between two ranks the switch saves no traffic. */
    const bool tries = !obstacle && (insists || all->size > 2);

    const size_t sets_of_slots = (size_t)self->model.max_blocks * 2 * (size_t)all->size;
    self->eager_offset = HEADS_BYTES + sets_of_slots * SENDER_BYTES;
    self->backlog_offset = self->eager_offset + sets_of_slots * EAGER_SLOTS_BYTES;
    self->scratch_offset = self->backlog_offset + BACKLOG_MAX * sizeof(kernel_transfer);
    const size_t scratch = (size_t)view->instance->settings[SETTING_SCRATCH].number;
    TRY(symmetric_create(&self->control, all, self->scratch_offset + scratch,
                         tries ? multicast_granularity(all) : 0));
    if (tries) {
        const ferry_status added = multicast_open(&self->group, all, &self->control);
        if (added != FERRY_OK && insists)
            return added;
        if (added != FERRY_OK && view->rank == 0)
            core->log(view->instance, FERRY_LOG_WARNING, "the GPUs have multicast, but %s",
                      ferry_last_error());
        self->model.multicast = added == FERRY_OK;
    }
    return core->vote(all->view, clear_control(self));
}

/* The outcome is the same on all ranks. */
static ferry_status prepare(device *self, int gpu_sharers)
{
    ferry_view *const view = self->view;
    if (view->instance->settings[SETTING_DIRECT].number == CHOICE_OFF)
        return core->error(FERRY_DECLINED, "cudasym.direct is off");
    if (view->last_resort)
        return core->error(FERRY_DECLINED, "cudasym is the last resort, and only stages");
    if (view->host_count > 1)
        return core->error(FERRY_DECLINED, "the ranks are on %d hosts", view->host_count);
    if (view->size > RANKS_MAX)
        return core->error(FERRY_DECLINED, "there are more than %d ranks", RANKS_MAX);
    TRY(topology_gather(&self->all, view, self->context, gpu_sharers));
    TRY(make_model(self));
    if (device_only_copies(view))
        return FERRY_OK;
    TRY(core->vote(view, load_kernels(self)));
    TRY(core->vote(view, make_alarm(self)));
    TRY(monitor_start(&self->monitor, &self->all, &self->alarm->gone, &self->alarm->dead));
    TRY(make_control(self));
    TRY(link_check(self));
    return mailboxes_open(self);
}

ferry_status direct_open(device *self, int gpu_sharers)
{
    ferry_view *const view = self->view;
    const ferry_status status = prepare(self, gpu_sharers);
    view->direct = status == FERRY_OK;
    if (view->direct)
        return FERRY_OK;

    char reason[400];
    (void)snprintf(reason, sizeof reason, "%s", ferry_last_error());
    direct_close(self);
    TRY(core->allgather(view, NULL, NULL, 0)); /* fails if it was the world that failed */
    if (insists_on_multicast(view))
        return core->error(FERRY_ERR_CONFIG, "cudasym's settings ask for multicast, but %s",
                           reason);
    if (view->instance->settings[SETTING_DIRECT].number == CHOICE_ON)
        return core->error(FERRY_ERR_CONFIG, "cudasym.direct is on, but %s", reason);
    if (view->rank == 0 && status != FERRY_DECLINED)
        core->log(view->instance, FERRY_LOG_WARNING, "its kernels cannot be used: %s", reason);
    if (!view->last_resort && view->instance->settings[SETTING_DIRECT].number != CHOICE_OFF)
        return core->error(FERRY_DECLINED, "%s", reason);
    if (view->rank == 0)
        core->log(view->instance, FERRY_LOG_INFO, "device memory goes through the host: %s",
                  reason);
    return FERRY_OK;
}

void direct_close(device *self)
{
    monitor_stop(&self->monitor);
    mailboxes_close(self);
    multicast_close(&self->group);
    symmetric_free(&self->control);
    if (self->module)
        (void)driver.cuModuleUnload(self->module);
    if (self->alarm)
        (void)driver.cuMemFreeHost(self->alarm);
    self->module = NULL;
    self->alarm = NULL;
}
