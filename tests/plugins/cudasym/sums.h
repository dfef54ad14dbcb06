/* Makes a rank's device communicator in a job, and sums whose results are easy to check. */
#ifndef CUDASYM_TESTS_SUMS_H
#define CUDASYM_TESTS_SUMS_H

#include "gpu.h"
#include "harness.h"

#define FEW_THREADS "cudasym.max_blocks = 2\ncudasym.warps = 1\n"

typedef struct {
    CUstream stream;
    ferry_comm *comm;
    int32_t *data;
} gpu_rank;

/* Collective. `data` has `count` elements of plain device memory. */
static inline gpu_rank attach(ferry_comm *world, size_t count)
{
    gpu_rank self = {.stream = use_gpu(ferry_rank(world))};
    CUdeviceptr memory = 0;
    CHECK_CUDA(cuMemAlloc(&memory, count * sizeof *self.data));
    self.data = (int32_t *)(uintptr_t)memory;
    CHECK_OK(ferry_comm_on_device(world, self.stream, &self.comm));
    CHECK(ferry_comm_is_direct(self.comm));
    return self;
}

static inline void fill(const gpu_rank *self, int32_t *data, size_t count, int32_t value)
{
    CHECK_CUDA(cuMemsetD32Async((uintptr_t)data, (unsigned)value, count, self->stream));
}

static inline ferry_status sum(const gpu_rank *self, int32_t *data, size_t count)
{
    return ferry_allreduce(self->comm, data, data, count, FERRY_INT32, FERRY_SUM);
}

static inline void expect(const gpu_rank *self, const int32_t *data, size_t count, int32_t value)
{
    int32_t *const seen = (int32_t *)filled(count * sizeof *seen, 0);
    copy_in_stream(seen, data, count * sizeof *seen, self->stream);
    CHECK_OK(await_stream(self->comm, self->stream));
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(seen[i], value);
    free(seen);
}

/* It waits in the driver, where Ferry makes no progress. */
static inline void expect_failure(const gpu_rank *self, ferry_status status, const char *words)
{
    CHECK_CUDA(cuStreamSynchronize(self->stream));
    EVENTUALLY(ferry_comm_status(self->comm, NULL) != FERRY_OK);
    CHECK_ERROR(ferry_comm_status(self->comm, NULL), status, words);
}

#endif
