/* Puts, gets and fences, and window memory as the buffer of other calls. */
#include "failure.h"

#include <string.h>

static ferry_window *create(trial *t, ferry_comm *comm, size_t bytes)
{
    ferry_window *window = NULL;
    EXPECT_OK(ferry_window_create(comm, bytes, &window));
    EXPECT_EQUAL(ferry_window_size(window), bytes);
    EXPECT(ferry_window_base(window) != NULL);
    EXPECT_EQUAL((uintptr_t)ferry_window_base(window) % 64, 0);
    return window;
}

/* Collective: that rank's whole window holds `model`. A get also reads a device's. */
static void expect_window(trial *t, ferry_window *window, int rank, const void *model)
{
    buffer *copy = buffer_create(t, ferry_window_size(window), 0, 99);
    memcpy(copy->model, model, copy->bytes);
    EXPECT_OK(ferry_get(window, copy->data, copy->bytes, rank, 0));
    EXPECT_OK(ferry_fence(window));
    EXPECT_BUFFER(copy);
    buffer_free(t, copy);
}

CASE(start_as_zeros, .promise = 0)
{
    const size_t sizes[] = {0, 1, 5000, 5000};
    const uint8_t *zeros = trial_allocate(t, 5000, 1);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        ferry_window *window = create(t, t->comm, sizes[i]);
        expect_window(t, window, next_rank(t), zeros);
        buffer *dirt = buffer_create(t, sizes[i], 0, 1); /* for the next, in the same memory */
        EXPECT_OK(ferry_put(window, dirt->data, dirt->bytes, next_rank(t), 0));
        EXPECT_OK(ferry_window_free(window));
    }
    EXPECT_OK(ferry_window_free(NULL));
}

CASE(puts_and_gets_of_any_length, .promise = 0)
{
    const size_t size = (t->size <= 4 ? t->max_bytes : 20000) + 8;
    const size_t lengths[] = {1, 7, 512, 513, 4096, size - 8, size};
    ferry_window *window = create(t, t->comm, size);
    uint8_t *model = trial_allocate(t, size, 1); /* of the next rank's */
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        const size_t offset = trial_below(t, size - lengths[i] + 1);
        trial_note(t, "%zu bytes at %zu", lengths[i], offset);
        buffer *from = buffer_create(t, lengths[i], i, mix(t->rank, i));
        buffer *to = buffer_create(t, lengths[i], 3, 0);
        EXPECT_OK(ferry_put(window, from->data, from->bytes, next_rank(t), offset));
        EXPECT_OK(ferry_fence(window));
        EXPECT_BUFFER(from);
        memcpy(model + offset, from->model, from->bytes);

        fill_pattern(to->model, to->bytes, mix(previous_rank(t), i));
        EXPECT_OK(ferry_get(window, to->data, to->bytes, t->rank, offset));
        expect_window(t, window, next_rank(t), model);
        EXPECT_BUFFER(to);
        buffer_free(t, from);
        buffer_free(t, to);
    }
    EXPECT_OK(ferry_window_free(window));
}

CASE(a_batch_reaches_every_rank, .promise = 0)
{
    enum { PIECE = 8 };
    const size_t pieces = 1 + 400 / t->size, share = pieces * PIECE, n = pieces * t->size;
    ferry_window *window = create(t, t->comm, share * t->size);
    buffer *from = buffer_create(t, share, 0, t->rank);
    ferry_put_entry *puts = trial_allocate(t, n, sizeof *puts);
    for (size_t i = 0; i < n; i++) {
        const size_t at = i / t->size * PIECE;
        puts[i] = (ferry_put_entry){from->data + at, PIECE, i % t->size, (t->rank * share) + at};
    }
    EXPECT_OK(ferry_put_batch(window, n, puts));
    memset(puts, 0, n * sizeof *puts); /* it owns the buffers, but not their list */
    EXPECT_OK(ferry_put_batch(window, 0, NULL));
    EXPECT_OK(ferry_fence(window));

    uint8_t *model = trial_allocate(t, t->size, share);
    for (int rank = 0; rank < t->size; rank++)
        fill_pattern(model + (rank * share), share, rank);
    expect_window(t, window, t->rank, model);
    EXPECT_OK(ferry_window_free(window));
}

CASE(hundreds_of_accesses_in_one_epoch, .promise = 0)
{
    enum { PIECE = 600 };
    const size_t pieces = t->size <= 4 ? 300 : 10, half = pieces * PIECE;
    ferry_window *window = create(t, t->comm, 2 * half);
    buffer *from = buffer_create(t, half, 0, t->rank);
    buffer *to = buffer_create(t, half, 0, 99);
    EXPECT_OK(ferry_put(window, from->data, half, t->rank, 0));
    EXPECT_OK(ferry_fence(window));
    for (size_t at = 0; at < half; at += PIECE) {
        EXPECT_OK(ferry_get(window, to->data + at, PIECE, next_rank(t), at));
        EXPECT_OK(ferry_put(window, from->data + at, PIECE, next_rank(t), half + at));
    }
    EXPECT_OK(ferry_fence(window));
    fill_pattern(to->model, half, next_rank(t));
    EXPECT_BUFFER(to);

    uint8_t *model = trial_allocate(t, 2, half);
    fill_pattern(model, half, t->rank);
    fill_pattern(model + half, half, previous_rank(t));
    expect_window(t, window, t->rank, model);
    EXPECT_OK(ferry_window_free(window));
}

CASE(fences_order_loads_and_stores, .promise = 0, .host_only = true)
{
    ferry_window *window = create(t, t->comm, 4 * sizeof(int64_t));
    int64_t *slots = ferry_window_base(window); /* two to put to and two to get from, in turns */
    for (int64_t round = 1; round <= 12; round++) {
        const int64_t mine = (round * 1000) + t->rank;
        const size_t now = round % 2, before = 1 - now;
        int64_t got = -1;
        slots[2 + now] = mine;
        EXPECT_OK(ferry_put(window, &mine, sizeof mine, next_rank(t), now * sizeof mine));
        EXPECT_OK(ferry_get(window, &got, sizeof got, next_rank(t), (2 + before) * sizeof got));
        EXPECT_OK(ferry_fence(window));
        EXPECT_EQUAL(slots[now], (round * 1000) + previous_rank(t));
        EXPECT_EQUAL(got, round == 1 ? 0 : ((round - 1) * 1000) + next_rank(t));
    }
    EXPECT_OK(ferry_window_free(window));
}

CASE(out_of_bounds_starts_nothing, .promise = 2)
{
    enum { SIZE = 100 };
    ferry_window *window = create(t, t->comm, SIZE);
    buffer *b = buffer_create(t, SIZE + 1, 0, 1);
    const ferry_put_entry wrong[] = {
        {b->data, SIZE + 1, 0, 0}, {b->data, 1, 0, SIZE},     {b->data, 0, 0, SIZE + 1},
        {b->data, 2, 0, SIZE_MAX}, {b->data, SIZE_MAX, 0, 2}, {b->data, 1, t->size, 0},
        {b->data, 1, -1, 0},       {NULL, 1, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        const ferry_put_entry w = wrong[i], batch[] = {{b->data, 1, t->rank, 0}, w};
        trial_note(t, "access %zu", i);
        EXPECT_STATUS(ferry_put(window, w.from, w.bytes, w.rank, w.offset), FERRY_ERR_ARGUMENT);
        EXPECT_STATUS(ferry_get(window, (void *)w.from, w.bytes, w.rank, w.offset),
                      FERRY_ERR_ARGUMENT);
        EXPECT_STATUS(ferry_put_batch(window, 2, batch), FERRY_ERR_ARGUMENT);
        EXPECT_ERROR_SAYS("entry 1");
    }
    EXPECT_STATUS(ferry_put_batch(window, 1, NULL), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_fence(NULL), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_window_create(t->comm, 1, NULL), FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_put(window, NULL, 0, 0, SIZE));
    EXPECT_OK(ferry_fence(window));
    expect_window(t, window, t->rank, trial_allocate(t, SIZE, 1));
    EXPECT_BUFFER(b);
    EXPECT_OK(ferry_window_free(window));
}

CASE(two_outlive_their_split_communicator, .promise = 0, .host_only = true)
{
    ferry_comm *part;
    EXPECT_OK(ferry_comm_split(t->comm, t->rank % 2, -t->rank, &part));
    const int size = ferry_size(part), rank = ferry_rank(part);
    ferry_window *windows[2] = {create(t, part, sizeof(int)), create(t, part, sizeof(int))};
    EXPECT_OK(ferry_comm_free(part));
    const int values[2] = {rank + 100, rank + 200};
    for (int i = 0; i < 2; i++)
        EXPECT_OK(ferry_put(windows[i], &values[i], sizeof(int), (rank + 1) % size, 0));
    for (int i = 1; i >= 0; i--) {
        EXPECT_OK(ferry_fence(windows[i]));
        EXPECT_EQUAL(*(int *)ferry_window_base(windows[i]),
                     ((rank + size - 1) % size) + (100 * (i + 1)));
        EXPECT_OK(ferry_window_free(windows[i]));
    }
}

/* ---- As the buffers of other calls ---------------------------------------------------------- */

/* `in` and `out` have room for `count` values of each rank. */
static void communicate(trial *t, ferry_comm *comm, uint32_t *in, uint32_t *out, size_t count)
{
    const uint32_t size = ferry_size(comm), rank = ferry_rank(comm);
    for (size_t i = 0; i < count * size; i++)
        in[i] = (i * 7) + rank;
    EXPECT_OK(ferry_allreduce(comm, in, out, count, FERRY_UINT32, FERRY_SUM));
    for (size_t i = 0; i < count; i++)
        EXPECT_EQUAL(out[i], (uint32_t)((i * 7 * size) + (size * (size - 1) / 2)));
    EXPECT_OK(ferry_allgather(comm, in, out, count, FERRY_UINT32));
    for (size_t i = 0; i < count * size; i++)
        EXPECT_EQUAL(out[i], (i % count * 7) + (i / count));
    EXPECT_OK(ferry_alltoall(comm, in, out, count, FERRY_UINT32));
    for (size_t i = 0; i < count * size; i++)
        EXPECT_EQUAL(out[i], (((rank * count) + (i % count)) * 7) + (i / count));

    ferry_request *send;
    EXPECT_OK(ferry_isend(comm, in, count, FERRY_UINT32, (rank + 1) % size, 0, &send));
    EXPECT_OK(ferry_recv(comm, out, count, FERRY_UINT32, (rank + size - 1) % size, 0, NULL));
    EXPECT_OK(ferry_wait(&send, NULL));
    for (size_t i = 0; i < count; i++)
        EXPECT_EQUAL(out[i], (i * 7) + ((rank + size - 1) % size));

    EXPECT_OK(ferry_bcast(comm, in, count, FERRY_UINT32, size - 1));
    EXPECT_OK(ferry_allreduce(comm, in, in, count, FERRY_UINT32, FERRY_SUM));
    for (size_t i = 0; i < count; i++)
        EXPECT_EQUAL(in[i], (uint32_t)(((i * 7) + size - 1) * size));
}

CASE(memory_mixes_with_the_heap_on_any_split, .promise = 0, .host_only = true)
{
    const size_t count = t->max_bytes / sizeof(uint32_t) / t->size / (t->size > 4 ? 4 : 1);
    const size_t half = (count * t->size) + t->size; /* each rank starts at another offset */
    ferry_window *window = create(t, t->comm, 2 * half * sizeof(uint32_t));
    uint32_t *shared = (uint32_t *)ferry_window_base(window) + t->rank;
    uint32_t *heap = trial_allocate(t, 2 * half, sizeof(uint32_t));
    uint32_t *mixed = t->rank == 0 ? heap : shared;
    ferry_comm *part;
    EXPECT_OK(ferry_comm_split(t->comm, t->rank % 3 == 2, -t->rank, &part));
    communicate(t, t->comm, shared, shared + half, count);
    communicate(t, t->comm, mixed, mixed + half, count);
    communicate(t, part, shared, shared + half, count);
    communicate(t, part, mixed, heap + half, count);
    EXPECT_OK(ferry_comm_free(part));
    EXPECT_OK(ferry_window_free(window));
}

/* ---- Ends ----------------------------------------------------------------------------------- */

CASE(unequal_sizes_are_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    ferry_window *window;
    let_one_be_last(t, 1);
    EXPECT_STATUS(ferry_window_create(t->comm, t->rank == 1 ? 777 : 888, &window),
                  FERRY_ERR_MISMATCH);
    EXPECT(window == NULL);
    EXPECT_ERROR_SAYS("777");
    EXPECT_ERROR_SAYS("888");
    expect_failed_world(t, t->host, FERRY_ERR_MISMATCH, ANY_RANK);
}

CASE(another_call_is_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true, .settings = "check = on")
{
    ferry_window *window;
    let_one_be_last(t, 1);
    EXPECT_STATUS(t->rank == 1 ? ferry_barrier(t->comm) : ferry_window_create(t->comm, 8, &window),
                  FERRY_ERR_MISMATCH);
}

CASE(the_fence_of_another_window_is_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    ferry_window *windows[2] = {create(t, t->comm, 8), create(t, t->comm, 8)};
    let_one_be_last(t, 1);
    EXPECT_STATUS(ferry_fence(windows[t->rank == 1]), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("another window");
}

CASE(a_fence_with_a_finalized_rank, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    enum { BYTES = 50000 };
    ferry_window *window = create(t, t->comm, (size_t)BYTES * t->size);
    let_one_be_last(t, 0);
    if (t->rank == 0)
        return;
    const ferry_status put =
        ferry_put(window, trial_allocate(t, BYTES, 1), BYTES, 0, (size_t)BYTES * t->rank);
    EXPECT(put == FERRY_OK || put == FERRY_ERR_PEER_LOST);
    EXPECT_STATUS(ferry_fence(window), FERRY_ERR_PEER_LOST);
}

CASE(too_large_fails_every_rank, .promise = 9, .ends_world = true, .host_only = true)
{
    ferry_window *window;
    EXPECT_STATUS(ferry_window_create(t->comm, SIZE_MAX, &window), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_window_create(t->comm, PTRDIFF_MAX, &window), FERRY_ERR_RESOURCE);
    EXPECT(window == NULL);
    expect_failed_world(t, t->comm, FERRY_ERR_RESOURCE, ANY_RANK);
}

CASE(an_abort_ends_a_fence, .promise = 9, .ends_world = true, .host_only = true)
{
    enum { BYTES = 50000 };
    ferry_window *window = create(t, t->comm, BYTES);
    create(t, t->comm, 1); /* left to ferry_finalize() */
    const uint8_t *from = trial_allocate(t, BYTES, 1);
    EXPECT_OK(ferry_put(window, from, BYTES, next_rank(t), 0));
    let_one_be_last(t, 0);
    if (t->rank == 0)
        EXPECT_OK(ferry_abort(t->comm, NULL));
    EXPECT_STATUS(ferry_fence(window), FERRY_ERR_ABORTED);
    EXPECT_STATUS(ferry_put(window, from, 1, 0, 0), FERRY_ERR_ABORTED);
    EXPECT_STATUS(ferry_window_free(window), FERRY_ERR_ABORTED);
}

static void put_and_fence(trial *t, int thread, void *windows)
{
    ferry_window *const *window = windows; /* one for each thread, and one that both put to */
    for (int round = 0; round < 4; round++) {
        const int value = (round * 10) + thread;
        EXPECT_OK(ferry_put(window[thread], &value, sizeof value, next_rank(t),
                            round % 2 * sizeof value));
        EXPECT_OK(ferry_put(window[2], &"ab"[thread], 1, next_rank(t), (round * 2) + thread));
        EXPECT_OK(ferry_fence(window[thread]));
        EXPECT_EQUAL(((int *)ferry_window_base(window[thread]))[round % 2], value);
    }
}

CASE(threads_share_them_and_finalize_frees_them, .promise = 0, .host_only = true,
     .thread_level = FERRY_THREAD_MULTIPLE)
{
    ferry_window *windows[3];
    for (int i = 0; i < 3; i++) {
        ferry_comm *copy;
        EXPECT_OK(ferry_comm_dup(t->comm, &copy));
        windows[i] = create(t, copy, 8);
    }
    if (ferry_thread_level_provided(t->comm) != FERRY_THREAD_MULTIPLE)
        return;
    trial_in_threads(t, 2, put_and_fence, windows);
    EXPECT_OK(ferry_fence(windows[2]));
    EXPECT(memcmp(ferry_window_base(windows[2]), "abababab", 8) == 0);
}
