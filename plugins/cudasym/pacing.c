/* Keeps ranks that share a context from deadlocking in a hardware queue.
 *
 * CUDA spreads a context's streams over a few queues, each of which starts its work in order. Where
 * two ranks' streams have the same one, work that waits for one rank's kernel holds up the other
 * rank's kernel, for which the first is spinning. The streams are the program's, and so is some of
 * that work. So such ranks are paced: a call ends only once its kernel has, and its communicator
 * queues only events behind a kernel that waits. An event is taken not to hold up its queue. */
#include "memory_operations.h"
#include "settings.h"
#include "staging.h"

#include <sched.h>
#include <stddef.h>

/* A stream that is only slow is taken for one that shares its queue, which costs time alone. */
enum { PROBE_NANOSECONDS = 1000000000 };

typedef struct {
    _Atomic uint64_t gate;
    _Atomic uint32_t mark;
} probe;

static ferry_status block_stream(const device *self, probe *words)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* no other mark gets between these */
    CUdeviceptr at = 0;
    TRY(CUDA(cuMemHostGetDevicePointer, &at, words, 0));
    memory_operations batch = {0};
    operations_write(&batch, at + offsetof(probe, mark), 1);
    operations_wait(&batch, at + offsetof(probe, gate), 1);
    pthread_mutex_lock(&lock);
    const ferry_status status = operations_enqueue(&batch, self->view->stream);
    pthread_mutex_unlock(&lock);
    return status;
}

/* Every stream leaves a mark, and then blocks. Of two in one queue, the later leaves none. */
static ferry_status gather_marks(const device *self, probe *words, uint32_t marks[RANKS_MAX])
{
    TRY(core->vote(self->view, CUDA(cuStreamSynchronize, self->view->stream)));
    TRY(core->vote(self->view, block_stream(self, words)));
    for (const int64_t end = core->now() + PROBE_NANOSECONDS; !words->mark && core->now() < end;)
        sched_yield();
    const uint32_t mark = words->mark;
    return core->allgather(self->view, &mark, marks, sizeof mark);
}

static ferry_status find_shared_queue(const device *self, bool *shared)
{
    probe *const words = (probe *)self->copier.pinned;
    uint32_t marks[RANKS_MAX];
    words->gate = 0;
    words->mark = 0;
    const ferry_status status = gather_marks(self, words, marks);
    words->gate = 1;
    const CUresult drained = driver.cuStreamSynchronize(self->view->stream);
    TRY(status);
    for (int rank = self->view->size; rank-- > 0;) {
        if (marks[rank])
            continue;
        *shared |= topology_same_context(&self->all, self->view->rank, rank);
        if (self->view->rank == 0)
            core->log(self->view->instance, FERRY_LOG_WARNING,
                      "rank %d's stream shares a hardware queue with another rank's, so each call "
                      "will wait for its kernel, and graphs may deadlock: give that rank another "
                      "stream, and set CUDA_DEVICE_MAX_CONNECTIONS=32",
                      rank);
    }
    return core->vote(self->view, driver_check(drained, "cuStreamSynchronize"));
}

static int64_t choice(const device *self)
{
    return self->view->instance->settings[SETTING_PACING].number;
}

static bool is_at_risk(const device *self)
{
    return self->view->direct && choice(self) == CHOICE_AUTO &&
           topology_shares_a_context(&self->all);
}

static bool has_a_common_stream(const topology *all)
{
    for (int rank = 0; rank < all->size; rank++)
        for (int other = 0; other < rank; other++)
            if (topology_same_context(all, rank, other) &&
                all->members[rank].stream == all->members[other].stream &&
                all->members[rank].stream != (uintptr_t)CU_STREAM_PER_THREAD)
                return true;
    return false;
}

/* The kernels of two communicators can hold each other up too, so a context is paced as a whole. */
ferry_status pacing_open(device *self)
{
    if (!is_at_risk(self) || has_a_common_stream(&self->all))
        return FERRY_OK;
    bool shared = false;
    TRY(find_shared_queue(self, &shared));
    self->is_probed = true;
    context_spread_pacing(self->context, shared);
    return FERRY_OK;
}

/* A probe takes all ranks, so nothing is known of a stream that was set later. */
static bool must_wait(const device *self, CUstream stream)
{
    if (choice(self) != CHOICE_AUTO)
        return choice(self) == CHOICE_ON;
    return self->paced ||
           (is_at_risk(self) && !(self->is_probed && topology_began_with(&self->all, stream)));
}

ferry_status pacing_end(device *self, const call_turn *turn, ferry_task *task)
{
    if (turn->capturing || !must_wait(self, turn->stream))
        return FERRY_OK;
    if (task)
        return staging_submit(self, &(staged){.task = task, .ends_a_kernel = true}, "call");
    TRY(device_await_calls(self));
    return device_check_alarm(self);
}
