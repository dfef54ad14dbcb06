/* Stream capture, with all its prohibitions, and the graphs that it makes. */
#include "standin.h"

#include <pthread.h>

enum { NODES_MAX = 4096 };

/* Only chains are simulated: the plugin's calls must be ordered, and a fork would hide it if they
 * were not. */
struct CUgraph_st {
    operation *nodes[NODES_MAX];
    size_t count;
    cuuint64_t id;
    CUstream origin; /* NULL once the capture has ended */
    pthread_t thread;
    CUstreamCaptureMode mode;
    bool spoilt;
};

static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult spoil(CUgraph graph, CUresult error)
{
    graph->spoilt = true;
    return error;
}

CUresult capture_check_unsafe_call(void)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    for (CUstream stream = streams_all(); stream; stream = stream->next) {
        CUgraph graph = stream->graph;
        if (!graph || graph->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
            continue;
        if (pthread_equal(graph->thread, pthread_self()) ||
            (graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == graph->mode))
            return spoil(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

CUresult capture_check_legacy(CUstream stream, bool spoils)
{
    if (stream != stream->context->legacy)
        return CUDA_SUCCESS;
    for (CUstream other = streams_all(); other; other = other->next) {
        if (other->graph && other->blocking && other->context == stream->context) {
            other->graph->spoilt |= spoils;
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        }
    }
    return CUDA_SUCCESS;
}

CUresult capture_forbid(CUstream stream)
{
    return stream->graph ? spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                         : capture_check_legacy(stream, true);
}

CUresult capture_check_event(CUevent event)
{
    return spoil(event->graph, CUDA_ERROR_CAPTURED_EVENT);
}

CUresult capture_add(CUstream stream, const operation *work)
{
    CUgraph graph = stream->graph;
    REQUIRE(!graph->spoilt, STREAM_CAPTURE_INVALIDATED);
    if (stream->tip != graph->count)
        violation("captured work is not ordered after the work captured before it");
    if (graph->count == NODES_MAX)
        violation("a graph of more than %d nodes is not simulated", NODES_MAX);
    graph->nodes[graph->count++] = operation_copy(work);
    stream->tip = graph->count;
    return CUDA_SUCCESS;
}

CUresult capture_wait(CUstream stream, CUevent event)
{
    if (!event->graph)
        return spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    REQUIRE(event->graph->origin, CAPTURED_EVENT);
    if (stream->graph && stream->graph != event->graph)
        return spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    if (stream == stream->context->legacy)
        return spoil(event->graph, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream->graph || stream->tip < event->tip)
        stream->tip = event->tip;
    stream->graph = event->graph;
    return CUDA_SUCCESS;
}

CUresult capture_info_v11030(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                             CUgraph *graph, const CUgraphNode **nodes, size_t *count)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(!graph && !nodes && !count, NOT_SUPPORTED);
    CUstream stream = stream_named(handle);
    *status = !stream->graph          ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->graph->spoilt ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                      : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id && stream->graph)
        *id = stream->graph->id;
    return capture_check_legacy(stream, false);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER(0);
    const CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode)
{
    static cuuint64_t captures;
    ENTER(NEEDS_CONTEXT);
    CUstream stream = stream_named(handle);
    REQUIRE(stream != stream->context->legacy, STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->graph, ILLEGAL_STATE);
    CUgraph graph = object_create(GRAPH, sizeof *graph);
    graph->id = ++captures;
    graph->origin = stream;
    graph->thread = pthread_self();
    graph->mode = mode;
    stream->graph = graph;
    stream->tip = 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *captured)
{
    ENTER(NEEDS_CONTEXT);
    CUstream stream = stream_named(handle);
    CUgraph graph = stream->graph;
    REQUIRE(graph, ILLEGAL_STATE);
    REQUIRE(graph->origin == stream, STREAM_CAPTURE_UNMATCHED);
    for (CUstream each = streams_all(); each; each = each->next)
        if (each->graph == graph)
            each->graph = NULL;
    graph->origin = NULL;
    const bool joined = stream->tip == graph->count;
    *captured = joined && !graph->spoilt ? graph : NULL;
    if (!*captured)
        object_destroy(graph);
    REQUIRE(!graph->spoilt, STREAM_CAPTURE_INVALIDATED);
    return joined ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(flags == 0, NOT_SUPPORTED);
    CUgraph copy = object_create(GRAPH, sizeof *copy);
    *copy = *(CUgraph)object_check(graph, GRAPH);
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    object_check(executable, GRAPH);
    return capture_forbid(stream_named(stream));
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    CUgraph graph = object_check(executable, GRAPH);
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < graph->count && result == CUDA_SUCCESS; i++) {
        operation *const node = graph->nodes[i];
        if (node->event) {
            object_check(node->event, EVENT);
            node->other = node->event->stream;
            node->count = node->event->count;
        }
        result = stream_submit(stream, node);
    }
    return result;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER(0);
    object_destroy(object_check(graph, GRAPH));
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return cuGraphDestroy((CUgraph)executable);
}
