/* Each contender enqueues one operation on float32 vectors. */
#include "contenders.h"

#include <dlfcn.h>

void must_work(ferry_status status)
{
    if (status == FERRY_OK)
        return;
    fprintf(stderr, "%s\n", ferry_last_error());
    _Exit(1);
}

static void launch(const player *self, CUfunction kernel, unsigned blocks, unsigned threads,
                   kernel_arguments arguments)
{
    MUST(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, self->stream,
                        (void *[]){&arguments}, NULL));
}

static void empty_kernel(player *self, size_t bytes)
{
    launch(self, self->empty, 1, WARP_THREADS, (kernel_arguments){.bytes = bytes});
}

static void device_copy(player *self, size_t bytes)
{
    copy_in_stream(self->plain_out, self->plain_in, bytes, self->stream);
}

static void allreduce_in_window(player *self, size_t bytes)
{
    must_work(ferry_allreduce(self->comm, self->window_in, self->window_out, bytes / 4,
                              FERRY_FLOAT32, FERRY_SUM));
}

static void allreduce_in_plain(player *self, size_t bytes)
{
    must_work(ferry_allreduce(self->comm, self->plain_in, self->plain_out, bytes / 4, FERRY_FLOAT32,
                              FERRY_SUM));
}

static void allgather(player *self, size_t bytes)
{
    must_work(ferry_allgather(self->comm, self->window_in, self->window_out,
                              bytes / 4 / (size_t)self->size, FERRY_FLOAT32));
}

static void reduce_scatter(player *self, size_t bytes)
{
    must_work(ferry_reduce_scatter(self->comm, self->window_in, self->window_out,
                                   bytes / 4 / (size_t)self->size, FERRY_FLOAT32, FERRY_SUM));
}

/* What one would write with events: fetch every rank's input, and add them up. */
static void copy_then_sum(player *self, size_t bytes)
{
    MUST(cuEventRecord(self->ready, self->stream));
    must_work(ferry_barrier(self->world));
    for (int rank = 0; rank < self->size; rank++) {
        MUST(cuStreamWaitEvent(self->stream, self->all[rank].ready, 0));
        copy_in_stream(self->gathered + rank * bytes, self->all[rank].plain_in, bytes,
                       self->stream);
    }
    MUST(cuEventRecord(self->copied, self->stream));
    const size_t blocks = bytes / 4 / THREADS_MAX + 1;
    launch(self, self->sum, blocks < 1024 ? (unsigned)blocks : 1024, THREADS_MAX,
           (kernel_arguments){.in.local = (uintptr_t)self->gathered,
                              .out.local = (uintptr_t)self->plain_out,
                              .bytes = bytes,
                              .ranks = (uint32_t)self->size});
    must_work(ferry_barrier(self->world));
    for (int rank = 0; rank < self->size; rank++)
        MUST(cuStreamWaitEvent(self->stream, self->all[rank].copied, 0));
}

/* ---- NCCL, which is loaded if it is there. The benchmark checks its sums too. ---------------- */

enum { NCCL_FLOAT32 = 7, NCCL_SUM = 0 };
static int (*nccl_allreduce)(const void *in, void *out, size_t count, int type, int op, void *comm,
                             CUstream stream);

bool nccl_open(player *all, int size)
{
    void *const library = dlopen("libnccl.so.2", RTLD_NOW);
    if (!library)
        return false;
    int (*init_all)(void **comms, int count, const int *gpus) = dlsym(library, "ncclCommInitAll");
    nccl_allreduce = dlsym(library, "ncclAllReduce");
    void *comms[RANKS_MAX];
    if (!init_all || !nccl_allreduce || init_all(comms, size, NULL) != 0)
        return false;
    for (int rank = 0; rank < size; rank++)
        all[rank].nccl = comms[rank];
    return true;
}

static void allreduce_by_nccl(player *self, size_t bytes)
{
    const int result = nccl_allreduce(self->plain_in, self->plain_out, bytes / 4, NCCL_FLOAT32,
                                      NCCL_SUM, self->nccl, self->stream);
    if (result != 0) {
        fprintf(stderr, "ncclAllReduce failed with %d\n", result);
        _Exit(1);
    }
}

const contender contenders[CONTENDER_COUNT] = {
    [EMPTY_KERNEL] = {"empty kernel", empty_kernel, NO_SUM, true, false, 0},
    [DEVICE_COPY] = {"device copy", device_copy, NO_SUM, true, false, 0},
    [ALLREDUCE_IN_WINDOW] = {"allreduce", allreduce_in_window, SUM_IN_WINDOW, true, false,
                             FERRY_ALLREDUCE},
    {"allreduce, no window", allreduce_in_plain, SUM_IN_PLAIN, true, false, FERRY_ALLREDUCE},
    {"allgather", allgather, NO_SUM, true, false, FERRY_ALLGATHER},
    {"reduce-scatter", reduce_scatter, NO_SUM, true, false, FERRY_REDUCE_SCATTER},
    {"copy, then sum", copy_then_sum, SUM_IN_PLAIN, false, false, 0},
    {"NCCL allreduce", allreduce_by_nccl, SUM_IN_PLAIN, true, true, 0},
};
