/* The calls of layer.h, through an mpi.h, whose default error handler ends the program. */
#include <mpi.h>
#include <string.h>

typedef MPI_Comm layer_comm;
typedef MPI_Request layer_request;
typedef MPI_Op layer_op;
typedef int layer_count;
typedef MPI_Request layer_plan;

#define FLOATS(count) (int)(count), MPI_FLOAT
#define LAYER_SUM MPI_SUM
#define LAYER_IN_PLACE(data) MPI_IN_PLACE
#define layer_alloc(on, bytes, memory) MPI_Alloc_mem((MPI_Aint)(bytes), MPI_INFO_NULL, memory)
#define layer_free(on, memory) MPI_Free_mem(memory)

static inline int layer_rank(layer_comm on)
{
    int rank = 0;
    MPI_Comm_rank(on, &rank);
    return rank;
}

static inline int layer_size(layer_comm on)
{
    int size = 0;
    MPI_Comm_size(on, &size);
    return size;
}

/* ---- Messages ------------------------------------------------------------------------------- */

#define layer_send(on, data, n, to, tag) MPI_Send(data, FLOATS(n), to, tag, on)
#define layer_ssend(on, data, n, to, tag) MPI_Ssend(data, FLOATS(n), to, tag, on)
#define layer_recv(on, data, n, from, tag) \
    MPI_Recv(data, FLOATS(n), from, tag, on, MPI_STATUS_IGNORE)
#define layer_isend(on, data, n, to, tag, at) MPI_Isend(data, FLOATS(n), to, tag, on, at)
#define layer_irecv(on, data, n, from, tag, at) MPI_Irecv(data, FLOATS(n), from, tag, on, at)
#define layer_wait(at) MPI_Wait(at, MPI_STATUS_IGNORE)
#define layer_sendrecv(on, in, to, out, from, n) \
    MPI_Sendrecv(in, FLOATS(n), to, 0, out, FLOATS(n), from, 0, on, MPI_STATUS_IGNORE)

static inline void layer_waitall(int n, layer_request *requests)
{
    /* GCC would take MPICH's constant for an array that is too short. */
    MPI_Status *volatile const ignored = MPI_STATUSES_IGNORE;
    MPI_Waitall(n, requests, ignored);
}

static inline bool layer_test(layer_request *request)
{
    int ended = 0;
    MPI_Test(request, &ended, MPI_STATUS_IGNORE);
    return ended;
}

static inline int layer_waitany(int n, layer_request *requests)
{
    int index = 0;
    MPI_Waitany(n, requests, &index, MPI_STATUS_IGNORE);
    return index;
}

static inline int layer_probe_any(layer_comm on, int tag, size_t *count)
{
    MPI_Status got;
    int floats = 0;
    MPI_Probe(MPI_ANY_SOURCE, tag, on, &got);
    MPI_Get_count(&got, MPI_FLOAT, &floats);
    *count = (size_t)floats;
    return got.MPI_SOURCE;
}

#define layer_micro_send(on, data, n, to) layer_send(on, data, n, to, 0)

static inline bool layer_micro_recv(layer_comm on, float *data, size_t count)
{
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, on, &found, MPI_STATUS_IGNORE);
    if (found)
        layer_recv(on, data, count, MPI_ANY_SOURCE, 0);
    return found;
}

/* ---- Collectives ---------------------------------------------------------------------------- */

#define EITHER(blocking, starting, at, ...) \
    (void)((at) ? MPI_##starting(__VA_ARGS__, at) : MPI_##blocking(__VA_ARGS__))
#define layer_barrier(on, at) EITHER(Barrier, Ibarrier, at, on)
#define layer_bcast(on, data, n, root, at) EITHER(Bcast, Ibcast, at, data, FLOATS(n), root, on)
#define layer_allreduce(on, in, out, n, op, at) \
    EITHER(Allreduce, Iallreduce, at, in, out, FLOATS(n), op, on)
#define layer_reduce(on, in, out, n, root, at) \
    EITHER(Reduce, Ireduce, at, in, out, FLOATS(n), MPI_SUM, root, on)
#define layer_scan(on, in, out, n, at) EITHER(Scan, Iscan, at, in, out, FLOATS(n), MPI_SUM, on)
#define layer_exscan(on, in, out, n, at) \
    EITHER(Exscan, Iexscan, at, in, out, FLOATS(n), MPI_SUM, on)
#define layer_reduce_scatter(on, in, out, n, at) \
    EITHER(Reduce_scatter_block, Ireduce_scatter_block, at, in, out, FLOATS(n), MPI_SUM, on)
#define layer_allgather(on, in, out, n, at) \
    EITHER(Allgather, Iallgather, at, in, FLOATS(n), out, FLOATS(n), on)
#define layer_alltoall(on, in, out, n, at) \
    EITHER(Alltoall, Ialltoall, at, in, FLOATS(n), out, FLOATS(n), on)
#define layer_gather(on, in, out, n, root, at) \
    EITHER(Gather, Igather, at, in, FLOATS(n), out, FLOATS(n), root, on)
#define layer_scatter(on, in, out, n, root, at) \
    EITHER(Scatter, Iscatter, at, in, FLOATS(n), out, FLOATS(n), root, on)
#define layer_reduce_scatterv(on, in, out, counts, at) \
    EITHER(Reduce_scatter, Ireduce_scatter, at, in, out, counts, MPI_FLOAT, MPI_SUM, on)
#define layer_allgatherv(on, in, n, out, counts, offsets, at) \
    EITHER(Allgatherv, Iallgatherv, at, in, FLOATS(n), out, counts, offsets, MPI_FLOAT, on)
#define layer_gatherv(on, in, n, out, counts, offsets, root, at) \
    EITHER(Gatherv, Igatherv, at, in, FLOATS(n), out, counts, offsets, MPI_FLOAT, root, on)
#define layer_scatterv(on, in, counts, offsets, out, n, root, at) \
    EITHER(Scatterv, Iscatterv, at, in, counts, offsets, MPI_FLOAT, out, FLOATS(n), root, on)
#define layer_alltoallv(on, in, out, counts, offsets, at)                                   \
    EITHER(Alltoallv, Ialltoallv, at, in, counts, offsets, MPI_FLOAT, out, counts, offsets, \
           MPI_FLOAT, on)

static inline float *allocate_floats(int count)
{
    float *const floats = malloc(((size_t)count + 1) * sizeof(float));
    if (!floats)
        fail("out of memory");
    return floats;
}

static inline float *layer_bcast_unknown(layer_comm on, const float *in, size_t count, int root)
{
    int length = (int)count;
    MPI_Bcast(&length, 1, MPI_INT, root, on);
    float *const out = allocate_floats(length);
    /* In pieces: one long memcpy() can be 20 times slower, as malloc() happens to place `out`. */
    const size_t copied = layer_rank(on) == root ? count : 0, piece = 512;
    for (size_t at = 0; at < copied; at += piece)
        memmove(out + at, in + at, (count - at < piece ? count - at : piece) * sizeof(float));
    MPI_Bcast(out, FLOATS(length), root, on);
    return out;
}

static inline float *layer_allgather_unknown(layer_comm on, const float *in, size_t count)
{
    int counts[RANKS_MAX];
    int offsets[RANKS_MAX];
    int total = 0;
    MPI_Allgather(&(int){(int)count}, 1, MPI_INT, counts, 1, MPI_INT, on);
    for (int rank = 0, size = layer_size(on); rank < size; total += counts[rank++])
        offsets[rank] = total;
    float *const out = allocate_floats(total);
    MPI_Allgatherv(in, FLOATS(count), out, counts, offsets, MPI_FLOAT, on);
    return out;
}

static inline void user_sum(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    add_floats(left, right, (size_t)*count);
}

#define layer_op_create(op) MPI_Op_create(user_sum, 1, op)
#define layer_op_free(op) MPI_Op_free(op)

/* ---- Communicators, windows and plans ------------------------------------------------------- */

#define layer_split MPI_Comm_split
#define layer_dup MPI_Comm_dup
#define layer_comm_free MPI_Comm_free

#ifdef HAS_MPI_Comm_create_group
#define LAYER_HAS_CREATE
static inline void layer_create(layer_comm on, const int *ranks, int n, layer_comm *made)
{
    MPI_Group all;
    MPI_Group members;
    MPI_Comm_group(on, &all);
    MPI_Group_incl(all, n, ranks, &members);
    MPI_Comm_create_group(on, members, 0, made);
    MPI_Group_free(&members);
    MPI_Group_free(&all);
}
#endif

#ifdef HAS_MPI_Win_allocate
#define LAYER_HAS_WINDOWS
typedef MPI_Win layer_window;
#define layer_window_free MPI_Win_free
#define layer_fence(window) MPI_Win_fence(0, window)
#define layer_put(window, data, n, rank, offset) \
    MPI_Put(data, FLOATS(n), rank, (MPI_Aint)(offset), FLOATS(n), window)
#define layer_get(window, data, n, rank, offset) \
    MPI_Get(data, FLOATS(n), rank, (MPI_Aint)(offset), FLOATS(n), window)
#define LAYER_HAS_FLUSHES
#define layer_lock_all(window) MPI_Win_lock_all(0, window)
#define layer_unlock_all MPI_Win_unlock_all
#define layer_flush(window, rank) MPI_Win_flush(rank, window)
#define layer_fetch_add(window, more, old, rank) \
    MPI_Fetch_and_op(more, old, MPI_INT64_T, rank, 0, MPI_SUM, window)

/* Whole cache lines, as Ferry's windows have. */
static inline float *layer_window_create(layer_comm on, size_t count, layer_window *window)
{
    float *base = NULL;
    const size_t bytes = (count * sizeof(float) + 63) / 64 * 64;
    MPI_Win_allocate((MPI_Aint)bytes, sizeof(float), MPI_INFO_NULL, on, &base, window);
    return base;
}
#endif

/* A plan's twin is the plain call: Open MPI 4 has no persistent one, and MPICH 4.0's allgather
 * gives wrong results. Ferry's own mpi.h makes the persistent call. */
#define layer_plan_input(plan, in) (in)
#define layer_plan_result(plan, out) (out)
#if defined(HAS_MPI_Allreduce_init) && defined(FERRY_MPI)
#define layer_plan_allreduce(on, in, out, n, plan) \
    MPI_Allreduce_init(in, out, FLOATS(n), MPI_SUM, on, MPI_INFO_NULL, plan)
#define layer_plan_allgather(on, in, out, n, plan) \
    MPI_Allgather_init(in, FLOATS(n), out, FLOATS(n), on, MPI_INFO_NULL, plan)
#define layer_plan_run(plan, plain_call) (MPI_Start(plan), layer_wait(plan))
#define layer_plan_free MPI_Request_free
#else
#define layer_plan_allreduce(on, in, out, n, plan) (void)(plan)
#define layer_plan_allgather(on, in, out, n, plan) (void)(plan)
#define layer_plan_run(plan, plain_call) plain_call
#define layer_plan_free(plan) (void)(plan)
#endif
