/* Who gets a collective, and what happens where the ranks' calls differ. */
#include "clock.h"
#include "witness.h"

#include <stdio.h>

static bool is_run_by(ferry_comm *comm, size_t count, const char *plugin, const char *algorithm)
{
    ferry_choice choice;
    return ferry_explain(comm, FERRY_ALLREDUCE, count, FERRY_INT32, FERRY_SUM, &choice) ==
               FERRY_OK &&
           strcmp(choice.plugin, plugin) == 0 && strcmp(choice.algorithm, algorithm) == 0;
}

/* The first element of the sum of `count` ones from each rank. */
static int32_t sum_of_ones(ferry_comm *comm, size_t count)
{
    const int32_t in[] = {1, 1};
    int32_t out[2] = {0};
    CHECK_OK(ferry_allreduce(comm, in, out, count, FERRY_INT32, FERRY_SUM));
    return out[0];
}

static void offloaded(ferry_comm *comm)
{
    CHECK(sum_of_ones(comm, 1) == MARK && is_run_by(comm, 1, "witness", ""));
    CHECK(sum_of_ones(comm, 2) == 4 && is_run_by(comm, 2, "core", "doubling"));
}

static void forced(ferry_comm *comm)
{
    CHECK(sum_of_ones(comm, 1) == 4 && is_run_by(comm, 1, "core", "ring"));
}

static void a_call_goes_to_the_first_plugin_that_takes_it_unless_forced(void)
{
    job_run((job){.hosts = "aaaa",
                  .body = offloaded,
                  .settings = "backend = witness,socket",
                  .threads = true});
    job_run((job){.hosts = "aaaa",
                  .body = forced,
                  .settings = "backend = witness,socket\n[algorithm]\nallreduce = ring",
                  .threads = true});
}

static void on_device(ferry_comm *comm)
{
    ferry_comm *device = NULL;
    int32_t data[2] = {0};
    CHECK_OK(ferry_comm_on_device(comm, NULL, &device));
    CHECK_ERROR(ferry_bcast(device, data, 1, FERRY_INT32, 0), FERRY_ERR_UNSUPPORTED, "bcast");
    CHECK_ERROR(ferry_allreduce(device, data, data, 2, FERRY_INT32, FERRY_SUM),
                FERRY_ERR_UNSUPPORTED, "it takes one int32");
    if (ferry_rank(comm) == 0)
        CHECK_ERROR(ferry_allreduce(device, data, data, 1, FERRY_INT32, FERRY_SUM),
                    FERRY_ERR_ARGUMENT, "not in place");
    CHECK(!is_run_by(device, 2, "core", "ring"));
    /* The witness would fail these if a refusal had used up a sequence number. */
    CHECK_OK(ferry_barrier(device));
    CHECK(sum_of_ones(device, 1) == MARK);
    CHECK(sum_of_ones(comm, 1) == 2);
}

static void what_a_device_refuses_falls_to_nobody_and_does_no_harm(void)
{
    job_run((job){.hosts = "aa",
                  .body = on_device,
                  .settings = "backend = witness_device,socket\n[algorithm]\nallreduce = ring",
                  .threads = true});
}

static void checked_on_device(ferry_comm *comm)
{
    ferry_comm *device = NULL;
    int32_t data[2] = {0};
    CHECK_OK(ferry_comm_on_device(comm, NULL, &device));
    CHECK_ERROR(ferry_bcast(device, data, 1, FERRY_INT32, 0), FERRY_ERR_UNSUPPORTED, "bcast");
    if (ferry_rank(comm) == 0)
        CHECK_ERROR(ferry_allreduce(device, data, data, 1, FERRY_INT32, FERRY_SUM),
                    FERRY_ERR_ARGUMENT, "not in place");
    CHECK(sum_of_ones(device, 1) == MARK);
    (void)ferry_barrier(comm); /* the failure that follows may overtake this, but nothing before */
    CHECK_ERROR(ferry_allreduce(device, data, data + 1, 1, FERRY_INT32,
                                ferry_rank(comm) == 0 ? FERRY_MAX : FERRY_SUM),
                FERRY_ERR_MISMATCH, "allreduce #2 of 1 int32 with max");
    CHECK(data[1] != MARK);
}

static void check_comes_before_the_device_and_lets_a_refused_call_be_repeated(void)
{
    job_run((job){.hosts = "aaa",
                  .body = checked_on_device,
                  .settings = "backend = witness_device,socket\ncheck = on",
                  .threads = true});
}

/* Each rank makes its calls, and frees the communicator, before the next makes any. */
static void take_turns_on_device(ferry_comm *comm, int calls, ferry_op last_op)
{
    const int rank = ferry_rank(comm);
    ferry_comm *device = NULL;
    int32_t data[2] = {0};
    CHECK_OK(ferry_comm_on_device(comm, NULL, &device));
    if (rank > 0)
        CHECK_OK(ferry_recv(comm, NULL, 0, FERRY_BYTE, rank - 1, 0, NULL));
    ferry_request *request = NULL;
    if (rank == 0)
        CHECK_ERROR(ferry_iallreduce(device, data, data, 1, FERRY_INT32, FERRY_MIN, &request),
                    FERRY_ERR_ARGUMENT, "not in place");
    for (int left = calls; left > 0; left--) {
        CHECK_OK(ferry_iallreduce(device, data, data + 1, 1, FERRY_INT32,
                                  left == 1 ? last_op : FERRY_SUM, &request));
        CHECK_OK(ferry_wait(&request, NULL));
    }
    CHECK_OK(ferry_comm_free(device));
    if (rank + 1 < ferry_size(comm))
        CHECK_OK(ferry_send(comm, NULL, 0, FERRY_BYTE, rank + 1, 0));
}

static void agree_in_turns(ferry_comm *comm)
{
    take_turns_on_device(comm, 50, FERRY_SUM);
}

static void agree_in_turns_and_meet(ferry_comm *comm)
{
    agree_in_turns(comm);
    CHECK_OK(ferry_barrier(comm));
}

static void differ_in_turns(ferry_comm *comm)
{
    take_turns_on_device(comm, 3, ferry_rank(comm) == 0 ? FERRY_MAX : FERRY_SUM);
    while (ferry_comm_status(comm, NULL) == FERRY_OK)
        pause_for(0.001);
    CHECK_ERROR(ferry_barrier(comm), FERRY_ERR_MISMATCH, "allreduce #3 of 1 int32 with max");
    CHECK_CONTAINS(ferry_last_error(), "allreduce #3 of 1 int32 with sum");
}

static void check_on_a_device_never_blocks_a_start_and_outlives_the_communicator(void)
{
    const char *const settings = "backend = witness_device,socket\ncheck = on\ntimeout = 20s";
    job_run((job){.hosts = "aaa", .body = agree_in_turns, .settings = settings, .threads = true});
    job_run((job){
        .hosts = "aaa", .body = agree_in_turns_and_meet, .settings = settings, .threads = true});
    job_run((job){.hosts = "aa", .body = differ_in_turns, .settings = settings, .threads = true});
}

static void many_checked(ferry_comm *comm)
{
    enum { CALLS = 200 };
    const int32_t ones[] = {1, 1};
    int32_t sums[CALLS][2];
    ferry_request *requests[CALLS];
    /* Each rank starts all its calls before the next starts any: so no start waits for a check. */
    const int rank = ferry_rank(comm);
    if (rank > 0)
        CHECK_OK(ferry_recv(comm, NULL, 0, FERRY_BYTE, rank - 1, 0, NULL));
    for (size_t i = 0; i < CALLS; i++)
        CHECK_OK(
            ferry_iallreduce(comm, ones, sums[i], 1 + i % 2, FERRY_INT32, FERRY_SUM, &requests[i]));
    if (rank + 1 < ferry_size(comm))
        CHECK_OK(ferry_send(comm, NULL, 0, FERRY_BYTE, rank + 1, 0));
    for (size_t i = CALLS; i-- > 0;) {
        CHECK_OK(ferry_wait(&requests[i], NULL));
        CHECK(sums[i][0] == (i % 2 == 0 ? MARK : 5));
    }
}

static void checked_calls_start_at_once_and_reach_plugins_in_order(void)
{
    job_run((job){.hosts = "aaaaa",
                  .body = many_checked,
                  .settings = "backend = witness,socket\ncheck = on",
                  .threads = true});
}

typedef enum {
    COLLECTIVE,
    FORM,
    COUNT,
    TYPE,
    OP,
    ROOT,
    REDUCE_SCATTERV_COUNTS,
    ALLGATHERV_COUNTS,
    GATHERV_COUNT,
    SCATTERV_COUNT,
    ALLTOALLV_COUNT,
    DIFFERENCES
} difference;

static difference differing;

static ferry_status differ_in_counts(ferry_comm *comm, bool odd, const int32_t *in, int32_t *out)
{
    const size_t ones[] = {1, 1, 1, 1, 1};
    const size_t others[] = {odd ? 2 : 1, 1, 1, 1, 1};
    switch (differing) {
    case REDUCE_SCATTERV_COUNTS:
        return ferry_reduce_scatterv(comm, in, out, others, FERRY_INT32, FERRY_SUM);
    case ALLGATHERV_COUNTS:
        return ferry_allgatherv(comm, in, 1, out, others, NULL, FERRY_INT32);
    case GATHERV_COUNT:
        return ferry_gatherv(comm, in, others[0], out, ones, NULL, FERRY_INT32, 1);
    case SCATTERV_COUNT:
        return ferry_scatterv(comm, in, ones, NULL, out, others[0], FERRY_INT32, 1);
    default:
        return ferry_alltoallv(comm, in, others, NULL, out, ones, NULL, FERRY_INT32);
    }
}

static void differ(ferry_comm *comm)
{
    static const char *const words[DIFFERENCES] = {
        "barrier",         "non-blocking",    "of 2 int32", "uint32",     "max",       "root 2",
        "lists of counts", "lists of counts", "count of 2", "count of 2", "count of 2"};
    const bool odd = ferry_rank(comm) == 3;
    const int32_t in[8] = {1, 1, 1, 1, 1, 1};
    int32_t out[8] = {0};
    ferry_request *request = NULL;
    ferry_status status = FERRY_OK;
    if (differing > ROOT) {
        status = differ_in_counts(comm, odd, in, out);
    } else if (odd && differing == COLLECTIVE) {
        status = ferry_barrier(comm);
    } else if (odd && differing == FORM) {
        status = ferry_ireduce(comm, in, out, 1, FERRY_INT32, FERRY_SUM, 0, &request);
        status = status == FERRY_OK ? ferry_wait(&request, NULL) : status;
    } else {
        status = ferry_reduce(comm, in, out, odd && differing == COUNT ? 2 : 1,
                              odd && differing == TYPE ? FERRY_UINT32 : FERRY_INT32,
                              odd && differing == OP ? FERRY_MAX : FERRY_SUM,
                              odd && differing == ROOT ? 2 : 0);
    }
    CHECK_ERROR(status, FERRY_ERR_MISMATCH, words[differing]);
    CHECK(memcmp(out, (int32_t[8]){0}, sizeof out) == 0);
}

static void check_stops_every_rank_where_one_call_differs(void)
{
    for (differing = 0; differing < DIFFERENCES; differing++)
        job_run((job){.hosts = "aabbb", .body = differ, .settings = "check = on", .threads = true});
}

static void keep_right(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)left, (void)right, (void)count, (void)type, (void)context;
}

static void agree(ferry_comm *comm)
{
    const int32_t rank = ferry_rank(comm);
    const size_t counts[] = {0, 1, 2};
    const int32_t in[] = {rank, rank};
    int32_t out[3] = {0};
    ferry_op own = 0;
    CHECK_OK(ferry_op_create("keep right", keep_right, NULL, &own));
    CHECK_OK(ferry_allreduce(comm, in, out, 1, FERRY_INT32, own));
    CHECK(out[0] == 2);
    CHECK_OK(ferry_op_free(own));
    CHECK_OK(ferry_gatherv(comm, in, counts[rank], out, counts, NULL, FERRY_INT32, 0));
    CHECK(rank > 0 || (out[0] == 1 && out[1] == 2 && out[2] == 2));
}

static void check_lets_through_what_may_differ(void)
{
    job_run((job){.hosts = "aaa", .body = agree, .settings = "check = on", .threads = true});
}

static void user_against_built_in(ferry_comm *comm)
{
    int32_t value = 1;
    ferry_op own = 0;
    CHECK_OK(ferry_op_create("keep right", keep_right, NULL, &own));
    CHECK_ERROR(ferry_allreduce(comm, &value, &value, 1, FERRY_INT32,
                                ferry_rank(comm) == 0 ? own : FERRY_SUM),
                FERRY_ERR_MISMATCH, "with user");
    CHECK_OK(ferry_op_free(own));
}

static void check_tells_a_user_operation_from_a_built_in_one(void)
{
    job_run((job){
        .hosts = "aa", .body = user_against_built_in, .settings = "check = on", .threads = true});
}

static size_t other_count;

static void wrong_length(ferry_comm *comm)
{
    int32_t data[4] = {1, 1, 1, 1};
    const size_t count = ferry_rank(comm) == 0 ? 2 : other_count;
    CHECK_ERROR(ferry_allreduce(comm, data, data, count, FERRY_INT32, FERRY_SUM),
                FERRY_ERR_MISMATCH, "rank 0 called allreduce #1 of 2 int32");
    char other[64];
    snprintf(other, sizeof other, "rank 1 called allreduce #1 of %zu int32", other_count);
    CHECK(error_says(other));
    CHECK(memcmp(data, (int32_t[]){1, 1, 1, 1}, sizeof data) == 0);
}

static void a_wrong_length_is_a_mismatch_without_check(void)
{
    const size_t counts[] = {0, 1, 4};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        other_count = counts[i];
        job_run((job){.hosts = "aa", .body = wrong_length, .threads = true});
    }
}

/* Only rank 0 makes the call. The other moves the clock on, until it hears of the failure. */
#define CHECK_TIMEOUT(call, words)                                                \
    do {                                                                          \
        job_meet();                                                               \
        while (ferry_rank(comm) > 0 && ferry_comm_status(comm, NULL) == FERRY_OK) \
            clock_skip(0.1);                                                      \
        CHECK_ERROR(call, FERRY_ERR_TIMEOUT, words);                              \
        CHECK_CONTAINS(ferry_last_error(), "rank 0 has waited 50 s for rank 1");  \
    } while (false)

static void lone_fence(ferry_comm *comm)
{
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(comm, 8, &window));
    CHECK_TIMEOUT(ferry_fence(window), "fence, at allreduce #2 on world: ");
}

static void lone_dup(ferry_comm *comm)
{
    ferry_comm *copy = NULL;
    CHECK_TIMEOUT(ferry_comm_dup(comm, &copy), "comm_dup, at allgather #1 on world: ");
}

static void lone_call_on_device(ferry_comm *comm)
{
    ferry_comm *device = NULL;
    CHECK_OK(ferry_comm_on_device(comm, NULL, &device));
    CHECK_TIMEOUT(ferry_barrier(device), "barrier #1 on world/1/device: ");
    CHECK(!error_says("comm_on_device"));
}

static void a_timeout_names_the_call_that_the_program_made(void)
{
    clock_job((job){.hosts = "aa", .body = lone_fence, .settings = "timeout = 50s"});
    clock_job((job){.hosts = "aa", .body = lone_dup, .settings = "timeout = 50s"});
    clock_job((job){.hosts = "aa",
                    .body = lone_call_on_device,
                    .settings = "timeout = 50s\nbackend = witness_device,socket\ncheck = on"});
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_call_goes_to_the_first_plugin_that_takes_it_unless_forced),
        TEST(what_a_device_refuses_falls_to_nobody_and_does_no_harm),
        TEST(check_comes_before_the_device_and_lets_a_refused_call_be_repeated),
        TEST(check_on_a_device_never_blocks_a_start_and_outlives_the_communicator),
        TEST(checked_calls_start_at_once_and_reach_plugins_in_order),
        TEST(check_stops_every_rank_where_one_call_differs),
        TEST(check_lets_through_what_may_differ),
        TEST(check_tells_a_user_operation_from_a_built_in_one),
        TEST(a_wrong_length_is_a_mismatch_without_check),
        TEST(a_timeout_names_the_call_that_the_program_made),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
