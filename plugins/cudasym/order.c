/* Orders calls across streams with events. */
#include "order.h"

ferry_status order_open(call_order *order)
{
    TRY(CUDA(cuEventCreate, &order->done, CU_EVENT_DISABLE_TIMING));
    return CUDA(cuEventCreate, &order->captured, CU_EVENT_DISABLE_TIMING);
}

void order_close(call_order *order)
{
    if (order->done)
        (void)driver.cuEventDestroy(order->done);
    if (order->captured)
        (void)driver.cuEventDestroy(order->captured);
}

static ferry_status look_at(CUstream stream, call_turn *turn)
{
    *turn = (call_turn){.stream = stream};
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result =
        driver.cuStreamGetCaptureInfo(stream, &status, &turn->capture, NULL, NULL, NULL);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        return core->error(FERRY_ERR_UNSUPPORTED,
                           "the default stream cannot be used while a blocking stream is being "
                           "captured: give that stream to ferry_comm_set_stream()");
    TRY(driver_check(result, "cuStreamGetCaptureInfo"));
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return core->error(FERRY_ERR_UNSUPPORTED,
                           "an earlier error has spoilt the stream's capture: end it first");
    turn->capturing = status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return FERRY_OK;
}

/* The per-thread stream has one handle for many streams. */
static ferry_status follow(CUstream stream, CUevent event, CUstream *behind_it)
{
    if (stream != *behind_it || stream == CU_STREAM_PER_THREAD)
        TRY(CUDA(cuStreamWaitEvent, stream, event, 0));
    *behind_it = stream;
    return FERRY_OK;
}

/* A stream that was set during its capture has not waited for the calls that are running, so the
 * graph has to. That costs each replay a node, and is spared where they have ended. */
static ferry_status follow_in_graph(const call_order *order, CUstream stream)
{
    const bool is_behind = stream == order->done_stream && stream != CU_STREAM_PER_THREAD;
    if (is_behind || driver.cuEventQuery(order->done) == CUDA_SUCCESS)
        return FERRY_OK;
    return CUDA(cuStreamWaitEvent, stream, order->done, CU_EVENT_WAIT_EXTERNAL);
}

static bool is_in_latest_capture(const call_order *order, const call_turn *turn)
{
    return turn->capturing && order->has_captured && order->capture == turn->capture;
}

static ferry_status catch_up(call_order *order, const call_turn *turn)
{
    if (!turn->capturing && order->has_run)
        return follow(turn->stream, order->done, &order->done_stream);
    if (is_in_latest_capture(order, turn))
        return follow(turn->stream, order->captured, &order->captured_stream);
    return FERRY_OK;
}

ferry_status order_begin(call_order *order, CUstream stream, const char *what, call_turn *turn)
{
    TRY(look_at(stream, turn));
    if (what && turn->capturing)
        return core->error(FERRY_ERR_UNSUPPORTED,
                           "this %s needs the host, so it cannot be captured in a graph: make the "
                           "call outside the capture",
                           what);
    if (turn->capturing && order->has_run && !is_in_latest_capture(order, turn))
        return follow_in_graph(order, stream);
    return catch_up(order, turn);
}

ferry_status order_end(call_order *order, const call_turn *turn)
{
    if (turn->capturing) {
        order->has_captured = true;
        order->capture = turn->capture;
        order->captured_stream = turn->stream;
    } else {
        order->has_run = true;
        order->done_stream = turn->stream;
    }
    return CUDA(cuEventRecord, turn->capturing ? order->captured : order->done, turn->stream);
}

ferry_status order_change_stream(call_order *order, CUstream from, CUstream to)
{
    call_turn turn;
    /* Replays of a graph may be in the old stream, and no event has been recorded after those. */
    if (order->has_captured && look_at(from, &turn) == FERRY_OK && !turn.capturing) {
        TRY(catch_up(order, &turn));
        TRY(order_end(order, &turn));
    }
    /* A new stream may have the handle of a destroyed one, so it waits whatever it is called. */
    order->done_stream = order->captured_stream = CU_STREAM_PER_THREAD;
    /* One that cannot be used now catches up at its first call. */
    return look_at(to, &turn) == FERRY_OK ? catch_up(order, &turn) : FERRY_OK;
}
