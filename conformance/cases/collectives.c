/* Every collective gives the right result, in every form and layout and at every length. */
#include "call.h"

#include <string.h>

CASE(every_form, .promise = 0)
{
    for (ferry_collective collective = 0; collective < (int)COLLECTIVE_COUNT; collective++)
        for (int nonblocking = 0; nonblocking < 2; nonblocking++) {
            call_shape shape = random_shape(t, collective, t->size);
            shape.nonblocking = nonblocking;
            shape.in_place = false;
            call_check(t, t->comm, &shape);
        }
}

CASE(every_root, .promise = 0)
{
    for (ferry_collective collective = 0; collective < (int)COLLECTIVE_COUNT; collective++)
        for (int root = 0; root < t->size && traits_of(collective).rooted; root++) {
            call_shape shape = random_shape(t, collective, t->size);
            shape.root = root;
            if (trial_samples(t))
                call_check(t, t->comm, &shape);
        }
}

CASE(uneven_shares, .promise = 0)
{
    static const size_t counts[] = {1, 9, 700};
    for (ferry_collective collective = 0; collective < (int)COLLECTIVE_COUNT; collective++)
        for (size_t i = 0; i < COUNT_OF(counts) * LAYOUT_COUNT && traits_of(collective).uneven;
             i++) {
            call_shape shape = random_shape(t, collective, t->size);
            shape.count = counts[i / LAYOUT_COUNT];
            shape.layout = (share_layout)(i % LAYOUT_COUNT);
            if (trial_samples(t))
                call_check(t, t->comm, &shape);
        }
}

CASE(in_place, .promise = 4)
{
    for (ferry_collective collective = FERRY_ALLREDUCE; collective < (int)COLLECTIVE_COUNT;
         collective++)
        for (int variant = 0; variant < 4; variant++) {
            call_shape shape = random_shape(t, collective, t->size);
            shape.in_place = true;
            shape.nonblocking = variant % 2;
            if (variant / 2)
                shape.count = (t->max_bytes / 2 / (size_t)t->size / reference_size(shape.type)) + 1;
            if (variant == 0 || trial_samples(t))
                call_check(t, t->comm, &shape);
        }
}

CASE(element_alignment_is_enough, .promise = 4)
{
    for (ferry_collective collective = FERRY_BCAST; collective < (int)COLLECTIVE_COUNT;
         collective++) {
        call_shape shape = random_shape(t, collective, t->size);
        shape.misaligned = true;
        shape.count = 257;
        call_check(t, t->comm, &shape);
    }
}

CASE(count_zero, .promise = 2)
{
    for (ferry_collective collective = FERRY_BCAST; collective < (int)COLLECTIVE_COUNT;
         collective++)
        for (int null_buffers = 0; null_buffers < 2; null_buffers++) {
            call_shape shape = random_shape(t, collective, t->size);
            shape.count = 0;
            call *c = call_prepare(t, t->comm, &shape);
            call passed = *c;
            if (null_buffers)
                passed.in.data = passed.out.data = NULL;
            ferry_request *request = NULL;
            EXPECT_OK(call_start(&passed, &request));
            EXPECT_OK(ferry_wait(&request, NULL));
            call_finish(t, c);
        }
}

/* Algorithms that cut a vector into a piece for each rank get empty and unequal pieces. */
CASE(counts_near_the_number_of_ranks, .promise = 0)
{
    static const ferry_collective cutting[] = {FERRY_BCAST, FERRY_ALLREDUCE, FERRY_REDUCE,
                                               FERRY_SCAN};
    const size_t n = (size_t)t->size, counts[] = {1, n - 1, n, n + 1, (2 * n) + 1};
    for (size_t i = 0; i < COUNT_OF(cutting) * COUNT_OF(counts); i++) {
        call_shape shape = random_shape(t, cutting[i / COUNT_OF(counts)], t->size);
        shape.count = counts[i % COUNT_OF(counts)];
        if (trial_samples(t))
            call_check(t, t->comm, &shape);
    }
}

CASE(opaque_types, .promise = 0)
{
    static const size_t sizes[] = {1, 7, 24, 4099};
    for (ferry_collective collective = FERRY_BCAST; collective < (int)COLLECTIVE_COUNT;
         collective++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            call_shape shape = random_shape(t, collective, t->size);
            shape.type = FERRY_OPAQUE(sizes[i]);
            shape.op = trial_below(t, 2) ? FERRY_REPLACE : reference_user_op();
            shape.count = sizes[i] > 100 ? 2 : shape.count;
            if (trial_samples(t))
                call_check(t, t->comm, &shape);
        }
}

/* No rank leaves before the last has entered: until then, that one's message cannot have been sent.
 */
CASE(barrier_holds_everyone, .promise = 0, .min_ranks = 2, .host_only = true)
{
    for (int late = 0; late < t->size; late += 1 + (t->size / 3)) {
        ferry_request *barrier = NULL;
        if (t->rank == late) {
            for (int i = 1; i < t->size; i++)
                EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, late, NULL));
            EXPECT_OK(ferry_ibarrier(t->comm, &barrier));
        } else {
            EXPECT_OK(ferry_ibarrier(t->comm, &barrier));
            for (int i = 0; i < 4; i++) {
                EXPECT_STATUS(ferry_test(&barrier, NULL), FERRY_AGAIN);
                sleep_milliseconds(1);
            }
            EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, late, late));
        }
        EXPECT_OK(ferry_wait(&barrier, NULL));
    }
}

/* A rank that has passed it tells the late one, which must hear nothing before it enters. */
CASE(a_blocking_barrier_holds_everyone, .promise = 0, .min_ranks = 2, .host_only = true)
{
    for (int late = 0; late < t->size; late += t->size - 1) {
        /* Once these have come, the others are about to enter, however slowly they run. */
        if (t->rank != late)
            EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, late, t->size));
        for (int i = 1; t->rank == late && i < t->size; i++)
            EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, t->size, NULL));
        for (int i = 0; t->rank == late && i < 50; i++) {
            sleep_milliseconds(1);
            const bool a_rank_left_the_barrier_early =
                ferry_iprobe(t->comm, FERRY_ANY_SOURCE, late, NULL) == FERRY_OK;
            EXPECT_EQUAL(a_rank_left_the_barrier_early, false);
        }
        EXPECT_OK(ferry_barrier(t->comm));
        if (t->rank != late)
            EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, late, late));
        for (int i = 1; t->rank == late && i < t->size; i++)
            EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, late, NULL));
    }
}

/* ---- Lengths -------------------------------------------------------------------------------- */

enum { ELEMENT_BYTES = 4 };

static size_t longest_count(const trial *t, ferry_collective collective)
{
    const collective_traits traits = traits_of(collective);
    const size_t shares = traits.in_shares || traits.out_shares ? (size_t)t->size : 1;
    return t->max_bytes / shares / ELEMENT_BYTES;
}

static void check_count(trial *t, ferry_collective collective, size_t count)
{
    call_shape shape = random_shape(t, collective, t->size);
    shape.type = trial_below(t, 2) ? FERRY_FLOAT32 : FERRY_INT32;
    shape.op = FERRY_SUM;
    shape.count = count;
    if (count <= longest_count(t, collective) + 1 && trial_samples(t))
        call_check(t, t->comm, &shape);
}

CASE(long_data, .promise = 0)
{
    for (ferry_collective collective = FERRY_BCAST; collective < (int)COLLECTIVE_COUNT;
         collective++)
        for (size_t count = longest_count(t, collective); count > 50; count /= 7)
            check_count(t, collective, count);
}

/* A threshold may apply to one share or to the sum of them all. */
CASE(around_each_threshold, .promise = 0)
{
    size_t thresholds[THRESHOLDS_MAX];
    const size_t n = trial_thresholds(t, thresholds);
    for (ferry_collective collective = FERRY_BCAST; collective < (int)COLLECTIVE_COUNT;
         collective++)
        for (size_t i = 0; i < n; i++) {
            const size_t count = thresholds[i] / ELEMENT_BYTES;
            for (size_t near = count - (count > 0); near <= count + 1; near++)
                check_count(t, collective, near);
            check_count(t, collective, count / (size_t)t->size);
            check_count(t, collective, (count / (size_t)t->size) + 1);
        }
}

static bool same_choice(trial *t, ferry_collective collective, size_t one, size_t other)
{
    ferry_choice a, b;
    EXPECT_OK(ferry_explain(t->comm, collective, one, FERRY_FLOAT32, FERRY_SUM, &a));
    EXPECT_OK(ferry_explain(t->comm, collective, other, FERRY_FLOAT32, FERRY_SUM, &b));
    return strcmp(a.plugin, b.plugin) == 0 && strcmp(a.algorithm, b.algorithm) == 0;
}

/* Finds by bisection the thresholds that are no settings. */
CASE(around_each_change_of_algorithm, .promise = 0)
{
    for (ferry_collective collective = FERRY_BCAST; collective < (int)COLLECTIVE_COUNT;
         collective++) {
        const size_t longest = longest_count(t, collective);
        for (size_t low = 1; low < longest && !same_choice(t, collective, low, longest); low++) {
            for (size_t high = longest; high - low > 1;) {
                const size_t middle = low + ((high - low) / 2);
                *(same_choice(t, collective, low, middle) ? &low : &high) = middle;
            }
            check_count(t, collective, low);
            check_count(t, collective, low + 1);
        }
    }
}
