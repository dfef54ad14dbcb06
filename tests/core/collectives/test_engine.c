/* Running schedules: many at once, in two levels, without allocating, and in a world that fails. */
#include "collectives/schedule.h"
#include "harness.h"

#include "collectives/collectives.h"
#include "runtime/wait.h"

#include <stdlib.h>

/* ---- The core's allocations, which the linker sends here ------------------------------------ */

static _Thread_local size_t allocations, failing_allocation;

static bool may_allocate(void)
{
    return ++allocations != failing_allocation;
}

#define WRAP(name, parameters, arguments)                       \
    void *__real_##name parameters;                             \
    void *__wrap_##name parameters                              \
    {                                                           \
        return may_allocate() ? __real_##name arguments : NULL; \
    }
WRAP(malloc, (size_t bytes), (bytes))
WRAP(calloc, (size_t count, size_t bytes), (count, bytes))
WRAP(reallocarray, (void *array, size_t count, size_t bytes), (array, count, bytes))

static _Thread_local size_t long_scratches;
void *__real_aligned_alloc(size_t alignment, size_t bytes);
void *__wrap_aligned_alloc(size_t alignment, size_t bytes)
{
    long_scratches += bytes > 1 << 18;
    return may_allocate() ? __real_aligned_alloc(alignment, bytes) : NULL;
}

/* ---- Many at once --------------------------------------------------------------------------- */

enum { WIDTH = 16 };

typedef struct {
    int32_t data[WIDTH];
    ferry_request *request;
} pending_call;

static size_t call_count;

/* Allreduces, bcasts and allgathers in turn, whose results tell one call from another. */
static void start_call(ferry_comm *comm, size_t number, pending_call *call)
{
    const int rank = ferry_rank(comm);
    const int root = (int)(number % (size_t)ferry_size(comm));
    for (int i = 0; i < WIDTH; i++)
        call->data[i] = (int32_t)number + rank;
    if (number % 3 == 0)
        CHECK_OK(ferry_iallreduce(comm, call->data, call->data, WIDTH, FERRY_INT32, FERRY_SUM,
                                  &call->request));
    else if (number % 3 == 1)
        CHECK_OK(ferry_ibcast(comm, call->data, WIDTH, FERRY_INT32, root, &call->request));
    else
        CHECK_OK(
            ferry_iallgather(comm, call->data + rank, call->data, 1, FERRY_INT32, &call->request));
}

static void finish_call(ferry_comm *comm, size_t number, pending_call *call)
{
    const int size = ferry_size(comm);
    const int32_t base = (int32_t)number;
    CHECK_OK(ferry_wait(&call->request, NULL));
    for (int i = 0; i < (number % 3 == 2 ? size : WIDTH); i++) {
        const int32_t results[] = {size * base + size * (size - 1) / 2, base + base % size,
                                   base + i};
        CHECK(call->data[i] == results[number % 3]);
    }
}

/* Odd ranks wait for each call before they start the next; even ranks start all, and then wait for
 * the last first. */
static void outstanding(ferry_comm *comm)
{
    pending_call *calls = calloc(call_count, sizeof *calls);
    if (!calls)
        abort();
    const bool one_by_one = ferry_rank(comm) % 2 == 1 && call_count < 1000;
    for (size_t i = 0; i < call_count; i++) {
        start_call(comm, i, &calls[i]);
        if (one_by_one)
            finish_call(comm, i, &calls[i]);
    }
    for (size_t i = call_count; !one_by_one && i-- > 0;)
        finish_call(comm, i, &calls[i]);
    free(calls);
}

static void a_hundred_thousand_collectives_may_be_outstanding(void)
{
    call_count = 100000;
    job_run((job){.hosts = "aa", .body = outstanding, .threads = true});
}

static void phases_keep_their_order_whatever_is_outstanding(void)
{
    call_count = 120;
    job_run((job){.hosts = "abacab", .body = outstanding, .threads = true});
    job_run((job){.hosts = "aabbb",
                  .body = outstanding,
                  .settings = "[algorithm]\nsegment = 4\nallreduce_short = 0\nsmall_share = 0",
                  .threads = true});
}

/* Rank 0 has both calls under way and rank 1 has one after the other, so if they shared their tag
 * at once, rank 1 would take the second's first message for the first's second. */
static void same_tag(ferry_comm *comm)
{
    pending_call calls[2];
    start_call(comm, 0, &calls[0]);
    if (ferry_rank(comm) == 1)
        finish_call(comm, 0, &calls[0]);
    comm->sequence += FERRY_TAG_MAX;
    start_call(comm, 3, &calls[1]);
    finish_call(comm, 3, &calls[1]);
    finish_call(comm, 0, &calls[0]);
}

static void calls_whose_tags_have_wrapped_stay_apart(void)
{
    job_run((job){.hosts = "aa",
                  .body = same_tag,
                  .settings = "[algorithm]\nallreduce = ring",
                  .threads = true});
}

/* ---- Rounding and order in two levels ------------------------------------------------------- */

/* In bfloat16, 256 + 1 is 256: a host that rounded its own sum would lose the ones. */
static void narrow_sum(ferry_comm *comm)
{
    enum { ONE = 0x3f80, N256 = 0x4380, N258 = 0x4381 };
    const uint16_t values[] = {N256, ONE, ONE, 0};
    const uint16_t mine = values[ferry_rank(comm)];
    const uint16_t in[] = {mine, mine, mine, mine};
    uint16_t out[3] = {0};
    ferry_choice choice;
    CHECK_OK(ferry_explain(comm, FERRY_ALLREDUCE, 1, FERRY_BFLOAT16, FERRY_SUM, &choice));
    CHECK(strcmp(choice.algorithm, "two_levels") == 0);
    CHECK_OK(ferry_allreduce(comm, in, &out[0], 1, FERRY_BFLOAT16, FERRY_SUM));
    CHECK_OK(ferry_reduce_scatter(comm, in, &out[1], 1, FERRY_BFLOAT16, FERRY_SUM));
    CHECK_OK(ferry_reduce(comm, in, &out[2], 1, FERRY_BFLOAT16, FERRY_SUM, 3));
    CHECK(out[0] == N258 && out[1] == N258 && (ferry_rank(comm) != 3 || out[2] == N258));

    /* Hosts that averaged for themselves would give 0. */
    int32_t value = (const int32_t[]){1, 0, 1, 2}[ferry_rank(comm)];
    CHECK_OK(ferry_allreduce(comm, &value, &value, 1, FERRY_INT32, FERRY_AVG));
    CHECK(value == 1);
}

static void two_levels_round_and_average_once(void)
{
    job_run((job){.hosts = "aabb", .body = narrow_sum, .threads = true});
    job_run((job){.hosts = "abaa", .body = narrow_sum, .threads = true});
}

static uint64_t bracket(uint64_t left, uint64_t right)
{
    return left * left * 1000003 + right * right * right * 31 + right;
}

static void brackets(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)type, (void)context;
    for (size_t i = 0; i < count; i++)
        ((uint64_t *)right)[i] = bracket(((const uint64_t *)left)[i], ((uint64_t *)right)[i]);
}

static void ordered(ferry_comm *comm)
{
    uint64_t value = (uint64_t)ferry_rank(comm) + 1;
    ferry_op op = 0;
    CHECK_OK(ferry_op_create("brackets", brackets, NULL, &op));
    CHECK_OK(ferry_allreduce(comm, &value, &value, 1, FERRY_UINT64, op));
    CHECK(value == bracket(bracket(bracket(1, 2), bracket(3, 4)), bracket(5, 6)));
    CHECK_OK(ferry_op_free(op));
}

static void a_user_operation_keeps_its_order_on_any_hosts(void)
{
    const char *const placings[] = {"aabbcc", "aaaabb", "aaabbb", "ababab", "aabbbb"};
    for (size_t i = 0; i < LENGTH(placings); i++)
        job_run((job){.hosts = placings[i], .body = ordered, .threads = true});
}

/* ---- Memory --------------------------------------------------------------------------------- */

static _Thread_local size_t builds;
void __real_schedule_begin(schedule *s, const ferry_call *call, int rank, int size,
                           const domain_map *map, size_t segment_bytes);
void __wrap_schedule_begin(schedule *s, const ferry_call *call, int rank, int size,
                           const domain_map *map, size_t segment_bytes)
{
    builds++;
    __real_schedule_begin(s, call, rank, size, map, segment_bytes);
}

/* Three collectives, and five roots for the bcast: the calls come round after 15. */
static void repeated(ferry_comm *comm)
{
    size_t warm = 0, built = 0;
    for (size_t i = 0; i < 45; i++) {
        pending_call call;
        warm = i == 15 ? allocations : warm;
        built = i == 15 ? builds : built;
        start_call(comm, i, &call);
        finish_call(comm, i, &call);
    }
    CHECK(allocations == warm);
    CHECK(built > 0 && (builds == built || comm->world->check));
}

static void a_repeated_call_allocates_nothing(void)
{
    job_run((job){.hosts = "aaaaa", .body = repeated, .threads = true});
    job_run((job){.hosts = "aaaaa", .body = repeated, .settings = "check = on", .threads = true});
}

/* Long calls of three lengths, with two short ones after each. */
static void long_and_short(ferry_comm *comm)
{
    enum { LONG = 1 << 20, ROUNDS = 3 };
    unsigned char *const data = filled(LONG, 0);
    size_t scratches = 0, built = 0;
    for (int round = 0; round < ROUNDS; round++) {
        built = builds;
        for (size_t shorter = 0; shorter < 3; shorter++) {
            CHECK_OK(ferry_allreduce(comm, data, data, LONG - shorter, FERRY_UINT8, FERRY_SUM));
            scratches = scratches ? scratches : long_scratches;
            CHECK_OK(ferry_allreduce(comm, data, data, 1, FERRY_UINT8, FERRY_SUM));
            CHECK_OK(ferry_allreduce(comm, data, data, 2, FERRY_UINT8, FERRY_SUM));
        }
        CHECK_EQUAL(builds - built, round == 0 ? 5 : 0);
    }
    CHECK(scratches > 0 && long_scratches == scratches);
    free(data);
}

static void long_calls_share_their_scratch_and_evict_no_schedule(void)
{
    job_run((job){.hosts = "aa",
                  .body = long_and_short,
                  .settings = "algorithm.allreduce = doubling",
                  .threads = true});
}

/* Each call is like the one before but for one thing, so it must not get that one's schedule. */
static void nearly_repeated(ferry_comm *comm)
{
    const int32_t rank = ferry_rank(comm);
    const int32_t in[] = {rank + 1, rank + 1};
    const size_t counts[] = {1, 1, 1};
    size_t offsets[] = {0, 1, 2};
    int32_t out[3] = {0};
    CHECK_OK(ferry_allgatherv(comm, in, 1, out, counts, offsets, FERRY_INT32));
    offsets[0] = 2;
    offsets[2] = 0;
    CHECK_OK(ferry_allgatherv(comm, in, 1, out, counts, offsets, FERRY_INT32));
    CHECK(out[0] == 3 && out[2] == 1);

    for (int root = 0; root < 3; root++) {
        out[0] = rank;
        CHECK_OK(ferry_bcast(comm, out, 1, FERRY_INT32, root));
        CHECK(out[0] == root);
    }

    out[0] = 0;
    CHECK_OK(ferry_allreduce(comm, out, out, 1, FERRY_INT32, FERRY_SUM));
    CHECK_OK(ferry_allreduce(comm, in, out, 1, FERRY_INT32, FERRY_SUM));
    CHECK(out[0] == 6);
    CHECK_OK(ferry_allreduce(comm, in, out, 1, FERRY_INT32, FERRY_AVG));
    CHECK(out[0] == 2);
    out[1] = 0;
    CHECK_OK(ferry_allreduce(comm, in, out, 2, FERRY_INT32, FERRY_AVG));
    CHECK(out[1] == 2);
    out[1] = 0;
    CHECK_OK(ferry_allreduce(comm, in, out, 2, FERRY_INT16, FERRY_AVG));
    CHECK(out[0] == 2 && out[1] == 0);
}

static void a_schedule_is_used_again_only_for_a_like_call(void)
{
    job_run((job){.hosts = "aaa", .body = nearly_repeated, .threads = true});
    job_run((job){.hosts = "aab", .body = nearly_repeated, .threads = true});
}

/* A plan's request, run at counts on all sides of the thresholds. */
static void planned(ferry_comm *comm)
{
    enum { CAPACITY = 300 };
    const size_t counts[] = {1, 1, 0, 8, 9, 40, 97, CAPACITY, 191, 1};
    int32_t in[CAPACITY];
    int32_t out[CAPACITY];
    ferry_request request;
    request_init(&request, comm);
    request.call = (ferry_call){.collective = FERRY_ALLREDUCE,
                                .form = FERRY_PERSISTENT,
                                .type = FERRY_INT32,
                                .op = FERRY_AVG,
                                .element_bytes = sizeof *in,
                                .count = CAPACITY,
                                .in = in,
                                .out = out};
    CHECK_OK(collective_persist(&request));
    const size_t before = allocations;
    for (size_t run = 0; run < LENGTH(counts); run++) {
        for (size_t i = 0; i < CAPACITY; i++) {
            in[i] = (int32_t)(run + i) + 2 * ferry_rank(comm);
            out[i] = -1;
        }
        request.call.count = counts[run];
        CHECK_OK(world_enter(comm->world));
        (void)collective_start(&request);
        CHECK_OK(world_leave(comm->world, wait_for(&request)));
        for (size_t i = 0; i < CAPACITY; i++)
            CHECK(out[i] == (i < counts[run] ? (int32_t)(run + i) + ferry_size(comm) - 1 : -1));
    }
    CHECK(allocations == before);
    collective_forget(&request);
}

static void a_plan_allocates_nothing_at_any_count(void)
{
    const char *const lines = "check = on\n[algorithm]\nallreduce_short = 32\nreduce_short = 32\n"
                              "bcast_short = 32\nsmall_share = 32\nsegment = 64";
    job_run((job){.hosts = "aaaaa", .body = planned, .settings = lines, .threads = true});
    job_run((job){.hosts = "aaabbc", .body = planned, .settings = lines, .threads = true});
}

static size_t starved_at;

static void starved(ferry_comm *comm)
{
    int32_t data[64] = {0};
    failing_allocation = ferry_rank(comm) == 0 ? allocations + starved_at : 0;
    const ferry_status status = ferry_allreduce(comm, data, data, 64, FERRY_INT32, FERRY_AVG);
    if (ferry_rank(comm) == 0) {
        const bool was_reached = allocations >= failing_allocation;
        CHECK(status == (was_reached ? FERRY_ERR_RESOURCE : FERRY_OK));
        starved_at = was_reached ? starved_at + 1 : 0;
    }
    failing_allocation = 0;
    const ferry_status later = status == FERRY_OK ? ferry_barrier(comm) : status;
    CHECK(later == FERRY_OK || (later == FERRY_ERR_RESOURCE && error_says("memory")));
}

static void running_out_of_memory_at_any_allocation_fails_the_world(void)
{
    int runs = 0;
    for (starved_at = 1; starved_at > 0; runs++)
        job_run((job){.hosts = "aab", .body = starved, .settings = "check = on", .threads = true});
    CHECK(runs >= 10 && runs <= 100);
}

/* ---- Failure -------------------------------------------------------------------------------- */

static void abandoned(ferry_comm *comm)
{
    enum { CALLS = 99 };
    const int last = ferry_size(comm) - 1;
    if (ferry_rank(comm) == last) {
        for (int rank = 0; rank < last; rank++)
            CHECK_OK(ferry_recv(comm, NULL, 0, FERRY_BYTE, rank, 0, NULL));
        CHECK_OK(ferry_abort(comm, "enough"));
        return;
    }
    pending_call calls[CALLS];
    for (size_t i = 0; i < CALLS; i++)
        start_call(comm, 3 * i, &calls[i]);
    (void)ferry_send(comm, NULL, 0, FERRY_BYTE, last, 0);
    for (size_t i = CALLS; i-- > 0;)
        CHECK_ERROR(ferry_wait(&calls[i].request, NULL), FERRY_ERR_ABORTED, "enough");
}

static void a_failure_ends_running_held_and_queued_calls(void)
{
    job_run((job){.hosts = "aaaa", .body = abandoned, .threads = true});
    job_run((job){.hosts = "aabb", .body = abandoned, .threads = true});
    job_run((job){.hosts = "aabb", .body = abandoned, .settings = "check = on", .threads = true});
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_hundred_thousand_collectives_may_be_outstanding),
        TEST(phases_keep_their_order_whatever_is_outstanding),
        TEST(calls_whose_tags_have_wrapped_stay_apart),
        TEST(two_levels_round_and_average_once),
        TEST(a_user_operation_keeps_its_order_on_any_hosts),
        TEST(a_repeated_call_allocates_nothing),
        TEST(long_calls_share_their_scratch_and_evict_no_schedule),
        TEST(a_schedule_is_used_again_only_for_a_like_call),
        TEST(a_plan_allocates_nothing_at_any_count),
        TEST(running_out_of_memory_at_any_allocation_fails_the_world),
        TEST(a_failure_ends_running_held_and_queued_calls),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
