/* The calls of layer.h, through ferry.h. */
#include <ferry/ferry.h>

typedef ferry_comm *layer_comm;
typedef ferry_request *layer_request;
typedef ferry_op layer_op;
typedef size_t layer_count;
typedef ferry_window *layer_window;
typedef ferry_plan *layer_plan;

static inline void must(ferry_status status)
{
    if (status != FERRY_OK)
        fail(ferry_last_error());
}

#define FLOATS(count) count, FERRY_FLOAT32
#define LAYER_SUM FERRY_SUM
#define LAYER_IN_PLACE(data) (data)
#define layer_rank ferry_rank
#define layer_size ferry_size

#ifdef HAS_ferry_alloc
#define layer_alloc(on, bytes, memory) must(ferry_alloc(on, bytes, memory))
#define layer_free(on, memory) must(ferry_free(on, memory))
#endif

/* ---- Messages ------------------------------------------------------------------------------- */

#define layer_send(on, data, n, to, tag) must(ferry_send(on, data, FLOATS(n), to, tag))
#define layer_ssend(on, data, n, to, tag) must(ferry_ssend(on, data, FLOATS(n), to, tag))
#define layer_recv(on, data, n, from, tag) must(ferry_recv(on, data, FLOATS(n), from, tag, NULL))
#define layer_isend(on, data, n, to, tag, at) must(ferry_isend(on, data, FLOATS(n), to, tag, at))
#define layer_irecv(on, data, n, from, tag, at) \
    must(ferry_irecv(on, data, FLOATS(n), from, tag, at))
#define layer_wait(at) must(ferry_wait(at, NULL))
#define layer_waitall(n, requests) must(ferry_waitall((size_t)(n), requests, NULL))

static inline void layer_sendrecv(layer_comm on, const float *in, int to, float *out, int from,
                                  size_t count)
{
    layer_request request;
    layer_irecv(on, out, count, from, 0, &request);
    layer_send(on, in, count, to, 0);
    layer_wait(&request);
}

static inline bool has_ended(ferry_status status)
{
    if (status != FERRY_AGAIN)
        must(status);
    return status == FERRY_OK;
}

#define layer_test(at) has_ended(ferry_test(at, NULL))

static inline int layer_waitany(int n, layer_request *requests)
{
    size_t index = 0;
    must(ferry_waitany((size_t)n, requests, &index, NULL));
    return (int)index;
}

/* Returns the source. */
static inline int layer_probe_any(layer_comm on, int tag, size_t *count)
{
    ferry_message got;
    must(ferry_probe(on, FERRY_ANY_SOURCE, tag, &got));
    *count = got.bytes / sizeof(float);
    return got.source;
}

/* The patterns never leave enough unread for a micro message to be refused. */
#define layer_micro_send(on, data, n, to) must(ferry_micro_send(on, data, (n) * sizeof(float), to))

static inline bool layer_micro_recv(layer_comm on, float *data, size_t count)
{
    return has_ended(ferry_micro_recv(on, data, count * sizeof(float), NULL));
}

/* ---- Collectives ---------------------------------------------------------------------------- */

#define EITHER(name, at, ...) \
    must((at) ? ferry_i##name(__VA_ARGS__, at) : ferry_##name(__VA_ARGS__))
#define layer_barrier(on, at) EITHER(barrier, at, on)
#define layer_bcast(on, data, n, root, at) EITHER(bcast, at, on, data, FLOATS(n), root)
#define layer_allreduce(on, in, out, n, op, at) EITHER(allreduce, at, on, in, out, FLOATS(n), op)
#define layer_reduce(on, in, out, n, root, at) \
    EITHER(reduce, at, on, in, out, FLOATS(n), FERRY_SUM, root)
#define layer_scan(on, in, out, n, at) EITHER(scan, at, on, in, out, FLOATS(n), FERRY_SUM)
#define layer_exscan(on, in, out, n, at) EITHER(exscan, at, on, in, out, FLOATS(n), FERRY_SUM)
#define layer_reduce_scatter(on, in, out, n, at) \
    EITHER(reduce_scatter, at, on, in, out, FLOATS(n), FERRY_SUM)
#define layer_allgather(on, in, out, n, at) EITHER(allgather, at, on, in, out, FLOATS(n))
#define layer_alltoall(on, in, out, n, at) EITHER(alltoall, at, on, in, out, FLOATS(n))
#define layer_gather(on, in, out, n, root, at) EITHER(gather, at, on, in, out, FLOATS(n), root)
#define layer_scatter(on, in, out, n, root, at) EITHER(scatter, at, on, in, out, FLOATS(n), root)
#define layer_reduce_scatterv(on, in, out, counts, at) \
    EITHER(reduce_scatterv, at, on, in, out, counts, FERRY_FLOAT32, FERRY_SUM)
#define layer_allgatherv(on, in, n, out, counts, offsets, at) \
    EITHER(allgatherv, at, on, in, n, out, counts, offsets, FERRY_FLOAT32)
#define layer_gatherv(on, in, n, out, counts, offsets, root, at) \
    EITHER(gatherv, at, on, in, n, out, counts, offsets, FERRY_FLOAT32, root)
#define layer_scatterv(on, in, counts, offsets, out, n, root, at) \
    EITHER(scatterv, at, on, in, counts, offsets, out, FLOATS(n), root)
#define layer_alltoallv(on, in, out, counts, offsets, at) \
    EITHER(alltoallv, at, on, in, counts, offsets, out, counts, offsets, FERRY_FLOAT32)

/* These two allocate what they return, for free(). */
static inline float *layer_bcast_unknown(layer_comm on, const float *in, size_t count, int root)
{
    void *out = NULL;
    must(ferry_bcast_alloc(on, in, count, &out, &count, FERRY_FLOAT32, root));
    return out;
}

static inline float *layer_allgather_unknown(layer_comm on, const float *in, size_t count)
{
    void *out = NULL;
    size_t counts[RANKS_MAX];
    must(ferry_allgather_alloc(on, in, count, &out, counts, FERRY_FLOAT32));
    return out;
}

static inline void user_sum(const void *left, void *right, size_t count, ferry_type type,
                            void *context)
{
    (void)type;
    (void)context;
    add_floats(left, right, count);
}

#define layer_op_create(op) must(ferry_op_create("user sum", user_sum, NULL, op))
#define layer_op_free(op) must(ferry_op_free(*(op)))

/* ---- Communicators, windows and plans ------------------------------------------------------- */

#define layer_split(on, color, key, part) must(ferry_comm_split(on, color, key, part))
#define layer_dup(on, copy) must(ferry_comm_dup(on, copy))
#define layer_comm_free(comm) must(ferry_comm_free(*(comm)))
#ifdef HAS_ferry_comm_create
#define LAYER_HAS_CREATE
#define layer_create(on, ranks, n, made) must(ferry_comm_create(on, ranks, n, 0, made))
#endif

#define LAYER_HAS_WINDOWS
#define layer_window_free(window) must(ferry_window_free(*(window)))
#define layer_fence(window) must(ferry_fence(window))
#define layer_put(window, data, n, rank, offset) \
    must(ferry_put(window, data, (n) * sizeof(float), rank, (offset) * sizeof(float)))
#define layer_get(window, data, n, rank, offset) \
    must(ferry_get(window, data, (n) * sizeof(float), rank, (offset) * sizeof(float)))

static inline float *layer_window_create(layer_comm on, size_t count, layer_window *window)
{
    must(ferry_window_create(on, count * sizeof(float), window));
    return ferry_window_base(*window);
}

#ifdef HAS_ferry_flush
#define LAYER_HAS_FLUSHES
#define layer_lock_all(window) (void)(window)
#define layer_unlock_all(window) (void)(window)
#define layer_flush(window, rank) must(ferry_flush(window, rank))
#define layer_fetch_add(window, more, old, rank) \
    must(ferry_fetch_op(window, more, old, 1, FERRY_INT64, FERRY_SUM, rank, 0))
#endif

/* A plan has buffers of its own, in place of `in` and `out`. */
#define layer_plan_allreduce(on, in, out, n, plan) \
    must(ferry_plan_allreduce(on, FLOATS(n), FERRY_SUM, plan))
#define layer_plan_allgather(on, in, out, n, plan) must(ferry_plan_allgather(on, FLOATS(n), plan))
#define layer_plan_input(plan, in) ferry_plan_input(plan)
#define layer_plan_result(plan, out) ferry_plan_result(plan)
#define layer_plan_run(plan, plain_call) \
    (must(ferry_plan_start(*(plan))), must(ferry_plan_wait(*(plan))))
#define layer_plan_free(plan) must(ferry_plan_free(*(plan)))
