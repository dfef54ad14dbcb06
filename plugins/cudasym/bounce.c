/* Copies through the pinned memory. That has two halves, so that the GPU copies one while the CPU
 * copies the other; a place where short inputs are parked; and a relay, which the stream itself
 * empties. */
#include "bounce.h"

#include <string.h>
#include <sys/param.h>

enum { HALF_BYTES = 1 << 20, PARKING_BYTES = 1 << 20, RELAY_BYTES = 4 << 20 };
enum { PARKING_AT = 2 * HALF_BYTES, RELAY_AT = PARKING_AT + PARKING_BYTES };

typedef enum { TO_HOST, TO_DEVICE } direction;

ferry_status bounce_open(bounce *self)
{
    void *pinned = NULL;
    TRY(CUDA(cuStreamCreate, &self->stream, CU_STREAM_NON_BLOCKING));
    for (int half = 0; half < 2; half++)
        TRY(CUDA(cuEventCreate, &self->emptied[half], CU_EVENT_DISABLE_TIMING));
    TRY(CUDA(cuMemHostAlloc, &pinned, RELAY_AT + RELAY_BYTES, CU_MEMHOSTALLOC_DEVICEMAP));
    self->pinned = pinned;
    return FERRY_OK;
}

void bounce_close(bounce *self)
{
    if (self->pinned)
        (void)driver.cuMemFreeHost(self->pinned);
    for (int half = 0; half < 2; half++)
        if (self->emptied[half])
            (void)driver.cuEventDestroy(self->emptied[half]);
    if (self->stream)
        (void)driver.cuStreamDestroy(self->stream);
}

static char *half_for(const bounce *self, uint64_t piece)
{
    return self->pinned + piece % 2 * HALF_BYTES;
}

/* Starts to copy the packed bytes from `at` on, as far as they fit in `room`. */
static ferry_status copy_piece(const staged_buffer *buffer, size_t at, char *pinned, size_t room,
                               direction way, CUstream stream)
{
    const size_t stop = MIN(at + room, buffer->bytes), size = buffer->element_bytes;
    for (size_t share = 0, start = 0, end = 0; start < stop; share++, start = end) {
        end = start + (buffer->counts ? buffer->counts[share] * size : buffer->bytes);
        const size_t first = MAX(start, at), last = MIN(end, stop);
        if (first >= last)
            continue;
        const size_t offset = buffer->counts ? buffer->offsets[share] * size : 0;
        const CUdeviceptr there = (uintptr_t)buffer->on_device + offset + (first - start);
        const CUdeviceptr here = (uintptr_t)pinned + (first - at);
        TRY(CUDA(cuMemcpyAsync, way == TO_HOST ? here : there, way == TO_HOST ? there : here,
                 last - first, stream));
    }
    return FERRY_OK;
}

/* ---- Inputs --------------------------------------------------------------------------------- */

void bounce_collect(staged_buffer *input)
{
    const size_t bytes = MIN(input->bytes - input->moved, RELAY_BYTES);
    if (bytes > 0)
        memcpy((char *)input->on_host + input->moved, input->pinned, bytes);
    input->moved += bytes;
}

static void CUDA_CB empty_relay(void *input)
{
    bounce_collect(input);
}

ferry_status bounce_fetch(bounce *self, staged_buffer *input, CUstream stream)
{
    if (input->bytes <= PARKING_BYTES - self->parked) { /* spares it the driver's other thread */
        input->pinned = self->pinned + PARKING_AT + self->parked;
        self->parked += input->bytes;
        return copy_piece(input, 0, input->pinned, input->bytes, TO_HOST, stream);
    }
    input->pinned = self->pinned + RELAY_AT;
    for (size_t at = 0; at < input->bytes; at += RELAY_BYTES) {
        TRY(copy_piece(input, at, input->pinned, RELAY_BYTES, TO_HOST, stream));
        TRY(CUDA(cuLaunchHostFunc, stream, empty_relay, input));
    }
    return FERRY_OK;
}

/* ---- Outputs -------------------------------------------------------------------------------- */

static ferry_status count_ended(bounce *self)
{
    for (; bounce_is_delivering(self); self->ended++) {
        const CUresult result = driver.cuEventQuery(self->emptied[self->ended % 2]);
        if (result == CUDA_ERROR_NOT_READY)
            break;
        TRY(driver_check(result, "cuEventQuery"));
    }
    return FERRY_OK;
}

ferry_status bounce_deliver(bounce *self, staged_buffer *output)
{
    TRY(count_ended(self));
    while (output->moved < output->bytes) {
        if (self->started - self->ended == 2)
            return FERRY_AGAIN;
        char *const half = half_for(self, self->started);
        const size_t bytes = MIN(output->bytes - output->moved, HALF_BYTES);
        memcpy(half, (const char *)output->on_host + output->moved, bytes);
        TRY(copy_piece(output, output->moved, half, bytes, TO_DEVICE, self->stream));
        TRY(CUDA(cuEventRecord, self->emptied[self->started % 2], self->stream));
        output->moved += bytes;
        output->last_copy = ++self->started;
        TRY(count_ended(self));
    }
    return self->ended < output->last_copy ? FERRY_AGAIN : FERRY_OK;
}

/* ---- For calls that block ------------------------------------------------------------------- */

ferry_status bounce_to_host(const bounce *self, void *to, const void *from, size_t bytes)
{
    const staged_buffer source = {.on_device = (void *)from, .bytes = bytes};
    TRY(copy_piece(&source, 0, half_for(self, 0), HALF_BYTES, TO_HOST, self->stream));
    for (size_t at = 0, piece = 0; at < bytes; at += HALF_BYTES, piece++) {
        TRY(CUDA(cuStreamSynchronize, self->stream));
        TRY(copy_piece(&source, at + HALF_BYTES, half_for(self, piece + 1), HALF_BYTES, TO_HOST,
                       self->stream));
        memcpy((char *)to + at, half_for(self, piece), MIN(bytes - at, HALF_BYTES));
    }
    return FERRY_OK;
}

ferry_status bounce_to_device(bounce *self, void *to, const void *from, size_t bytes)
{
    staged_buffer output = {.on_device = to, .on_host = (void *)from, .bytes = bytes};
    ferry_status status = FERRY_OK;
    while ((status = bounce_deliver(self, &output)) == FERRY_AGAIN)
        TRY(CUDA(cuStreamSynchronize, self->stream));
    return status;
}

ferry_status bounce_zero(const bounce *self, CUdeviceptr at, size_t bytes)
{
    TRY(CUDA(cuMemsetD8Async, at, 0, bytes, self->stream));
    return CUDA(cuStreamSynchronize, self->stream);
}
