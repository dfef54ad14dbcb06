/* Each kernel by itself, with all its types and operations and wherever buffers may lie.
 *
 * Calls follow each other with no wait on the host and reuse one pair of buffers, which the stream
 * fills just before each and spoils just after. A rank that touches a peer's too early or too late
 * gets a wrong result. */
#include "rig.h"

enum { CALLS_AT_ONCE = 6, MARGIN = 64 };

typedef enum {
    ALIGNED,
    MISALIGNED,      /* in and out alike, and equally on all ranks */
    UNEQUAL_SKEW,    /* in and out differently */
    UNEQUAL_OFFSETS, /* differently on each rank */
    OTHER_WINDOW,    /* on one rank, at the same offset */
    ONE_OUTSIDE,     /* one rank's are in no window of the communicator */
    ALL_OUTSIDE,
    PLACEMENT_COUNT
} placement;

typedef struct {
    ferry_collective collective;
    const char *kernel;
    bool switch_sums;
    size_t room; /* for one buffer with its margins; each of the three areas holds two */
    ferry_window *windows[2];
    CUdeviceptr outside;
} workbench;

typedef struct {
    ferry_type type;
    ferry_op op;
    size_t count;
    int root;
    placement where;
    bool in_place;
    buffer *input, *result; /* the result has a margin on each side */
} attempt;

static size_t draw_count(trial *t, const workbench *bench, size_t size)
{
    const collective_traits traits = traits_of(bench->collective);
    const size_t shares = traits.in_shares || traits.out_shares ? (size_t)t->size : 1;
    const size_t most = t->max_bytes / shares / size;
    const size_t limits[] = {4, 40, 300, most};
    const size_t limit = limits[trial_below(t, COUNT_OF(limits))];
    return 1 + trial_below(t, limit < most ? limit : most);
}

static void make_input(const workbench *bench, const attempt *a, int rank, size_t index,
                       uint64_t seed, void *element)
{
    const value_kind values = seed % 4 == 0        ? VALUES_SPECIAL
                              : bench->switch_sums ? VALUES_EXACT
                                                   : VALUES_ROUGH;
    reference_input(a->type, a->op, values, rank, mix(mix(seed, index), (uint64_t)rank), element);
}

static void make_data(trial *t, const workbench *bench, attempt *a)
{
    const uint64_t seed = trial_random(t);
    const size_t size = reference_size(a->type), ranks = (size_t)t->size;
    const size_t inputs = a->count * (bench->collective == FERRY_REDUCE_SCATTER ? ranks : 1);
    const size_t outputs = a->count * (bench->collective == FERRY_ALLGATHER ? ranks : 1);
    a->input = buffer_create(t, inputs * size, 0, 0);
    a->result = buffer_create(t, MARGIN + outputs * size + MARGIN, 0, seed);
    for (size_t i = 0; i < inputs; i++)
        make_input(bench, a, t->rank, i, seed, a->input->model + i * size);
    buffer_upload(t, a->input);

    const size_t first = bench->collective == FERRY_REDUCE_SCATTER ? t->rank * a->count : 0;
    for (size_t i = 0; i < outputs && (bench->collective != FERRY_REDUCE || t->rank == a->root);
         i++) {
        uint64_t column[8];
        uint8_t *const result = a->result->model + MARGIN + i * size;
        if (!traits_of(bench->collective).reduces) {
            make_input(bench, a, a->root + (int)(i / a->count), i % a->count, seed, result);
            continue;
        }
        for (int rank = 0; rank < t->size; rank++)
            make_input(bench, a, rank, first + i, seed, (uint8_t *)column + rank * size);
        reference_reduce(a->type, a->op, column, t->size, result);
    }
}

static void place(trial *t, const workbench *bench, const attempt *a, char **in, char **out)
{
    const size_t size = reference_size(a->type), share = t->rank * a->count * size;
    const bool odd_one = t->rank == (int)trial_below(t, (size_t)t->size);
    const size_t skew = a->where == ALIGNED ? 0 : size * trial_below(t, 16 / size);
    char *base = ferry_window_base(bench->windows[a->where == OTHER_WINDOW && odd_one]);
    if (a->where == ALL_OUTSIDE || (a->where == ONE_OUTSIDE && odd_one))
        base = (char *)(uintptr_t)bench->outside;
    *in = base + MARGIN + skew + (a->where == UNEQUAL_OFFSETS ? t->rank * size : 0);
    *out = *in + bench->room + (a->where == UNEQUAL_SKEW ? size : 0);
    if (a->in_place && bench->collective == FERRY_ALLGATHER)
        *in = *out + share;
    else if (a->in_place)
        *out = *in + (bench->collective == FERRY_REDUCE_SCATTER ? share : 0);
}

static void enqueue(trial *t, const workbench *bench, const attempt *a)
{
    char *in, *out;
    place(t, bench, a, &in, &out);
    const size_t bytes = a->result->bytes;
    /* In place, the neighbours of a reduce-scatter's share are the input and not the margins. */
    const size_t skipped = a->in_place && bench->collective == FERRY_REDUCE_SCATTER ? MARGIN : 0;
    copy_in_stream(out - MARGIN, a->result->data, bytes, stream_of(t));
    copy_in_stream(in, a->input->data, a->input->bytes, stream_of(t));
    if (bench->collective == FERRY_ALLREDUCE)
        EXPECT_OK(ferry_allreduce(t->comm, in, out, a->count, a->type, a->op));
    else if (bench->collective == FERRY_ALLGATHER)
        EXPECT_OK(ferry_allgather(t->comm, in, out, a->count, a->type));
    else if (bench->collective == FERRY_REDUCE)
        EXPECT_OK(ferry_reduce(t->comm, in, out, a->count, a->type, a->op, a->root));
    else if (bench->collective == FERRY_BCAST)
        EXPECT_OK(ferry_bcast(t->comm, out, a->count, a->type, a->root));
    else
        EXPECT_OK(ferry_reduce_scatter(t->comm, in, out, a->count, a->type, a->op));
    copy_in_stream(a->result->data + skipped, out - MARGIN + skipped, bytes - 2 * skipped,
                   stream_of(t));
    CHECK_CUDA(cuMemsetD8Async((uintptr_t)in, 0x3c, a->input->bytes, stream_of(t)));
}

static void check(trial *t, const workbench *bench, attempt *a)
{
    trial_note(t, "%s with %zu %s, %s, placement %d%s", bench->kernel, a->count,
               ferry_type_name(a->type), ferry_op_name(a->op), a->where,
               a->in_place ? ", in place" : "");
    const size_t size = reference_size(a->type);
    const uint8_t *const actual = buffer_download(t, a->result);
    for (size_t at = MARGIN; at < a->result->bytes - MARGIN; at += size)
        if (reference_equivalent(a->type, actual + at, a->result->model + at))
            memcpy(a->result->model + at, actual + at, size);
    EXPECT_BUFFER(a->result);
    buffer_free(t, a->input);
    buffer_free(t, a->result);
}

static bool is_picked(trial *t, const workbench *bench, const attempt *a)
{
    ferry_choice choice;
    EXPECT_OK(ferry_explain(t->comm, bench->collective, a->count, a->type, a->op, &choice));
    choice.algorithm[strcspn(choice.algorithm, " ")] = '\0';
    return strcmp(choice.algorithm, bench->kernel) == 0;
}

static const ferry_type types[] = {
    FERRY_FLOAT32, FERRY_FLOAT16, FERRY_BFLOAT16, FERRY_FLOAT8_E4M3, FERRY_FLOAT8_E5M2,
    FERRY_FLOAT64, FERRY_INT32,   FERRY_UINT32,   FERRY_INT64,       FERRY_UINT64};
static const ferry_op ops[] = {FERRY_SUM, FERRY_AVG, FERRY_MIN, FERRY_MAX};

/* 42 calls are every pair of type and operation, and every placement in and out of place. */
static attempt nth_attempt(trial *t, const workbench *bench, size_t n)
{
    attempt a = {.type = types[n % COUNT_OF(types)],
                 .op = ops[n / COUNT_OF(types) % COUNT_OF(ops)],
                 .where = n % PLACEMENT_COUNT,
                 .in_place = n / PLACEMENT_COUNT % 2};
    a.count = draw_count(t, bench, reference_size(a.type));
    if (traits_of(bench->collective).rooted) {
        a.root = (int)trial_below(t, (size_t)t->size);
        a.in_place = bench->collective == FERRY_BCAST || (a.in_place && t->rank == a.root);
    }
    if (bench->switch_sums) { /* it has only these three, and must not be given any other */
        EXPECT_EQUAL(is_picked(t, bench, &a), n % 40 < 3);
        a.type = types[n % 3];
        a.op = FERRY_SUM;
        a.count = draw_count(t, bench, reference_size(a.type));
    }
    EXPECT(is_picked(t, bench, &a));
    make_data(t, bench, &a);
    return a;
}

static void try_kernel(trial *t, ferry_collective collective, const char *kernel)
{
    workbench bench = {.collective = collective,
                       .kernel = kernel,
                       .switch_sums = strstr(kernel, "LDMC") != NULL,
                       .room = (t->max_bytes / 16 + 32) * 16};
    EXPECT(ferry_comm_is_direct(t->comm));
    CHECK_CUDA(cuMemAlloc(&bench.outside, 2 * bench.room));
    for (int i = 0; i < 2; i++)
        EXPECT_OK(ferry_window_create(t->comm, 2 * bench.room, &bench.windows[i]));
    for (size_t n = 0; n < 42; n += CALLS_AT_ONCE) {
        attempt attempts[CALLS_AT_ONCE];
        for (size_t i = 0; i < CALLS_AT_ONCE; i++)
            attempts[i] = nth_attempt(t, &bench, n + i);
        for (size_t i = 0; i < CALLS_AT_ONCE; i++)
            enqueue(t, &bench, &attempts[i]);
        for (size_t i = 0; i < CALLS_AT_ONCE; i++)
            check(t, &bench, &attempts[i]);
    }
    for (int i = 0; i < 2; i++)
        EXPECT_OK(ferry_window_free(bench.windows[i]));
    CHECK_CUDA(cuMemFree(bench.outside));
}

#define KERNEL_CASE(collective, COLLECTIVE, name)                                             \
    CASE(collective##_##name, .min_ranks = 2, .settings = "cudasym." #collective " = " #name) \
    {                                                                                         \
        try_kernel(t, COLLECTIVE, #name);                                                     \
    }

KERNEL_CASE(allreduce, FERRY_ALLREDUCE, AGxLL_R)
KERNEL_CASE(allreduce, FERRY_ALLREDUCE, AGxLLMC_R)
KERNEL_CASE(allreduce, FERRY_ALLREDUCE, RSxLD_AGxST)
KERNEL_CASE(allreduce, FERRY_ALLREDUCE, RSxLDMC_AGxSTMC)
KERNEL_CASE(allgather, FERRY_ALLGATHER, LL)
KERNEL_CASE(allgather, FERRY_ALLGATHER, LLMC)
KERNEL_CASE(allgather, FERRY_ALLGATHER, ST)
KERNEL_CASE(allgather, FERRY_ALLGATHER, STMC)
KERNEL_CASE(reduce_scatter, FERRY_REDUCE_SCATTER, LL)
KERNEL_CASE(reduce_scatter, FERRY_REDUCE_SCATTER, LD)
KERNEL_CASE(reduce_scatter, FERRY_REDUCE_SCATTER, LDMC)
KERNEL_CASE(reduce, FERRY_REDUCE, LL)
KERNEL_CASE(reduce, FERRY_REDUCE, LD)
KERNEL_CASE(bcast, FERRY_BCAST, LL)
KERNEL_CASE(bcast, FERRY_BCAST, ST)

/* The header forbids it, but it must not cost the GPU. */
CASE(survive_misaligned_elements, .min_ranks = 2, .settings = "cudasym.allreduce = RSxLD_AGxST")
{
    enum { COUNT = 50 };
    buffer *const b = floats_create(t, COUNT, 1);
    ferry_window *window = NULL;
    EXPECT_OK(ferry_window_create(t->comm, b->bytes + 1, &window));
    char *const odd = (char *)ferry_window_base(window) + 1;
    copy_in_stream(odd, b->data, b->bytes, stream_of(t));
    EXPECT_OK(ferry_allreduce(t->comm, odd, odd, COUNT, FERRY_FLOAT32, FERRY_SUM));
    copy_in_stream(b->data, odd, b->bytes, stream_of(t));
    floats_model(b, (float)t->size);
    EXPECT_BUFFER(b);
    EXPECT_OK(ferry_window_free(window));
}

/* Every pair of 8-bit floats, so every way of rounding them, against the host's very bits. */
CASE(round_as_the_host_does, .promise = 7, .settings = "reproducible = on")
{
    enum { BYTES = 1 << 16 };
    for (size_t n = 0; n < 6 * 2; n++) {
        const ferry_type type = types[n / 2];
        const size_t count = BYTES / reference_size(type);
        buffer *const b = buffer_create(t, BYTES, 0, mix(n, (uint64_t)t->rank));
        for (size_t i = 0; i < BYTES && count == BYTES && t->rank < 2; i++)
            b->model[i] = (uint8_t)(i >> 8 * t->rank);
        buffer_upload(t, b);
        trial_note(t, "%s of %s", ferry_op_name(ops[n % 2]), ferry_type_name(type));
        EXPECT_OK(ferry_allreduce(t->host, b->model, b->model, count, type, ops[n % 2]));
        EXPECT_OK(ferry_allreduce(t->comm, b->data, b->data, count, type, ops[n % 2]));
        EXPECT_BUFFER(b);
        buffer_free(t, b);
    }
}
