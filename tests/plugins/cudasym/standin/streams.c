/* Streams and events. Streams advance in no fixed order, and now and then one falls far behind. */
#include "probes.h"
#include "standin.h"

#include <stdlib.h>
#include <string.h>

/* The living ones, and those that were destroyed with work left. */
static CUstream streams;

CUstream streams_all(void)
{
    return streams;
}

CUstream stream_create(CUcontext context, bool blocking)
{
    CUstream stream = object_create(STREAM, sizeof *stream);
    *stream = (struct CUstream_st){.context = context, .blocking = blocking, .next = streams};
    stream->queue = queue_assign(context);
    streams = stream;
    return stream;
}

CUstream stream_named(CUstream handle)
{
    if (handle == CU_STREAM_PER_THREAD)
        violation("the per-thread stream is not simulated");
    return handle && handle != CU_STREAM_LEGACY ? object_check(handle, STREAM)
                                                : current_context()->legacy;
}

operation *operation_copy(const operation *work)
{
    const size_t bytes = offsetof(operation, arguments) + work->argument_bytes;
    return memcpy(must_allocate(bytes), work, bytes);
}

static void push(CUstream stream, const operation *work)
{
    operation *const queued = operation_copy(work);
    queued->next = NULL;
    if (stream->queue)
        queued->ticket = stream->queue->entered++;
    *(stream->first ? &stream->last->next : &stream->first) = queued;
    stream->last = queued;
    stream->enqueued++;
    stream->context->queued++;
}

void stream_append(CUstream stream, const operation *work)
{
    CUstream legacy = stream->context->legacy;
    const bool one_queue = variable_is("STANDIN_QUEUES", "1");
    for (CUstream other = streams; other; other = other->next)
        if (other->first && other != stream && other->context == stream->context &&
            (one_queue || (stream == legacy && other->blocking) ||
             (other == legacy && stream->blocking)))
            push(stream, &(operation){.kind = WAIT, .other = other, .count = other->enqueued});
    push(stream, work);
    engine_wake();
}

CUresult stream_submit(CUstream handle, const operation *work)
{
    CUstream stream = stream_named(handle);
    REQUIRE(stream->context == current_context(), INVALID_HANDLE);
    if (stream->graph)
        return capture_add(stream, work);
    const CUresult usable = capture_check_legacy(stream, true);
    if (usable == CUDA_SUCCESS)
        stream_append(stream, work);
    return usable;
}

void stream_drain(CUstream stream)
{
    for (const uint64_t count = stream->enqueued; stream->finished < count;)
        engine_await();
}

/* ---- The engine's side ---------------------------------------------------------------------- */

static CUdevice launched_on; /* of the step that is running */

int standin_launch(void *stream, bool (*step)(void *argument, bool *finished), void *argument)
{
    ENTER(NEEDS_CONTEXT);
    return stream_submit(stream,
                         &(operation){.kind = WAIT, .step = step, .host_argument = argument});
}

char *standin_reach(const void *address, size_t bytes)
{
    return memory_reach(launched_on, (uintptr_t)address, bytes);
}

static char *copy_end(CUcontext context, CUdeviceptr at, size_t bytes)
{
    return is_device_address(at) ? memory_reach(context->gpu, at, bytes) : (char *)(uintptr_t)at;
}

/* How many of these bytes lie in one mapping. */
static size_t extent(CUdeviceptr at, size_t bytes)
{
    const range *const found = is_device_address(at) ? range_overlapping(at, 1, false) : NULL;
    const size_t left = found ? found->start + found->bytes - at : bytes;
    return left < bytes ? left : bytes;
}

static void copy(CUcontext context, const operation *work)
{
    for (size_t at = 0, bytes = 0; at < work->bytes; at += bytes) {
        bytes = extent(work->to + at, extent(work->from + at, work->bytes - at));
        memcpy(copy_end(context, work->to + at, bytes), copy_end(context, work->from + at, bytes),
               bytes);
    }
}

static void fill(char *to, uint32_t pattern, size_t bytes)
{
    if (pattern == (pattern & 0xff) * 0x01010101U)
        memset(to, (int)(pattern & 0xff), bytes);
    else
        for (size_t at = 0; at < bytes; at += sizeof pattern)
            memcpy(to + at, &pattern, sizeof pattern);
}

static bool advance_first(CUstream stream, bool *finished)
{
    operation *const work = stream->first;
    CUcontext context = stream->context;
    if (work->step) {
        launched_on = context->gpu;
        return work->step(work->host_argument, finished);
    }
    if (work->kind == LAUNCH)
        return grid_advance(work, context, finished);
    if (work->kind == COPY)
        copy(context, work);
    for (size_t at = 0, bytes = 0; work->kind == FILL && at < work->bytes; at += bytes) {
        bytes = extent(work->to + at, work->bytes - at);
        fill(memory_reach(context->gpu, work->to + at, bytes), work->pattern, bytes);
    }
    if (work->kind == CALL_HOST)
        work->host_function(work->host_argument);
    if (work->kind == WRITE_VALUE)
        __atomic_store_n((uint32_t *)memory_reach(context->gpu, work->to, 4), work->pattern,
                         __ATOMIC_SEQ_CST);
    if (work->kind == WAIT_VALUE) {
        const uint64_t *const word = (uint64_t *)memory_reach(context->gpu, work->to, 8);
        return *finished = (__atomic_load_n(word, __ATOMIC_SEQ_CST) & work->mask) != 0;
    }
    return *finished = work->kind != WAIT || work->other->finished >= work->count;
}

static bool advance(CUstream stream)
{
    if (stream->stall > 0) {
        stream->stall--;
        return true;
    }
    bool finished = false;
    const bool advanced = queue_admits(stream) && advance_first(stream, &finished);
    if (finished) {
        queue_finish(stream);
        operation *const done = stream->first;
        stream->first = done->next;
        stream->finished++;
        stream->context->queued--;
        stream->stall = random_below(8) == 0 ? random_below(24) : 0;
        free(done);
        if (!stream->first)
            engine_report();
    }
    return advanced || finished;
}

bool streams_advance(bool *busy)
{
    bool advanced = false;
    for (CUstream *link = &streams; *link;) {
        CUstream stream = *link;
        if (stream->first)
            advanced |= advance(stream);
        *busy |= stream->first != NULL;
        if (stream->destroyed && !stream->first)
            *link = stream->next;
        else
            link = &stream->next;
    }
    return advanced;
}

/* ---- The driver's calls --------------------------------------------------------------------- */

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | CAN_RUN_OUT);
    REQUIRE(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    *stream = stream_create(current_context(), flags == CU_STREAM_DEFAULT);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    object_destroy(object_check(stream, STREAM));
    stream->destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    ENTER(stream && stream != CU_STREAM_LEGACY ? 0 : NEEDS_CONTEXT);
    *context = stream_named(stream)->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle)
{
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    const CUresult allowed = capture_forbid(stream_named(handle));
    if (allowed == CUDA_SUCCESS)
        stream_drain(stream_named(handle));
    return allowed;
}

CUresult cuStreamQuery(CUstream handle)
{
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    const CUresult allowed = capture_forbid(stream_named(handle));
    return allowed == CUDA_SUCCESS && stream_named(handle)->first ? CUDA_ERROR_NOT_READY : allowed;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    CUstream stream = stream_named(handle);
    object_check(event, EVENT);
    if (flags == CU_EVENT_WAIT_EXTERNAL && stream->graph && !event->graph)
        return capture_add(stream, &(operation){.kind = WAIT, .event = event});
    REQUIRE(flags == CU_EVENT_WAIT_DEFAULT, INVALID_VALUE);
    if (stream->graph || event->graph)
        return capture_wait(stream, event);
    const operation wait = {.kind = WAIT, .other = event->stream, .count = event->count};
    return event->stream ? stream_submit(handle, &wait) : CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *argument)
{
    ENTER(NEEDS_CONTEXT);
    return stream_submit(
        handle,
        &(operation){.kind = CALL_HOST, .host_function = function, .host_argument = argument});
}

static CUresult submit_memory_operation(CUstream handle, const CUstreamBatchMemOpParams *asked)
{
    if (asked->operation == CU_STREAM_MEM_OP_WRITE_VALUE_32) {
        REQUIRE(asked->writeValue.address % 4 == 0 && !asked->writeValue.flags, INVALID_VALUE);
        return stream_submit(handle, &(operation){.kind = WRITE_VALUE,
                                                  .to = asked->writeValue.address,
                                                  .pattern = asked->writeValue.value});
    }
    REQUIRE(asked->operation == CU_STREAM_MEM_OP_WAIT_VALUE_64, NOT_SUPPORTED);
    REQUIRE(asked->waitValue.flags == CU_STREAM_WAIT_VALUE_AND, NOT_SUPPORTED);
    REQUIRE(asked->waitValue.address % 8 == 0, INVALID_VALUE);
    return stream_submit(handle, &(operation){.kind = WAIT_VALUE,
                                              .to = asked->waitValue.address,
                                              .mask = asked->waitValue.value64});
}

CUresult cuStreamBatchMemOp(CUstream handle, unsigned count, CUstreamBatchMemOpParams *batch,
                            unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(count > 0 && count < 256 && flags == 0, INVALID_VALUE);
    CUresult result = CUDA_SUCCESS;
    for (unsigned i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = submit_memory_operation(handle, &batch[i]);
    return result;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | CAN_RUN_OUT);
    REQUIRE(flags == CU_EVENT_DISABLE_TIMING, NOT_SUPPORTED); /* simulated times mean nothing */
    *event = object_create(EVENT, sizeof **event);
    (*event)->context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    ENTER(NEEDS_CONTEXT);
    object_destroy(object_check(event, EVENT));
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle)
{
    ENTER(NEEDS_CONTEXT);
    CUstream stream = stream_named(handle);
    object_check(event, EVENT);
    REQUIRE(event->context == stream->context, INVALID_HANDLE);
    const CUresult usable = capture_check_legacy(stream, true);
    if (usable == CUDA_SUCCESS)
        *event = (struct CUevent_st){event->context, stream, stream->enqueued, stream->graph,
                                     stream->tip};
    return usable;
}

CUresult cuEventQuery(CUevent event)
{
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    object_check(event, EVENT);
    if (event->graph)
        return capture_check_event(event);
    return event->stream && event->stream->finished < event->count ? CUDA_ERROR_NOT_READY
                                                                   : CUDA_SUCCESS;
}
