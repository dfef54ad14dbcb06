/* The exchange kernel, eager and by rendezvous, wherever buffers may lie.
 *
 * Calls follow each other with no wait on the host and reuse one pair of buffers, which the stream
 * fills just before each and spoils just after. A rank that touches a peer's too early or too late
 * gets a wrong result. */
#include "rig.h"

enum { CALLS_AT_ONCE = 6, RANKS_MAX = 8, MARGIN = 32 };

typedef struct {
    size_t room; /* for one buffer; each area holds two */
    ferry_window *window;
    CUdeviceptr outside;
} workbench;

static workbench open_workbench(trial *t)
{
    workbench bench = {.room = t->max_bytes * (size_t)t->size + 4 * MARGIN};
    CHECK_CUDA(cuMemAlloc(&bench.outside, 2 * bench.room));
    EXPECT_OK(ferry_window_create(t->comm, 2 * bench.room, &bench.window));
    return bench;
}

static void close_workbench(trial *t, const workbench *bench)
{
    EXPECT_OK(ferry_window_free(bench->window));
    CHECK_CUDA(cuMemFree(bench->outside));
}

/* Each rank's lies elsewhere. */
static char *draw_place(const trial *t, const workbench *bench, uint64_t seed)
{
    const uint64_t draw = mix(seed, (uint64_t)t->rank);
    char *const base =
        draw % 2 ? ferry_window_base(bench->window) : (char *)(uintptr_t)bench->outside;
    return base + (draw / 2 % 2 ? draw / 4 % 16 : 0);
}

static size_t draw_length(uint64_t seed, size_t longest)
{
    const size_t limits[] = {1, 40, longest / 4, longest, longest};
    return mix(seed, 1) % limits[seed % COUNT_OF(limits)];
}

/* ---- An alltoallv, of which the other collectives are special cases -------------------------- */

/* Returns a copy of the output and the bytes after it. Where `may_swap`, both directions of a pair
 * have one length, and some ranks work in place. */
static buffer *enqueue_alltoallv(trial *t, const workbench *bench, bool may_swap)
{
    const uint64_t seed = trial_random(t), me = (uint64_t)t->rank;
    size_t sent[RANKS_MAX] = {0}, received[RANKS_MAX] = {0}, in_bytes = 0, out_bytes = 0;
    for (uint64_t rank = 0; rank < (uint64_t)t->size; rank++) {
        const uint64_t both = mix(seed, 1U << me | 1U << rank);
        in_bytes += sent[rank] = draw_length(may_swap ? both : mix(both, me), t->max_bytes);
        out_bytes += received[rank] = draw_length(may_swap ? both : mix(both, rank), t->max_bytes);
    }
    buffer *const input = buffer_create(t, in_bytes, 0, 0);
    buffer *const result = buffer_create(t, out_bytes + MARGIN, 0, seed);
    uint8_t *share = input->model, *expected = result->model;
    for (uint64_t rank = 0; rank < (uint64_t)t->size; rank++) {
        fill_pattern(share, sent[rank], mix(seed, me * RANKS_MAX + rank));
        fill_pattern(expected, received[rank], mix(seed, rank * RANKS_MAX + me));
        share += sent[rank];
        expected += received[rank];
    }
    buffer_upload(t, input);

    char *const in = draw_place(t, bench, seed);
    char *const out =
        may_swap && mix(seed, me + 1) % 3 ? in : draw_place(t, bench, seed + 1) + bench->room;
    copy_in_stream(out, result->data, result->bytes, stream_of(t));
    copy_in_stream(in, input->data, in_bytes, stream_of(t));
    EXPECT_OK(ferry_alltoallv(t->comm, in, sent, NULL, out, received, NULL, FERRY_BYTE));
    copy_in_stream(result->data, out, result->bytes, stream_of(t));
    CHECK_CUDA(cuMemsetD8Async((uintptr_t)in, 0x3c, in_bytes, stream_of(t)));
    return result;
}

static void try_alltoallv(trial *t, bool may_swap)
{
    const workbench bench = open_workbench(t);
    for (int round = 0; round < 3; round++) {
        buffer *results[CALLS_AT_ONCE];
        for (size_t i = 0; i < CALLS_AT_ONCE; i++)
            results[i] = enqueue_alltoallv(t, &bench, may_swap);
        for (size_t i = 0; i < CALLS_AT_ONCE; i++)
            EXPECT_BUFFER(results[i]);
    }
    close_workbench(t, &bench);
}

CASE(alltoallv, .min_ranks = 2)
{
    try_alltoallv(t, false);
}

CASE(alltoallv_in_place, .min_ranks = 2)
{
    try_alltoallv(t, true);
}

/* ---- Groups --------------------------------------------------------------------------------- */

/* Returns what must have arrived once the group has ended. */
static buffer *add_to_ring(trial *t, size_t bytes, int tag)
{
    const buffer *const out = buffer_create(t, bytes, 0, mix((uint64_t)tag, (uint64_t)t->rank));
    buffer *const in = buffer_create(t, bytes, 0, 0);
    fill_pattern(in->model, bytes, mix((uint64_t)tag, (uint64_t)previous_rank(t)));
    EXPECT_OK(ferry_recv(t->comm, in->data, bytes, FERRY_BYTE, previous_rank(t), tag, NULL));
    EXPECT_OK(ferry_send(t->comm, out->data, bytes, FERRY_BYTE, next_rank(t), tag));
    return in;
}

/* The messages grow, so some use slots for the first time just after their numbers have wrapped.
 * There are more than one kernel's argument can take to the backlog. */
CASE(a_sender_waits_for_its_slots, .min_ranks = 2)
{
    enum { MESSAGES = 60 };
    buffer *results[MESSAGES];
    EXPECT_OK(ferry_group_start(t->comm));
    for (int i = 0; i < MESSAGES; i++)
        results[i] = add_to_ring(t, i < 7 ? 48 : i < 12 ? 6000 : i % 9 ? 100 : t->max_bytes, i);
    EXPECT_OK(ferry_group_end(t->comm));
    for (size_t i = 0; i < MESSAGES; i++)
        EXPECT_BUFFER(results[i]);
}

/* Rank 0's one group holds both ends of a chain of groups, so none of its channels may wait for
 * another. */
CASE(a_group_lasts_for_its_own_echo, .min_ranks = 2)
{
    enum { MESSAGES = 3 };
    const size_t bytes = t->max_bytes / MESSAGES;
    const buffer *const sent = buffer_create(t, MESSAGES * bytes, 0, 1);
    buffer *const echo = buffer_create(t, MESSAGES * bytes, 0, 0);
    memcpy(echo->model, sent->model, echo->bytes);
    EXPECT_OK(ferry_group_start(t->comm));
    for (size_t at = 0; at < echo->bytes; at += bytes)
        EXPECT_OK(
            ferry_recv(t->comm, echo->data + at, bytes, FERRY_BYTE, previous_rank(t), 0, NULL));
    if (t->rank > 0) {
        EXPECT_OK(ferry_group_end(t->comm));
        EXPECT_OK(ferry_group_start(t->comm));
    }
    for (size_t at = 0; at < echo->bytes; at += bytes)
        EXPECT_OK(ferry_send(t->comm, (t->rank == 0 ? sent : echo)->data + at, bytes, FERRY_BYTE,
                             next_rank(t), 0));
    EXPECT_OK(ferry_group_end(t->comm));
    EXPECT_BUFFER(echo);
}

CASE(a_refused_group_starts_nothing, .min_ranks = 2)
{
    char on_host[8];
    EXPECT_OK(ferry_group_start(t->comm));
    (void)add_to_ring(t, 8, 1);
    EXPECT_OK(ferry_send(t->comm, on_host, 8, FERRY_BYTE, next_rank(t), 0));
    EXPECT_STATUS(ferry_group_end(t->comm), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("not memory that this GPU can reach");

    EXPECT_OK(ferry_group_start(t->comm));
    for (int i = 0; i <= 16384; i++)
        EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, next_rank(t), 0));
    EXPECT_STATUS(ferry_group_end(t->comm), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("holds 16384 messages");

    EXPECT_OK(ferry_group_start(t->comm));
    buffer *const in = add_to_ring(t, 8, 2);
    EXPECT_OK(ferry_group_end(t->comm));
    EXPECT_BUFFER(in);
}

/* ---- Graphs --------------------------------------------------------------------------------- */

/* Rank 0 makes its calls directly. To its peers they are the same as those that they replay. */
CASE(every_collective_is_captured)
{
    call *calls[COLLECTIVE_COUNT];
    size_t count = 0;
    for (int kind = 0; kind < COLLECTIVE_COUNT; kind++) {
        if (kind == FERRY_SCAN || kind == FERRY_EXSCAN || kind == FERRY_REDUCE_SCATTERV)
            continue;
        const call_shape shape = {.collective = (ferry_collective)kind,
                                  .type = FERRY_INT32,
                                  .op = FERRY_SUM,
                                  .count = kind % 2 ? 7 : t->max_bytes / 4 / (size_t)t->size,
                                  .root = t->size - 1,
                                  .layout = LAYOUT_REVERSED,
                                  .seed = (uint64_t)kind};
        calls[count++] = call_prepare(t, t->comm, &shape);
    }
    const bool replays = t->rank > 0 || t->size == 1;
    capture_begin(t);
    for (size_t i = 0; i < count; i++)
        EXPECT_OK(call_start(calls[i], NULL));
    CUgraphExec graph = capture_end(t);
    for (int round = 0; round < 2; round++) {
        if (replays)
            CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
        for (size_t i = 0; i < count && !replays; i++)
            EXPECT_OK(call_start(calls[i], NULL));
    }
    for (size_t i = 0; i < count; i++)
        call_finish(t, calls[i]);
    CHECK_CUDA(cuGraphExecDestroy(graph));
}

/* Each replay passes a vector two ranks on: by a group of two messages, and then by lone ones. */
CASE(messages_are_captured, .min_ranks = 2)
{
    enum { REPLAYS = 5 };
    const size_t count = t->max_bytes / 4, first = 3, rest = count - first;
    buffer *const b = floats_create(t, count, (float)t->rank);
    float *const data = (float *)b->data, *const relay = (float *)floats_create(t, count, -1)->data;
    capture_begin(t);
    EXPECT_OK(ferry_group_start(t->comm));
    EXPECT_OK(ferry_send(t->comm, data, first, FERRY_FLOAT32, next_rank(t), 0));
    EXPECT_OK(ferry_send(t->comm, data + first, rest, FERRY_FLOAT32, next_rank(t), 1));
    EXPECT_OK(ferry_recv(t->comm, relay, first, FERRY_FLOAT32, previous_rank(t), 0, NULL));
    EXPECT_OK(ferry_recv(t->comm, relay + first, rest, FERRY_FLOAT32, previous_rank(t), 1, NULL));
    EXPECT_OK(ferry_group_end(t->comm));
    for (int turn = 0; turn < 2; turn++)
        EXPECT_OK(turn == (t->rank > 0)
                      ? ferry_send(t->comm, relay, count, FERRY_FLOAT32, next_rank(t), 2)
                      : ferry_recv(t->comm, data, count, FERRY_FLOAT32, previous_rank(t), 2, NULL));
    CUgraphExec graph = capture_end(t);
    for (int replay = 0; replay < REPLAYS; replay++)
        CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
    floats_model(b, (float)((t->rank + 2 * REPLAYS * (t->size - 1)) % t->size));
    EXPECT_BUFFER(b);
    CHECK_CUDA(cuGraphExecDestroy(graph));
}

/* Rank 0 comes late, first to a replay and then to a direct call. */
CASE(a_barrier_holds_the_stream_and_the_host, .min_ranks = 2)
{
    capture_begin(t);
    EXPECT_OK(ferry_barrier(t->comm));
    CUgraphExec graph = capture_end(t);
    ferry_request *request = NULL;
    if (t->rank > 0) {
        CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
        sleep_milliseconds(100);
        EXPECT_EQUAL(cuStreamQuery(stream_of(t)), CUDA_ERROR_NOT_READY);
    }
    EXPECT_OK(ferry_barrier(t->host));
    if (t->rank == 0)
        CHECK_CUDA(cuGraphLaunch(graph, stream_of(t)));
    CHECK_CUDA(cuStreamSynchronize(stream_of(t)));

    if (t->rank > 0) {
        EXPECT_OK(ferry_ibarrier(t->comm, &request));
        sleep_milliseconds(50);
        EXPECT_STATUS(ferry_test(&request, NULL), FERRY_AGAIN);
    }
    EXPECT_OK(ferry_barrier(t->host));
    if (t->rank == 0)
        EXPECT_OK(ferry_ibarrier(t->comm, &request));
    EXPECT_OK(ferry_wait(&request, NULL));
    CHECK_CUDA(cuGraphExecDestroy(graph));
}
