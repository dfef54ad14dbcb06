/* Accesses that their target takes no part in: flushes, atomics, and each kind of window. */
#include "failure.h"
#include "reference.h"

#include <stdatomic.h>
#include <string.h>

typedef enum { ALLOCATED, EXPOSED, DYNAMIC, KINDS } window_kind;

/* A zeroed window of any kind, and the offset at which each rank's bytes begin. */
typedef struct {
    ferry_window *window;
    uint8_t *base;
    size_t *starts;
} arena;

static arena open_arena(trial *t, window_kind kind, size_t bytes)
{
    arena made = {.starts = trial_allocate(t, t->size, sizeof(size_t))};
    trial_note(t, "window kind %d", kind);
    if (kind == ALLOCATED) {
        EXPECT_OK(ferry_window_allocate(t->comm, bytes, &made.window));
        made.base = ferry_window_base(made.window);
        return made;
    }
    made.base = bytes > 0 ? trial_allocate(t, bytes, 1) : NULL;
    if (kind == EXPOSED) {
        EXPECT_OK(ferry_window_expose(t->comm, made.base, bytes, &made.window));
        EXPECT(ferry_window_base(made.window) == made.base);
        return made;
    }
    EXPECT_OK(ferry_window_create_dynamic(t->comm, &made.window));
    EXPECT_OK(ferry_window_attach(made.window, made.base, bytes));
    EXPECT_OK(ferry_allgather(t->comm, &(size_t){(uintptr_t)made.base}, made.starts, 1,
                              FERRY_TYPE_OF(made.starts)));
    return made;
}

static int64_t add(trial *t, arena a, int64_t more, int rank, size_t offset)
{
    int64_t old = -1;
    EXPECT_OK(ferry_fetch_op(a.window, &more, &old, 1, FERRY_INT64, more ? FERRY_SUM : FERRY_NO_OP,
                             rank, a.starts[rank] + offset));
    EXPECT_OK(ferry_flush_local(a.window, rank));
    return old;
}

static size_t size_of_rank(const trial *t, int rank)
{
    return rank == 1 ? 0 : (t->size <= 4 ? 70001 : 9001) + (size_t)rank * 100;
}

/* The target only waits for a message, which says that the flush has returned. */
CASE(a_flush_completes_puts_and_gets_of_each_ranks_size, .promise = 0, .host_only = true)
{
    const int next = next_rank(t);
    const size_t mine = size_of_rank(t, t->rank), theirs = size_of_rank(t, next);
    uint8_t *from = trial_allocate(t, theirs + 1, 1), *to = trial_allocate(t, theirs + 1, 1);
    uint8_t *model = trial_allocate(t, mine + 1, 1);
    for (window_kind kind = 0; kind < KINDS; kind++) {
        const arena a = open_arena(t, kind, mine);
        const size_t start = a.starts[next], head = theirs / 100;
        if (kind != DYNAMIC) {
            EXPECT_EQUAL(ferry_window_size(a.window), mine);
            EXPECT_EQUAL(ferry_window_size_of(a.window, next), theirs);
            EXPECT_STATUS(ferry_put(a.window, from, theirs + 1, next, 0), FERRY_ERR_ARGUMENT);
        }
        fill_pattern(from, theirs, mix(kind, next));
        EXPECT_OK(ferry_put(a.window, from, head, next, start));
        EXPECT_OK(ferry_put(a.window, from + head, theirs - head, next, start + head));
        EXPECT_OK(ferry_flush_local(a.window, next));
        memset(from, 0, theirs);
        EXPECT_OK(ferry_flush(a.window, kind == EXPOSED ? FERRY_ALL_RANKS : next));
        ferry_request *request;
        EXPECT_OK(ferry_isend(t->comm, NULL, 0, FERRY_BYTE, next, 0, &request));
        EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, previous_rank(t), 0, NULL));
        EXPECT_OK(ferry_wait(&request, NULL));
        EXPECT_OK(ferry_flush(a.window, t->rank));
        fill_pattern(model, mine, mix(kind, t->rank));
        EXPECT(mine == 0 || memcmp(a.base, model, mine) == 0);

        ferry_request *requests[2];
        fill_pattern(from, theirs, mix(kind, next));
        EXPECT_OK(ferry_get(a.window, to + head, theirs - head, next, start + head));
        EXPECT_OK(ferry_iflush_local(a.window, next, &requests[0]));
        EXPECT_OK(ferry_get(a.window, to, head, next, start));
        EXPECT_OK(ferry_iflush_local(a.window, next, &requests[1]));
        EXPECT_OK(ferry_wait(&requests[1], NULL));
        EXPECT(memcmp(to, from, theirs) == 0);
        EXPECT_OK(ferry_wait(&requests[0], NULL));
        EXPECT_OK(ferry_window_free(a.window));
    }
}

static void try_operation(trial *t, arena a, ferry_type type, ferry_op op, size_t count, size_t at)
{
    const size_t size = reference_size(type), offset = a.starts[next_rank(t)] + at;
    const int next = next_rank(t);
    trial_note(t, "%zu of %s with %s at %zu", count, ferry_type_name(type), ferry_op_name(op), at);
    uint8_t *const all = trial_allocate(t, 4 * count, size);
    uint8_t *first = all, *second = first + count * size, *old = second + count * size;
    uint8_t *now = old + count * size;
    for (size_t i = 0; i < count; i++) {
        reference_input(type, op, VALUES_EXACT, 0, i, first + i * size);
        reference_input(type, op, VALUES_EXACT, 1, i, second + i * size);
    }
    EXPECT_OK(ferry_accumulate(a.window, first, count, type, FERRY_REPLACE, next, offset));
    EXPECT_OK(ferry_fetch_op(a.window, second, old, count, type, op, next, offset));
    EXPECT_OK(ferry_fetch_op(a.window, NULL, now, count, type, FERRY_NO_OP, next, offset));
    EXPECT_OK(ferry_flush(a.window, next));
    for (size_t i = 0; i < count * size; i += size) {
        uint64_t both[4], wanted[2];
        memcpy(both, first + i, size);
        memcpy((char *)both + size, second + i, size);
        reference_reduce(type, op, both, 2, wanted);
        EXPECT(reference_equivalent(type, old + i, first + i));
        EXPECT(reference_equivalent(type, now + i, wanted));
    }
    trial_free(t, all);
}

CASE(every_operation_takes_effect_in_order, .promise = 6, .host_only = true)
{
    enum { LONG = 1500 };
    const size_t counts[] = {1, 3, 37};
    const arena a = open_arena(t, (window_kind)trial_below(t, KINDS), LONG * 16 + 16);
    for (ferry_type type = FIRST_TYPE; type <= LAST_TYPE; type++)
        for (ferry_op op = FIRST_OP; op <= LAST_OP; op++)
            if (op != FERRY_AVG && reference_has_op(type, op) && trial_samples(t))
                try_operation(t, a, type, op, counts[trial_below(t, COUNT_OF(counts))],
                              trial_below(t, 4) == 0 ? 3 : 16);
    try_operation(t, a, FERRY_INT16, FERRY_SUM, LONG, 0);
    try_operation(t, a, FERRY_FLOAT64, FERRY_SUM, LONG, 1);
    try_operation(t, a, FERRY_INT64_INDEX, FERRY_MINLOC, LONG, 0);
    EXPECT_OK(ferry_window_free(a.window));
}

enum { ROUNDS = 40, ARRAY = 20 };

/* Rank 0's integers get single sums, long sums and comparisons at once, and its floats sums. */
static void contend(trial *t, int thread, void *argument)
{
    const arena a = *(arena *)argument;
    int64_t ones[ARRAY], last = -1;
    const double halves[2] = {0.5, 0.5};
    for (int i = 0; i < ARRAY; i++)
        ones[i] = 1;
    for (int round = 0; round < (t->size <= 4 ? ROUNDS : 2); round++) {
        int64_t seen = add(t, a, 1, 0, 0);
        EXPECT(seen > last);
        last = seen;
        EXPECT_OK(ferry_accumulate(a.window, ones, ARRAY, FERRY_INT64, FERRY_SUM, 0, a.starts[0]));
        EXPECT_OK(ferry_accumulate(a.window, halves, 2, FERRY_FLOAT64, FERRY_SUM, 0,
                                   a.starts[0] + sizeof ones));
        for (int64_t expected = -1; seen != expected;) {
            expected = seen;
            const int64_t more = expected + 1;
            EXPECT_OK(ferry_compare_swap(a.window, &more, &expected, &seen, FERRY_INT64, 0,
                                         a.starts[0] + sizeof *ones));
            EXPECT_OK(ferry_flush(a.window, thread == 0 ? 0 : FERRY_ALL_RANKS));
        }
    }
}

static void expect_no_lost_update(trial *t, window_kind kind, int threads)
{
    arena a = open_arena(t, kind, t->rank == 0 ? ARRAY * sizeof(int64_t) + 2 * sizeof(double) : 0);
    if (threads > 1)
        trial_in_threads(t, threads, contend, &a);
    else
        contend(t, 0, &a);
    EXPECT_OK(ferry_fence(a.window));
    const int64_t each = (int64_t)t->size * threads * (t->size <= 4 ? ROUNDS : 2);
    for (int i = 0; t->rank == 0 && i < ARRAY; i++)
        EXPECT_EQUAL(((int64_t *)a.base)[i], i < 2 ? 2 * each : each);
    EXPECT(t->rank != 0 || ((double *)a.base)[ARRAY + 1] == 0.5 * (double)each);
    EXPECT_OK(ferry_window_free(a.window));
}

CASE(no_update_is_lost, .promise = 0, .host_only = true)
{
    for (window_kind kind = 0; kind < KINDS; kind++)
        expect_no_lost_update(t, kind, 1);
}

CASE(threads_update_and_flush_at_once, .promise = 0, .host_only = true,
     .thread_level = FERRY_THREAD_MULTIPLE)
{
    const bool may = ferry_thread_level_provided(t->comm) == FERRY_THREAD_MULTIPLE;
    for (window_kind kind = 0; may && t->size <= 4 && kind < DYNAMIC; kind++)
        expect_no_lost_update(t, kind, 2);
}

CASE(compare_swap_takes_any_type, .promise = 0, .host_only = true)
{
    const ferry_type types[] = {FERRY_UINT8, FERRY_INT16, FERRY_INT32, FERRY_FLOAT64,
                                FERRY_OPAQUE(21)};
    const char zeros[24] = {0}, wanted[24] = "these are the new bytes";
    const arena a = open_arena(t, ALLOCATED, COUNT_OF(types) * sizeof zeros);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const size_t size = ferry_type_size(types[i]), at = i * sizeof zeros;
        char old[3][24];
        EXPECT_OK(ferry_compare_swap(a.window, wanted, wanted, old[0], types[i], next_rank(t), at));
        EXPECT_OK(ferry_compare_swap(a.window, wanted, zeros, old[1], types[i], next_rank(t), at));
        EXPECT_OK(ferry_compare_swap(a.window, zeros, zeros, old[2], types[i], next_rank(t), at));
        EXPECT_OK(ferry_fence(a.window));
        EXPECT(memcmp(old[0], zeros, size) == 0 && memcmp(old[1], zeros, size) == 0);
        EXPECT(memcmp(old[2], wanted, size) == 0 && memcmp(a.base + at, wanted, size) == 0);
        EXPECT_EQUAL(a.base[at + size], 0);
    }
    EXPECT_OK(ferry_window_free(a.window));
}

/* Rank 0 stays out of Ferry until the ranks that can reach it have counted. */
static void count_at_a_rank_that_computes(trial *t, arena a, bool reaches)
{
    int64_t counters = reaches && t->rank != 0;
    EXPECT_OK(ferry_allreduce(t->comm, &counters, &counters, 1, FERRY_INT64, FERRY_SUM));
    if (t->rank == 0)
        while (atomic_load((_Atomic int64_t *)a.base) < 2 * counters)
            sleep_milliseconds(1);
    else if (reaches)
        EXPECT(add(t, a, 1, 0, 0) < add(t, a, 1, 0, 0));
    EXPECT_OK(ferry_window_free(a.window));
}

CASE(a_peer_with_a_pointer_needs_no_help, .promise = 0, .host_only = true)
{
    const arena a = open_arena(t, ALLOCATED, 16);
    a.base[8] = (uint8_t)t->rank;
    EXPECT_OK(ferry_fence(a.window));
    EXPECT(ferry_window_base_of(a.window, t->rank) == a.base);
    EXPECT(!ferry_window_base_of(a.window, t->size) && !ferry_window_size_of(a.window, -1));
    for (int rank = 0; rank < t->size; rank++) {
        const uint8_t *const theirs = ferry_window_base_of(a.window, rank);
        EXPECT(theirs ? theirs[8] == rank : strcmp(ferry_backend(t->comm), "inmem") != 0);
    }
    count_at_a_rank_that_computes(t, a, ferry_window_base_of(a.window, 0) != NULL);
}

static void mark_done(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)left, (void)right, (void)count, (void)type;
    atomic_store((atomic_bool *)context, true);
}

/* Rank 0 stays out of Ferry until its reduction runs, which rank 1 joins only after its flush. */
CASE(a_progress_thread_serves_any_window, .promise = 0, .min_ranks = 2, .host_only = true,
     .settings = "progress = thread")
{
    const arena a = open_arena(t, EXPOSED, sizeof(int64_t));
    ferry_comm *pair;
    EXPECT_OK(ferry_comm_subset(t->comm, 2, &pair));
    atomic_bool done = false;
    ferry_op op;
    EXPECT_OK(ferry_op_create("mark done", mark_done, &done, &op));
    ferry_request *request = NULL;
    char byte = 0;
    if (t->rank == 1) {
        sleep_milliseconds(5);
        EXPECT_EQUAL(add(t, a, 7, 0, 0), 0);
    }
    if (pair)
        EXPECT_OK(ferry_ireduce(pair, &byte, &byte, 1, FERRY_BYTE, op, 0, &request));
    while (t->rank == 0 && !atomic_load(&done))
        sleep_milliseconds(1);
    EXPECT_OK(ferry_wait(&request, NULL));
    EXPECT_OK(ferry_op_free(op));
    EXPECT_OK(ferry_window_free(a.window));
    EXPECT_EQUAL(*(int64_t *)a.base, t->rank == 0 ? 7 : 0);
}

CASE(wrong_arguments_start_nothing, .promise = 2, .host_only = true)
{
    const arena a = open_arena(t, ALLOCATED, 8), dynamic = open_arena(t, DYNAMIC, 8);
    ferry_window *const w = a.window, *none;
    int64_t one = 1, old;
#define REFUSED(call) EXPECT_STATUS(call, FERRY_ERR_ARGUMENT)
    REFUSED(ferry_accumulate(w, &one, 2, FERRY_INT64, FERRY_SUM, 0, 0));
    REFUSED(ferry_accumulate(w, &one, SIZE_MAX / 4, FERRY_INT64, FERRY_SUM, 0, 0));
    REFUSED(ferry_accumulate(w, NULL, 1, FERRY_INT64, FERRY_SUM, 0, 0));
    REFUSED(ferry_accumulate(w, &one, 1, FERRY_INT64, FERRY_AVG, 0, 0));
    REFUSED(ferry_accumulate(w, &one, 1, FERRY_INT64, FERRY_NO_OP, 0, 0));
    REFUSED(ferry_accumulate(w, &one, 1, FERRY_INT64, reference_user_op(), 0, 0));
    REFUSED(ferry_accumulate(w, &one, 1, FERRY_FLOAT64, FERRY_BOR, 0, 0));
    REFUSED(ferry_accumulate(w, &one, 0, FERRY_OPAQUE(257), FERRY_REPLACE, 0, 0));
    REFUSED(ferry_fetch_op(w, &one, NULL, 1, FERRY_INT64, FERRY_SUM, 0, 0));
    REFUSED(ferry_fetch_op(w, &one, &old, 1, FERRY_INT64, FERRY_SUM, t->size, 0));
    REFUSED(ferry_compare_swap(w, &one, NULL, &old, FERRY_INT64, 0, 0));
    REFUSED(ferry_compare_swap(w, &one, &one, &old, FERRY_INT64, 0, 1));
    REFUSED(ferry_flush(w, -1));
    REFUSED(ferry_flush_local(NULL, 0));
    REFUSED(ferry_window_expose(t->comm, NULL, 1, &none));
    REFUSED(ferry_window_attach(w, &one, 8));
    REFUSED(ferry_window_detach(dynamic.window, &one));
    REFUSED(ferry_get(dynamic.window, &old, 8, t->rank, (uintptr_t)dynamic.base + 1));
    EXPECT_OK(ferry_window_detach(dynamic.window, dynamic.base));
    REFUSED(ferry_get(dynamic.window, &old, 8, t->rank, (uintptr_t)dynamic.base));
    EXPECT_OK(ferry_window_free(dynamic.window));
    EXPECT_EQUAL(add(t, a, 0, 0, 0), 0);
    EXPECT_OK(ferry_window_free(w));
}

/* ---- Ends ----------------------------------------------------------------------------------- */

CASE(memory_that_is_not_attached_fails_the_world, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    const arena a = open_arena(t, DYNAMIC, 8);
    let_one_be_last(t, 1);
    if (t->rank == 1)
        EXPECT_OK(ferry_put(a.window, "too long", 9, 0, a.starts[0]));
    EXPECT_STATUS(ferry_fence(a.window), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("not attached");
}

CASE(an_abort_ends_a_loop_of_flushes, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    const arena a = open_arena(t, ALLOCATED, 8);
    let_one_be_last(t, 0);
    ferry_status status = t->rank == 0 ? ferry_abort(t->comm, NULL) : FERRY_OK;
    for (int64_t old; status == FERRY_OK;) {
        status = ferry_fetch_op(a.window, NULL, &old, 1, FERRY_INT64, FERRY_NO_OP, 0, 0);
        if (status == FERRY_OK)
            status = ferry_flush(a.window, 0);
    }
    EXPECT_STATUS(status, FERRY_ERR_ABORTED);
}
