/* Makes and ends NCCL's communicator.
 *
 * It is a non-blocking one, since NCCL may be aborted only while no thread is inside it, and a
 * blocking call stays there for as long as a peer fails to connect. */
#include "device.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#define ENDING_PATIENCE INT64_C(2000000000)
enum { HEAD_START_NANOSECONDS = 100000000 };

static void nap(void)
{
    (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

nccl_result communicator_state(nccl_comm *comm)
{
    nccl_result state = NCCL_SUCCESS;
    const nccl_result asked = nccl.ncclCommGetAsyncError(comm, &state);
    return asked == NCCL_SUCCESS ? state : asked;
}

/* Where one rank fails, the others stay in progress for ever. So they vote as they wait. */
static ferry_status await_all_ranks(device *self)
{
    const int64_t start = core->now();
    for (uint8_t anyone_waits = 1; anyone_waits; nap()) {
        const nccl_result state = communicator_state(self->comm);
        ferry_status mine = library_check(state, "ncclCommInitRankConfig");
        if (state == NCCL_IN_PROGRESS && device_is_overdue(self, start))
            mine = core->error(FERRY_ERR_TIMEOUT, "its ranks did not connect in time");
        TRY(core->vote(self->view, mine));
        anyone_waits = state == NCCL_IN_PROGRESS;
        TRY(ferry_allreduce(self->view->host, &anyone_waits, &anyone_waits, 1, FERRY_UINT8,
                            FERRY_LOR));
    }
    return FERRY_OK;
}

ferry_status communicator_open(device *self)
{
    ferry_view *const view = self->view;
    nccl_id id = {{0}};
    nccl_config config = NCCL_NON_BLOCKING;
    TRY(core->vote(view, CUDA(cuMemAlloc, &self->token, 1)));
    TRY(core->vote(view, view->rank == 0 ? NCCL(ncclGetUniqueId, &id) : FERRY_OK));
    TRY(ferry_bcast(view->host, &id, sizeof id, FERRY_BYTE, 0));
    TRY(core->vote(view,
                   NCCL(ncclCommInitRankConfig, &self->comm, view->size, id, view->rank, &config)));
    return await_all_ranks(self);
}

/* ---- The end --------------------------------------------------------------------------------
 *
 * Destroying and aborting both wait for every kernel on the GPU, for the host's other ranks, and
 * until the program has destroyed each graph that holds a call. So a thread does it, and several
 * communicators are aborted at once. */

typedef struct ending {
    nccl_comm *comm;
    CUcontext context;
    CUdeviceptr token;
    bool abort;
    int64_t start;
    atomic_int holders; /* the thread and the device; the last to let go frees it */
} ending;

static void let_go(ending *self)
{
    if (atomic_fetch_sub(&self->holders, 1) == 1)
        free(self);
}

/* A kernel may end while its last data is still leaving the host, and an abort would drop that. */
static bool flush(nccl_comm *comm)
{
    nccl_result state = nccl.ncclCommFinalize(comm);
    for (; state == NCCL_IN_PROGRESS; state = communicator_state(comm))
        nap();
    return state == NCCL_SUCCESS;
}

/* An aborted kernel stops waiting for data, and may pass garbage on. The pause lets the news of the
 * failure reach the peers ahead of that. */
static void end_now(const ending *self)
{
    if (self->abort)
        (void)nanosleep(&(struct timespec){.tv_nsec = HEAD_START_NANOSECONDS}, NULL);
    WITHIN(self->context);
    if (self->comm)
        (void)(!self->abort && flush(self->comm) ? nccl.ncclCommDestroy(self->comm)
                                                 : nccl.ncclCommAbort(self->comm));
    (void)driver.cuMemFree(self->token);
}

static void *end_in_thread(void *argument)
{
    end_now(argument);
    let_go(argument);
    return NULL;
}

void communicator_end(device *self, bool abort)
{
    if (!self->token)
        return;
    const ending wanted = {self->comm, self->context, self->token, abort, core->now(), 2};
    self->comm = NULL;
    self->token = 0;
    ending *const shared = malloc(sizeof *shared);
    pthread_t thread;
    if (shared)
        *shared = wanted;
    if (shared && core->start_thread(&thread, "NCCL's end", end_in_thread, shared) == FERRY_OK) {
        (void)pthread_detach(thread);
        self->ending = shared;
    } else {
        free(shared);
        end_now(&wanted);
    }
}

bool communicator_has_ended(device *self)
{
    ending *const shared = self->ending;
    if (!shared)
        return true;
    if (atomic_load(&shared->holders) > 1 && core->now() - shared->start < ENDING_PATIENCE)
        return false;
    self->ending = NULL;
    let_go(shared);
    return true;
}
