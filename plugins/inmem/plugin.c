/* Defines inmem, the transport for ranks on one host: its settings, life cycle and progress. */
#include "collectives/collectives.h"
#include "message.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const ferry_setting settings[] = {
    [SETTING_SINGLE_COPY] = {.name = "single_copy",
                             .type = FERRY_SETTING_CHOICE,
                             .choices = "auto|on|off",
                             .default_value = "auto",
                             .agreed = true,
                             .help =
                                 "Copy long data straight between the ranks' buffers. With auto "
                                 "it is staged where that measures faster or the kernel denies the "
                                 "copy; with on, a denial is an error."},
    [SETTING_EAGER_LIMIT] = {.name = "eager_limit",
                             .type = FERRY_SETTING_BYTES,
                             .default_value = "32K",
                             .help = "A message up to this long, 32K at most, is sent without "
                                     "waiting for its receive."},
    [SETTING_STAGED_LIMIT] = {.name = "staged_limit",
                              .type = FERRY_SETTING_BYTES,
                              .default_value = "32K",
                              .agreed = true,
                              .help = "A collective's share up to this long goes through shared "
                                      "memory, and not straight between the buffers. Processes "
                                      "stage up to 16 times as much where that saves a round."},
    [SETTING_THREAD_STAGED_LIMIT] = {.name = "thread_staged_limit",
                                     .type = FERRY_SETTING_BYTES,
                                     .default_value = "2K",
                                     .agreed = true,
                                     .help = "The same where all ranks are threads of one process, "
                                             "whose copies need no system call."},
    [SETTING_CACHED_LIMIT] = {.name = "cached_limit",
                              .type = FERRY_SETTING_BYTES,
                              .default_value = "4M",
                              .help = "Where a message or a share is longer than this, its "
                                      "receiver writes it past the processor's cache."},
    [SETTING_EARLY_LIMIT] = {.name = "early_limit",
                             .type = FERRY_SETTING_BYTES,
                             .default_value = "64M",
                             .help = "Once a rank holds this much of messages that came before "
                                     "their receives, further sends to it wait for theirs."},
};

static ferry_status inmem_available(const ferry_instance *instance)
{
    const ferry_value *const eager_limit = &instance->settings[SETTING_EAGER_LIMIT];
    if ((size_t)eager_limit->number <= INBOX_PAYLOAD_MAX)
        return FERRY_OK;
    return instance->core->error(
        FERRY_ERR_CONFIG, "inmem.eager_limit is %s, but may be 32K at most", eager_limit->text);
}

static ferry_status inmem_accepts(const ferry_view *view)
{
    if (view->host_count == 1)
        return FERRY_OK;
    return view->instance->core->error(
        FERRY_DECLINED, "it serves one host, and the ranks are on %d", view->host_count);
}

static ferry_status inmem_close(ferry_instance *instance, bool failed)
{
    (void)failed; /* what it has sent lies in the receivers' memory */
    inmem *const self = instance->state;
    for (ferry_early *early = self->core->leftover(instance); early;
         early = self->core->leftover(instance))
        free(early);
    if (self->doorbell >= 0)
        (void)close(self->doorbell);
    if (self->lock_holder != MAP_FAILED)
        (void)munmap(self->lock_holder, 1);
    heap_close(self);
    segment_release(self->pool.segment);
    segment_release(self->segment);
    free(self->spare);
    free(self->scratch);
    free(self->peers);
    free(self);
    return FERRY_OK;
}

static ferry_status join(inmem *self, ferry_view *view)
{
    self->peers = calloc((size_t)view->size, sizeof *self->peers);
    if (!self->peers)
        return system_error(self->instance, "list the ranks");
    int descriptor = -1;
    const size_t each = sizeof(mailbox) + sizeof(inbox) + sizeof(byte_ring);
    TRY(segment_share(view, sizeof(control_block) + (size_t)view->size * each, &self->segment,
                      &descriptor));
    segment_keep(self->segment, descriptor);
    self->shared = (control_block *)self->segment->base;
    self->own = mailbox_of(self, view->rank);
    self->own->self = self->own;
    self->own->epoch = 1;
    self->own->memory_limit = smaller(segment_limit(RLIMIT_FSIZE), segment_limit(RLIMIT_AS));
    inbox *const inboxes = (inbox *)mailbox_of(self, view->size);
    for (int peer = 0; peer < view->size; peer++) {
        self->peers[peer].inbox = &inboxes[peer];
        self->peers[peer].ring = (byte_ring *)(inboxes + view->size) + peer;
    }
    self->inbox = self->peers[view->rank].inbox;
    self->ring = self->peers[view->rank].ring;
    self->doorbell = doorbell_open(&self->own->doorbell);
    if (self->doorbell < 0)
        return system_error(self->instance, "open a local socket");
    TRY(liveness_open(self, view));
    TRY(single_copy_open(self, view));
    TRY(pool_open(self, view));
    const bool by_pointer = self->single_copy && self->one_process;
    self->staged_limit =
        (size_t)self->instance
            ->settings[by_pointer ? SETTING_THREAD_STAGED_LIMIT : SETTING_STAGED_LIMIT]
            .number;
    return FERRY_OK;
}

static ferry_status inmem_open(ferry_view *view)
{
    ferry_instance *const instance = view->instance;
    inmem *const self = malloc(sizeof *self);
    if (!self)
        return system_error(instance, "describe itself");
    *self = (inmem){.instance = instance,
                    .core = instance->core,
                    .eager_limit = (size_t)instance->settings[SETTING_EAGER_LIMIT].number,
                    .cached_limit = (size_t)instance->settings[SETTING_CACHED_LIMIT].number,
                    .early_limit = (size_t)instance->settings[SETTING_EARLY_LIMIT].number,
                    .lock_holder = MAP_FAILED,
                    .doorbell = -1};
    instance->state = self;
    const ferry_status status = join(self, view);
    if (status != FERRY_OK)
        (void)inmem_close(instance, true);
    return status;
}

static void inmem_abort(ferry_instance *instance)
{
    inmem *const self = instance->state;
    self->halted = true;
    claims_revoke(self);
}

static bool inmem_probe(ferry_transfer *probe)
{
    return inmem_of(&probe->task)->core->peek(probe);
}

/* The next payload is probably as long as the last. A short one is fetched while the rank polls,
 * but not in a burst, whose sender is busy writing those lines. */
static INLINED void prefetch_next_payload(const inmem *self)
{
    enum { BURST_FROM = 4, POLLED_BYTES_MAX = 4 * LINE };
    if (fits_cell(self->last_bytes) ||
        (self->read_since_send <= BURST_FROM && self->last_bytes <= POLLED_BYTES_MAX))
        inbox_prefetch_payload(self->inbox, self->ring, self->last_bytes);
}

static bool inmem_progress(ferry_instance *instance)
{
    inmem *const self = instance->state;
    bool worked = self->busy && collective_progress(self);
    if (!fits_line(self->last_bytes))
        prefetch_next_payload(self);
    if (inbox_first(self->inbox) && !self->halted) {
        eager_progress(self);
        worked = true;
    }
    if (UNLIKELY(self->copying || self->revocable))
        worked |= rendezvous_progress(self);
    if (UNLIKELY(self->backed_up) && !self->halted)
        worked |= outbox_progress(self);

    const uint32_t events = atomic_load_explicit(&self->shared->events, memory_order_relaxed);
    if (UNLIKELY(events != self->events_seen))
        liveness_read_events(self);
    if (worked)
        return true;
    liveness_check(self);
    /* A pause would only delay a message of one line, or a round in which all publish at once. */
    if (self->busy ? self->busy->waits != FOR_ALL : !fits_line(self->last_bytes))
        relax();
    return false;
}

static bool inmem_wait(ferry_instance *instance, ferry_wakeup *wakeup)
{
    inmem *const self = instance->state;
    doorbell_silence(self->doorbell);
    bool first = !atomic_exchange(&self->own->asleep, true);
    first |= outbox_arm(self);
    first |= collective_arm(self);
    wakeup->descriptor = self->doorbell;
    wakeup->nanoseconds = first ? STORES_ARRIVE : LIVENESS_PERIOD; /* see wake_peer() */
    return !inmem_progress(instance) && !self->revocable;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "inmem",
    .kind = FERRY_PLUGIN_TRANSPORT,
    .traits = FERRY_ROUTES_BY_PEER | FERRY_HOLDS_SENDERS_BACK | FERRY_RUNS_AHEAD |
              FERRY_WANTS_LEVELS | FERRY_UNEQUAL_WINDOWS,
    .settings = settings,
    .setting_count = sizeof settings / sizeof *settings,

    .available = inmem_available,
    .accepts = inmem_accepts,
    .open = inmem_open,
    .close = inmem_close,
    .attach = inmem_attach,
    .detach = inmem_detach,
    .announce = inmem_announce,
    .abort = inmem_abort,

    .isend = inmem_isend,
    .irecv = inmem_irecv,
    .probe = inmem_probe,
    .cancel = inmem_cancel,
    .progress = inmem_progress,
    .wait = inmem_wait,

    .barrier = inmem_collective,
    .bcast = inmem_collective,
    .iallreduce = inmem_collective,
    .reduce = inmem_collective,
    .reduce_scatter = inmem_collective,
    .reduce_scatterv = inmem_collective,
    .scan = inmem_collective,
    .exscan = inmem_collective,
    .allgather = inmem_collective,
    .allgatherv = inmem_collective,
    .gather = inmem_collective,
    .gatherv = inmem_collective,
    .scatter = inmem_collective,
    .scatterv = inmem_collective,
    .alltoall = inmem_collective,
    .alltoallv = inmem_collective,
    .awaits = inmem_awaits,
    .explain = inmem_explain,
    .bypassed = inmem_bypassed,

    .window_create = inmem_window_create,
    .window_free = inmem_window_free,
    .window_part = inmem_window_part,
    .put = inmem_put,
    .get = inmem_get,
    .flush = inmem_flush,

    .memory_allocate = inmem_allocate,
    .memory_free = inmem_free,
};
