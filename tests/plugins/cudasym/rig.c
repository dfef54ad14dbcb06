/* The conformance suite, and the cases beside this file, on a device communicator. */
#include "rig.h"

#include "driver.h"

static ferry_status make_arena(rig *self)
{
    const char *const mebibytes = getenv("GPU_TEST_MIB");
    self->arena_bytes = (mebibytes ? strtoull(mebibytes, NULL, 10) : 8) << 20;
    if (variable_is("GPU_TEST_MEMORY", "window")) {
        const ferry_status status =
            ferry_window_create(self->comm, self->arena_bytes, &self->window);
        self->arena = ferry_window_base(self->window);
        return status;
    }
    CUdeviceptr plain = 0;
    CHECK_CUDA(cuMemAlloc(&plain, self->arena_bytes));
    self->arena = (char *)(uintptr_t)plain;
    if (variable_is("GPU_TEST_MEMORY", "exposed"))
        return ferry_window_expose(self->comm, self->arena, self->arena_bytes, &self->window);
    return ferry_barrier(self->world);
}

static ferry_status attach(ferry_comm *world, ferry_comm **comm, void **context)
{
    rig *const self = *context = calloc(1, sizeof *self);
    if (!self)
        return FERRY_ERR_RESOURCE;
    self->world = world;
    self->stream = use_gpu(ferry_rank(world));
    CHECK_CUDA(cuStreamCreate(&self->side, CU_STREAM_NON_BLOCKING));
    const ferry_status status = ferry_comm_on_device(world, self->stream, &self->comm);
    *comm = self->comm;
    return status == FERRY_OK ? make_arena(self) : status;
}

static void detach(ferry_comm *comm, void *context)
{
    rig *const self = context;
    (void)await_stream(self->world, self->stream);
    /* Otherwise a peer may still have exposed memory open. */
    const bool is_closed = ferry_window_free(self->window) == FERRY_OK;
    (void)ferry_comm_free(comm);
    if (!self->window || (is_closed && variable_is("GPU_TEST_MEMORY", "exposed")))
        CHECK_CUDA(cuMemFree((uintptr_t)self->arena));
    CHECK_CUDA(cuStreamDestroy(self->stream));
    CHECK_CUDA(cuStreamDestroy(self->side));
    free(self);
}

/* The first gap that fits, so that ranks which allocate alike get equal offsets. */
static void *allocate(void *context, size_t bytes)
{
    rig *const self = context;
    size_t start = 0, at = 0;
    for (; at < self->piece_count && self->pieces[at].start - start < bytes; at++)
        start = self->pieces[at].end;
    if (self->piece_count == PIECES_MAX || bytes > self->arena_bytes - start)
        return NULL;
    memmove(&self->pieces[at + 1], &self->pieces[at],
            (self->piece_count++ - at) * sizeof *self->pieces);
    self->pieces[at].start = start;
    self->pieces[at].end = start + bytes;
    return self->arena + start;
}

static void release(void *context, void *memory)
{
    rig *const self = context;
    size_t at = 0;
    while (self->arena + self->pieces[at].start != memory)
        at++;
    memmove(&self->pieces[at], &self->pieces[at + 1],
            (--self->piece_count - at) * sizeof *self->pieces);
}

static bool copy(void *context, void *to, const void *from, size_t bytes)
{
    const rig *const self = context;
    copy_in_stream(to, from, bytes, self->side);
    return cuStreamSynchronize(self->side) == CUDA_SUCCESS;
}

static bool synchronize(void *context)
{
    const rig *const self = context;
    if (await_stream(self->world, self->stream) == FERRY_OK)
        return true;
    fprintf(stderr, "the world has failed: %s\n", ferry_last_error());
    return false;
}

void floats_model(buffer *b, float value)
{
    for (size_t at = 0; at < b->bytes; at += sizeof value)
        memcpy(b->model + at, &value, sizeof value);
}

buffer *floats_create(trial *t, size_t count, float value)
{
    buffer *const b = buffer_create(t, count * sizeof value, 0, 0);
    floats_model(b, value);
    buffer_upload(t, b);
    return b;
}

void capture_begin(trial *t)
{
    CHECK_CUDA(cuStreamBeginCapture(stream_of(t), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
}

/* Making a graph ready, and mapping its memory, may wait for running kernels, so the ranks do it
 * together. */
CUgraphExec capture_end(trial *t)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    EXPECT_EQUAL(cuStreamEndCapture(stream_of(t), &graph), CUDA_SUCCESS);
    CHECK_CUDA(cuGraphInstantiate(&executable, graph, 0));
    CHECK_CUDA(cuGraphDestroy(graph));
    CHECK_CUDA(cuGraphUpload(executable, stream_of(t)));
    EXPECT_OK(ferry_barrier(t->host));
    return executable;
}

int main(int argc, char **argv)
{
    static const suite_memory device_memory = {.attach = attach,
                                               .detach = detach,
                                               .allocate = allocate,
                                               .release = release,
                                               .upload = copy,
                                               .download = copy,
                                               .synchronize = synchronize};
    return suite_main(argc, argv, &device_memory);
}
