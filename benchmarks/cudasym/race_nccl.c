/* gpu-race's calls on NCCL itself, as its manual writes them, on a blocking communicator. */
#include "abi.h"
#include "race.h"

#include <dlfcn.h>
#include <pthread.h>

static nccl_calls nccl;
static int release;
/* From release 2.27 on. */
static nccl_result (*allocate)(void **memory, size_t bytes);
static nccl_result (*make_window)(nccl_comm *comm, void *memory, size_t bytes, void **window,
                                  int flags);
enum { SYMMETRIC_WINDOW = 1 };

static void load(void)
{
    void *const library = dlopen(NCCL_LIBRARY, RTLD_NOW);
    if (!library)
        return;
#define FIND(result, call, parameters) nccl.call = dlsym(library, #call);
    EACH_NCCL_CALL(FIND)
    allocate = dlsym(library, "ncclMemAlloc");
    make_window = dlsym(library, "ncclCommWindowRegister");
    (void)nccl.ncclGetVersion(&release);
}

int nccl_release(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return release;
}

static void check(nccl_result result, const char *call)
{
    if (result == NCCL_SUCCESS)
        return;
    fprintf(stderr, "%s: %s; %s\n", call, nccl.ncclGetErrorString(result),
            nccl.ncclGetLastError(NULL));
    _Exit(1);
}
#define ENQUEUE(call, ...) check(nccl.call(__VA_ARGS__, self->comm, self->stream), #call)

static void *open_nccl(racer *self, size_t bytes)
{
    if (nccl_release() < NCCL_OLDEST || (bytes > 0 && !make_window)) {
        fprintf(stderr, "NCCL is not installed, or is too old\n");
        _Exit(1);
    }
    nccl_id id = {{0}};
    nccl_comm *comm = NULL;
    void *memory = NULL, *window = NULL;
    if (self->rank == 0)
        check(nccl.ncclGetUniqueId(&id), "ncclGetUniqueId");
    must_work(ferry_bcast(self->world, &id, sizeof id, FERRY_BYTE, 0));
    check(nccl.ncclCommInitRankConfig(&comm, self->size, id, self->rank, NULL), "NCCL's start");
    self->comm = comm;
    if (bytes > 0) {
        check(allocate(&memory, bytes), "ncclMemAlloc");
        check(make_window(comm, memory, bytes, &window, SYMMETRIC_WINDOW), "NCCL's window");
    }
    return memory;
}

static void exchange(const racer *self, const race_call *call, size_t bytes)
{
    const int kind = call->collective;
    const bool gathers = kind == FERRY_GATHER || kind == FERRY_GATHERV;
    const bool scatters = kind == FERRY_SCATTER || kind == FERRY_SCATTERV;
    check(nccl.ncclGroupStart(), "ncclGroupStart");
    for (int rank = 0; rank < self->size; rank++) {
        const size_t share = (size_t)rank * bytes;
        if (kind == SENDRECV ? rank == (self->rank + 1) % self->size
            : gathers        ? rank == 0
                             : !scatters || self->rank == 0)
            ENQUEUE(ncclSend, self->in + (call->deals ? share : 0), bytes, NCCL_UINT8, rank);
        if (kind == SENDRECV ? self->rank == (rank + 1) % self->size
            : scatters       ? rank == 0
                             : !gathers || self->rank == 0)
            ENQUEUE(ncclRecv, self->out + (call->collects ? share : 0), bytes, NCCL_UINT8, rank);
    }
    check(nccl.ncclGroupEnd(), "ncclGroupEnd");
}

static void enqueue(const racer *self, const race_call *call, size_t bytes)
{
    char *const in = self->in, *const out = self->out;
    const nccl_type type = call->narrow ? NCCL_BFLOAT16 : NCCL_FLOAT32;
    const size_t count = bytes / (call->narrow ? 2 : 4);
    switch (call->collective) {
    case FERRY_BARRIER: /* it has none, and PyTorch makes this of one */
        ENQUEUE(ncclAllReduce, out, out, 1, type, NCCL_SUM);
        break;
    case FERRY_BCAST:
        ENQUEUE(ncclBroadcast, in, self->rank == 0 ? in : out, count, type, 0);
        break;
    case FERRY_ALLREDUCE:
        ENQUEUE(ncclAllReduce, in, out, count, type, NCCL_SUM);
        break;
    case FERRY_REDUCE:
        ENQUEUE(ncclReduce, in, out, count, type, NCCL_SUM, 0);
        break;
    case FERRY_REDUCE_SCATTER:
        ENQUEUE(ncclReduceScatter, in, out, count, type, NCCL_SUM);
        break;
    case FERRY_ALLGATHER:
        ENQUEUE(ncclAllGather, in, out, count, type);
        break;
    default:
        exchange(self, call, bytes);
    }
}

const contestant nccl_contestant = {"nccl", open_nccl, enqueue};
