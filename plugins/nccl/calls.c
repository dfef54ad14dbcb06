/* Turns collectives and groups into NCCL's calls. */
#include "device.h"

#include "../cudasym/shares.h"

#include <stdio.h>
#include <string.h>

/* ---- What NCCL can do ----------------------------------------------------------------------- */

static bool find_type(ferry_type type, nccl_type *found)
{
    static const ferry_type types[] = {
        [NCCL_INT8] = FERRY_INT8,       [NCCL_UINT8] = FERRY_UINT8,
        [NCCL_INT32] = FERRY_INT32,     [NCCL_UINT32] = FERRY_UINT32,
        [NCCL_INT64] = FERRY_INT64,     [NCCL_UINT64] = FERRY_UINT64,
        [NCCL_FLOAT16] = FERRY_FLOAT16, [NCCL_FLOAT32] = FERRY_FLOAT32,
        [NCCL_FLOAT64] = FERRY_FLOAT64, [NCCL_BFLOAT16] = FERRY_BFLOAT16};
    for (*found = NCCL_INT8; *found <= NCCL_BFLOAT16; ++*found)
        if (types[*found] == type)
            return true;
    return false;
}

/* NCCL's minimum and maximum drop a NaN, which must win. Its average of integers is undocumented.
 */
static bool find_op(ferry_op op, nccl_type type, nccl_op *found)
{
    const bool is_float = type >= NCCL_FLOAT16;
    *found = op == FERRY_PROD  ? NCCL_PROD
             : op == FERRY_AVG ? NCCL_AVG
             : op == FERRY_MIN ? NCCL_MIN
             : op == FERRY_MAX ? NCCL_MAX
                               : NCCL_SUM;
    return op == FERRY_SUM || op == FERRY_PROD ||
           (is_float ? op == FERRY_AVG : op == FERRY_MIN || op == FERRY_MAX);
}

/* A collective or a group on its way to NCCL. */
typedef struct {
    device *self;
    call_turn turn;
    const ferry_call *call; /* NULL for a group */
    nccl_type type;
    nccl_op op;
    ferry_group_entry *entries; /* where it goes as messages */
    size_t count;
} launch;

/* Outside a capture a barrier holds the host, as the staged one does. */
static bool serves(launch *job)
{
    const ferry_call *const call = job->call;
    if (call->collective == FERRY_BARRIER)
        return job->turn.capturing;
    if (call->collective == FERRY_SCAN || call->collective == FERRY_EXSCAN)
        return false;
    return !call->op ||
           (!call->task.view->instance->reproducible && find_type(call->type, &job->type) &&
            find_op(call->op, job->type, &job->op));
}

/* ---- The collectives that go as messages ---------------------------------------------------- */

static bool goes_as_messages(ferry_collective collective)
{
    return collective >= FERRY_ALLGATHERV;
}

/* It leaves out this rank's own share if that is in place. */
static void list_shares(launch *job)
{
    ferry_group_entry *const all = job->entries = job->self->shares;
    job->count = shares_as_messages(job->call, all);
    for (size_t i = 0; i + 1 < job->count; i++)
        if (all[i].rank == job->self->view->rank && all[i + 1].rank == all[i].rank &&
            all[i + 1].buffer == all[i].buffer) {
            job->count -= 2;
            memmove(&all[i], &all[i + 2], (job->count - i) * sizeof *all);
        }
}

/* NCCL has no alltoall in place, so the sends go from a copy. */
static ferry_status copy_sends_aside(launch *job, CUdeviceptr *copy)
{
    size_t bytes = 0;
    for (size_t i = 0; i < job->count; i++)
        bytes += job->entries[i].sends ? job->entries[i].bytes : 0;
    if (bytes == 0)
        return FERRY_OK;
    TRY(CUDA(cuMemAllocAsync, copy, bytes, job->turn.stream));
    CUdeviceptr next = *copy;
    for (ferry_group_entry *entry = job->entries; entry < job->entries + job->count; entry++) {
        if (!entry->sends || entry->bytes == 0)
            continue;
        TRY(CUDA(cuMemcpyAsync, next, (uintptr_t)entry->buffer, entry->bytes, job->turn.stream));
        entry->buffer = (void *)(uintptr_t)next; /* NOLINT(performance-no-int-to-ptr) */
        next += entry->bytes;
    }
    return FERRY_OK;
}

/* ---- NCCL's calls --------------------------------------------------------------------------- */

#define ENQUEUE(call, ...) NCCL(call, __VA_ARGS__, job->self->comm, job->turn.stream)

static ferry_status add_messages(const launch *job)
{
    for (const ferry_group_entry *entry = job->entries; entry < job->entries + job->count; entry++)
        if (entry->bytes > 0)
            TRY(entry->sends
                    ? ENQUEUE(ncclSend, entry->buffer, entry->bytes, NCCL_UINT8, entry->rank)
                    : ENQUEUE(ncclRecv, entry->buffer, entry->bytes, NCCL_UINT8, entry->rank));
    return FERRY_OK;
}

static ferry_status add_reduce_to_each(const launch *job)
{
    const ferry_call *const call = job->call;
    for (int root = 0; root < call->task.view->size; root++)
        if (call->in_counts[root] > 0)
            TRY(ENQUEUE(ncclReduce,
                        (const char *)call->in + call->in_offsets[root] * call->element_bytes,
                        root == call->task.view->rank ? call->out : NULL, call->in_counts[root],
                        job->type, job->op, root));
    return FERRY_OK;
}

static ferry_status add_calls(const launch *job)
{
    const ferry_call *const call = job->call;
    if (job->entries)
        return add_messages(job);
    const size_t bytes = call->count * call->element_bytes;
    void *const token = (void *)(uintptr_t)job->self->token; /* NOLINT(performance-no-int-to-ptr) */
    switch (call->collective) {
    case FERRY_BARRIER:
        return ENQUEUE(ncclAllReduce, token, token, 1, NCCL_UINT8, NCCL_MAX);
    case FERRY_BCAST:
        return ENQUEUE(ncclBroadcast, call->in, call->out, bytes, NCCL_UINT8, call->root);
    case FERRY_ALLGATHER:
        return ENQUEUE(ncclAllGather, call->in, call->out, bytes, NCCL_UINT8);
    case FERRY_ALLREDUCE:
        return ENQUEUE(ncclAllReduce, call->in, call->out, call->count, job->type, job->op);
    case FERRY_REDUCE:
        return ENQUEUE(ncclReduce, call->in, call->out, call->count, job->type, job->op,
                       call->root);
    case FERRY_REDUCE_SCATTER:
        return ENQUEUE(ncclReduceScatter, call->in, call->out, call->count, job->type, job->op);
    default:
        return add_reduce_to_each(job);
    }
}

/* After a failure NCCL may still use the copy, which therefore stays. */
static ferry_status enqueue(launch *job)
{
    CUdeviceptr copy = 0;
    if (job->call && job->call->collective >= FERRY_ALLTOALL && job->call->in == job->call->out)
        TRY(copy_sends_aside(job, &copy));
    TRY(library_check(nccl.ncclGroupStart(), "ncclGroupStart"));
    const ferry_status added = add_calls(job);
    const nccl_result ended = nccl.ncclGroupEnd();
    TRY(added);
    TRY(library_check(ended, "ncclGroupEnd"));
    TRY(watch_await_launch(job->self, job->call));
    return copy ? CUDA(cuMemFreeAsync, copy, job->turn.stream) : FERRY_OK;
}

/* ---- The slots ------------------------------------------------------------------------------ */

typedef struct {
    bool reads, writes;
} usage;

static ferry_status check_buffer(const launch *job, const void *buffer, bool is_input, usage *used)
{
    uint64_t seen = 0;
    *(is_input ? &used->reads : &used->writes) = true;
    return driver_locate(buffer, is_input ? "input" : "output", job->turn.capturing, &seen);
}

static ferry_status check_buffers(const launch *job, usage *used)
{
    for (size_t i = 0; i < job->count; i++)
        if (job->entries[i].bytes > 0)
            TRY(check_buffer(job, job->entries[i].buffer, job->entries[i].sends, used));
    if (job->entries)
        return FERRY_OK;
    const ferry_call *const call = job->call;
    const ferry_view *const view = call->task.view;
    const bool is_roots_bcast = call->collective == FERRY_BCAST && view->rank == call->root;
    size_t given = call->count;
    for (int rank = 0; call->in_counts && rank < view->size; rank++)
        given += call->in_counts[rank];
    used->reads = call->collective == FERRY_BARRIER;
    if (given > 0)
        TRY(check_buffer(job, call->in, true, used));
    if (call->count > 0 && call->out && !is_roots_bcast)
        TRY(check_buffer(job, call->out, false, used));
    return FERRY_OK;
}

static ferry_status start(launch *job)
{
    device *const self = job->self;
    const call_turn *const turn = &job->turn;
    usage used = {0};
    watched_call *watched = NULL;
    TRY(check_buffers(job, &used));
    TRY(watch_add(self, job->call, job->entries, job->count, turn->capturing, &watched));
    if (!self->comm) /* the world has failed meanwhile */
        return ferry_comm_status(self->view->host, NULL);
    if (!used.reads && !used.writes) {
        watched->state = CALL_ON_HOST;
        return FERRY_OK;
    }
    if (!turn->capturing)
        TRY(CUDA(cuEventRecord, watched->started, turn->stream));
    TRY(enqueue(job));
    if (!turn->capturing)
        TRY(CUDA(cuEventRecord, watched->ended, turn->stream));
    watched->state = turn->capturing ? CALL_CAPTURED : CALL_ENQUEUED;
    watched->delivers = used.writes;
    self->enqueued += !turn->capturing;
    return order_end(&self->order, turn);
}

/* Another rank may have made a call that NCCL serves, so this one is compared all the same. In a
 * capture the last resort refuses it, and it counts as never made. */
static ferry_status decline(const launch *job)
{
    watched_call *watched = NULL;
    if (!job->turn.capturing) {
        TRY(watch_add(job->self, job->call, NULL, 0, false, &watched));
        watched->state = CALL_ON_HOST;
    }
    return FERRY_DECLINED;
}

/* Another thread's call may still be on its way into the stream. */
static ferry_status take_turn(launch *job)
{
    TRY(watch_await_launch(job->self, job->call));
    return order_begin(&job->self->order, job->self->view->stream, NULL, &job->turn);
}

ferry_status calls_start(ferry_call *call)
{
    launch job = {.self = device_of(call->task.view), .call = call};
    WITHIN(job.self->context);
    TRY(take_turn(&job));
    if (!serves(&job))
        return decline(&job);
    if (goes_as_messages(call->collective))
        list_shares(&job);
    return start(&job);
}

ferry_status calls_enqueue_group(ferry_view *view, const ferry_group_entry *entries, size_t count)
{
    launch job = {.self = device_of(view), .entries = (ferry_group_entry *)entries, .count = count};
    WITHIN(job.self->context);
    TRY(take_turn(&job));
    return start(&job);
}

ferry_status calls_explain(const ferry_call *call, ferry_choice *choice)
{
    launch job = {.call = call};
    if (!serves(&job))
        return FERRY_DECLINED;
    (void)snprintf(choice->algorithm, sizeof choice->algorithm, "%s",
                   goes_as_messages(call->collective) ? "NCCL's messages" : "NCCL's collective");
    return FERRY_OK;
}
