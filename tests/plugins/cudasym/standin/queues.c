/* What keeps an operation waiting although its own stream is ready for it.
 *
 * Streams share a few hardware queues. An operation starts only after all that entered its queue
 * before it, so one that waits for its own stream holds up the other streams of that queue.
 *
 * Processes take turns on a GPU. Here a time slice never ends while a kernel runs, so a kernel that
 * spins for another process's waits in vain. A stream that waits for a value gives the GPU up. */
#include "standin.h"

#include <fcntl.h>
#include <stdlib.h>

hardware_queue *queue_assign(CUcontext context)
{
    const uint64_t connections = variable_or("STANDIN_CONNECTIONS", 0);
    if (connections > CONNECTIONS_MAX)
        violation("a GPU has at most %d connections", CONNECTIONS_MAX);
    return connections > 0 ? &context->queues[context->streams_made++ % connections] : NULL;
}

/* A process has a GPU while it has locked that byte of the file. */
static bool set_slice(CUdevice gpu, short type)
{
    static int file = -1;
    const char *const path = getenv("STANDIN_SLICES");
    if (!path)
        return true;
    if (file < 0 && (file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        violation("cannot open %s", path);
    const struct flock byte = {.l_type = type, .l_whence = SEEK_SET, .l_start = gpu, .l_len = 1};
    return fcntl(file, F_SETLK, &byte) == 0;
}

bool queue_admits(CUstream stream)
{
    operation *const work = stream->first;
    CUcontext context = stream->context;
    if (work->started)
        return true;
    if (stream->queue && stream->queue->started != work->ticket)
        return false;
    if (work->kind == LAUNCH) { /* the queue goes on while a kernel runs */
        if (context->running_kernels == 0 && !set_slice(context->gpu, F_WRLCK))
            return false;
        context->running_kernels++;
        if (stream->queue)
            stream->queue->started++;
    }
    work->started = true;
    return true;
}

void queue_finish(CUstream stream)
{
    if (stream->first->kind != LAUNCH) {
        if (stream->queue)
            stream->queue->started++;
    } else if (--stream->context->running_kernels == 0) {
        set_slice(stream->context->gpu, F_UNLCK);
    }
}
