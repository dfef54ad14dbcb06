/* Makes the gates, and watches the waits at them. */
#include "gates.h"
#include "kernels/mailboxes.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { LOOK_NANOSECONDS = 20000000, SECOND = 1000000000 };

/* A stream waits for either word. */
typedef struct {
    _Alignas(8) _Atomic uint32_t open; /* set by the peer's stream, cleared by this rank's */
    _Atomic uint32_t broken;           /* set by this rank's watchdog */
} gate;

/* The stream says what it waits for: a bit for each peer, the kind of gate, and the call.
 * Each wait is fresh until the watchdog has seen it. */
enum { AWAITED_PEERS = 0xff, KIND_AT = 8, FRESH = 1 << 9, CALL_AT = 24 };

typedef struct {
    gate gates[GATE_KINDS][RANKS_MAX];
    _Alignas(64) _Atomic uint32_t awaited;
} rank_gates;

enum { SHARED_BYTES = RANKS_MAX * sizeof(rank_gates) };

struct gates {
    int rank;
    rank_gates *ranks;
    CUdeviceptr on_device;
    host_alarm *alarm;
    _Atomic int64_t patience; /* of the latest call */
    bool registered, watching;
    sem_t quit;
    pthread_t watchdog;
};

/* ---- The stream's side ---------------------------------------------------------------------- */

static CUdeviceptr on_device(const gates *self, const void *word)
{
    return self->on_device + ((uintptr_t)word - (uintptr_t)self->ranks);
}

void gates_open(const gates *self, memory_operations *batch, gate_kind kind, uint32_t peers)
{
    for (int peer = 0; peer < RANKS_MAX; peer++)
        if (peers >> peer & 1)
            operations_write(batch, on_device(self, &self->ranks[peer].gates[kind][self->rank]), 1);
}

void gates_pass(gates *self, memory_operations *batch, gate_kind kind, uint32_t peers,
                const kernel_arguments *launch)
{
    const rank_gates *const own = &self->ranks[self->rank];
    const uint32_t call = (uint32_t)launch->signature & SIGNATURE_CALL_MASK;
    if (peers == 0)
        return;
    self->patience = (int64_t)launch->patience;
    operations_write(batch, on_device(self, &own->awaited),
                     peers | (uint32_t)kind << KIND_AT | FRESH | call << CALL_AT);
    for (int peer = 0; peer < RANKS_MAX; peer++)
        if (peers >> peer & 1)
            operations_wait(batch, on_device(self, &own->gates[kind][peer]), UINT64_MAX);
    operations_write(batch, on_device(self, &own->awaited), 0);
    for (int peer = 0; peer < RANKS_MAX; peer++)
        if (peers >> peer & 1)
            operations_write(batch, on_device(self, &own->gates[kind][peer]), 0);
}

/* ---- The watchdog --------------------------------------------------------------------------- */

/* Raises the alarm if the present wait has lasted too long. Returns its deadline. */
static int64_t look(const gates *self, int64_t deadline)
{
    rank_gates *const own = &self->ranks[self->rank];
    const uint32_t awaited = atomic_fetch_and(&own->awaited, ~(uint32_t)FRESH);
    uint32_t missing = awaited & AWAITED_PEERS;
    for (int peer = 0; peer < RANKS_MAX; peer++)
        missing &= ~(own->gates[awaited >> KIND_AT & 1][peer].open << peer);
    const int64_t now = core->now();
    if (awaited & FRESH || missing == 0)
        return now + self->patience;

    /* What a rank has enqueued before it went gets a last moment. */
    const uint32_t gone = missing & self->alarm->gone;
    if (now <= deadline)
        return gone && now + SECOND < deadline ? now + SECOND : deadline;
    host_alarm_raise(self->alarm, gone ? FAULT_GONE : FAULT_TIMEOUT, gone ? gone : missing,
                     MAILBOX_KERNEL, awaited >> CALL_AT);
    return deadline;
}

static bool must_quit_after_a_nap(gates *self)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + LOOK_NANOSECONDS) / SECOND;
    until.tv_nsec = (until.tv_nsec + LOOK_NANOSECONDS) % SECOND;
    return sem_clockwait(&self->quit, CLOCK_MONOTONIC, &until) == 0;
}

/* The alarm is raised before a gate breaks, so the kernel behind that gate sees it. */
static void *watch(void *argument)
{
    gates *const self = argument;
    for (int64_t deadline = INT64_MAX; !self->alarm->stop && !self->alarm->fault;) {
        if (must_quit_after_a_nap(self))
            return NULL;
        deadline = look(self, deadline);
    }
    for (int kind = 0; kind < GATE_KINDS; kind++)
        for (int peer = 0; peer < RANKS_MAX; peer++)
            self->ranks[self->rank].gates[kind][peer].broken = 1;
    return NULL;
}

/* ---- The beginning and the end -------------------------------------------------------------- */

static ferry_status no_memory(void)
{
    return core->error(FERRY_ERR_RESOURCE, "cannot make shared memory: %s", strerror(errno));
}

static ferry_status map_and_watch(gates *self, int file)
{
    void *const shared = mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED)
        return no_memory();
    self->ranks = shared;
    for (int peer = 0; peer < RANKS_MAX; peer++)
        self->ranks[self->rank].gates[GATE_EMPTY][peer].open = 1;
    TRY(CUDA(cuMemHostRegister, shared, SHARED_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
    self->registered = true;
    TRY(CUDA(cuMemHostGetDevicePointer, &self->on_device, shared, 0));
    TRY(core->start_thread(&self->watchdog, "the streams' watchdog", watch, self));
    self->watching = true;
    return FERRY_OK;
}

ferry_status gates_create(gates **made, const device *owner)
{
    ferry_view *const view = owner->view;
    gates *const self = *made = malloc(sizeof *self);
    if (!self)
        return core->vote(view, no_memory());
    *self = (gates){.rank = view->rank, .alarm = owner->alarm};
    (void)sem_init(&self->quit, 0, 0);

    int file = view->rank == 0 ? memfd_create("ferry-gates", MFD_CLOEXEC) : -1;
    const bool has_file = view->rank != 0 || (file >= 0 && ftruncate(file, SHARED_BYTES) == 0);
    ferry_status status = core->vote(view, has_file ? FERRY_OK : no_memory());
    if (status == FERRY_OK)
        status = core->share_descriptor(view, 0, &file);
    if (status == FERRY_OK)
        status = core->vote(view, map_and_watch(self, file));
    if (file >= 0)
        close(file);
    return status;
}

void gates_destroy(gates *self)
{
    if (!self)
        return;
    if (self->registered) /* it may wait for a stream, which may need the watchdog */
        (void)driver.cuMemHostUnregister(self->ranks);
    if (self->watching) {
        (void)sem_post(&self->quit);
        pthread_join(self->watchdog, NULL);
    }
    if (self->ranks)
        munmap(self->ranks, SHARED_BYTES);
    (void)sem_destroy(&self->quit);
    free(self);
}
