/* Each contender enqueues one operation. */
#include "contenders.h"

static void launch(const player *self, CUfunction kernel, unsigned blocks, unsigned threads,
                   kernel_arguments arguments)
{
    CHECK_CUDA(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, self->stream,
                              (void *[]){&arguments}, NULL));
}

static void empty_kernel(player *self, const contender *who, size_t bytes)
{
    (void)who;
    launch(self, self->empty, 1, WARP_THREADS, (kernel_arguments){.bytes = bytes});
}

static void device_copy(player *self, const contender *who, size_t bytes)
{
    (void)who;
    copy_in_stream(self->plain_out, self->plain_in, bytes, self->stream);
}

static void by_ferry(player *self, const contender *who, size_t bytes)
{
    const void *const in = who->result == IN_PLAIN ? self->plain_in : self->window_in;
    void *const out = who->result == IN_PLAIN ? self->plain_out : self->window_out;
    const size_t count = count_for(self, who, bytes) * sizeof(float) / ferry_type_size(who->type);
    if (who->collective == FERRY_ALLREDUCE)
        must_work(ferry_allreduce(self->comm, in, out, count, who->type, FERRY_SUM));
    else if (who->collective == FERRY_ALLGATHER)
        must_work(ferry_allgather(self->comm, in, out, count, who->type));
    else
        must_work(ferry_reduce_scatter(self->comm, in, out, count, who->type, FERRY_SUM));
}

/* What one would write with events: fetch every rank's input, and add them up. */
static void copy_then_sum(player *self, const contender *who, size_t bytes)
{
    (void)who;
    CHECK_CUDA(cuEventRecord(self->ready, self->stream));
    must_work(ferry_barrier(self->world));
    for (int rank = 0; rank < self->size; rank++) {
        CHECK_CUDA(cuStreamWaitEvent(self->stream, self->all[rank].ready, 0));
        copy_in_stream(self->gathered + rank * bytes, self->all[rank].plain_in, bytes,
                       self->stream);
    }
    CHECK_CUDA(cuEventRecord(self->copied, self->stream));
    const size_t blocks = bytes / 4 / THREADS_MAX + 1;
    launch(self, self->sum, blocks < 1024 ? (unsigned)blocks : 1024, THREADS_MAX,
           (kernel_arguments){.in.local = (uintptr_t)self->gathered,
                              .out.local = (uintptr_t)self->plain_out,
                              .bytes = bytes,
                              .ranks = (uint32_t)self->size});
    must_work(ferry_barrier(self->world));
    for (int rank = 0; rank < self->size; rank++)
        CHECK_CUDA(cuStreamWaitEvent(self->stream, self->all[rank].copied, 0));
}

#define BY_FERRY(title, where, which, element)                                       \
    {                                                                                \
        .name = (title), .enqueue = by_ferry, .result = (where),                     \
        .sums = (which) != FERRY_ALLGATHER, .collective = (which), .type = (element) \
    }

const contender contenders[CONTENDER_COUNT] = {
    [EMPTY_KERNEL] = {.name = "empty kernel", .enqueue = empty_kernel},
    [DEVICE_COPY] = {.name = "device copy", .enqueue = device_copy, .result = IN_PLAIN},
    [COPY_THEN_SUM] = {.name = "copy, then sum",
                       .enqueue = copy_then_sum,
                       .result = IN_PLAIN,
                       .sums = true,
                       .uncapturable = true},
    [FERRYS] = BY_FERRY("allreduce", IN_WINDOW, FERRY_ALLREDUCE, FERRY_FLOAT32),
    BY_FERRY("allgather", IN_WINDOW, FERRY_ALLGATHER, FERRY_FLOAT32),
    BY_FERRY("reduce_scatter", IN_WINDOW, FERRY_REDUCE_SCATTER, FERRY_FLOAT32),
    BY_FERRY("allreduce outside a window", IN_PLAIN, FERRY_ALLREDUCE, FERRY_FLOAT32),
    BY_FERRY("allreduce of bfloat16", IN_WINDOW, FERRY_ALLREDUCE, FERRY_BFLOAT16),
    BY_FERRY("allreduce of float8_e4m3", NO_RESULT, FERRY_ALLREDUCE, FERRY_FLOAT8_E4M3),
};
