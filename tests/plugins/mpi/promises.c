/* The places where MPI libraries break Ferry's promises, and mpi.blocking, which calls them. */
#include "worlds.h"

#include <math.h>
#include <sys/resource.h>

static const char blocking[] = "mpi.blocking = on";

/* Lengths that go eagerly, in slices and in one piece, into a receive posted early and one posted
 * late. */
static void truncation(void)
{
    static const size_t lengths[] = {9, 3000, SLICED_BYTES, 100000, LONG_BYTES};
    ferry_comm *world = start(NULL);
    for (size_t i = 0; i < 2 * sizeof lengths / sizeof *lengths; i++) {
        const size_t length = lengths[i / 2];
        unsigned char *buffer = filled(length, ferry_rank(world));
        ferry_request *request = NULL;
        ferry_message got;
        if (ferry_rank(world) == 1) {
            CHECK_OK(ferry_barrier(world));
            CHECK_OK(ferry_send(world, buffer, length, FERRY_BYTE, 0, FERRY_TAG_MAX));
        } else {
            if (i % 2) {
                CHECK_OK(ferry_barrier(world));
                CHECK_OK(ferry_probe(world, 1, FERRY_TAG_MAX, NULL));
            }
            CHECK_OK(ferry_irecv(world, buffer, 8, FERRY_BYTE, 1, FERRY_ANY_TAG, &request));
            if (i % 2 == 0)
                CHECK_OK(ferry_barrier(world));
            CHECK(ferry_wait(&request, &got) == FERRY_ERR_TRUNCATED);
            CHECK(got.bytes == length && got.tag == FERRY_TAG_MAX);
            CHECK(holds_only(buffer + 8, length - 8, 0));
        }
        free(buffer);
    }
    CHECK_OK(ferry_finalize(world));
}

enum { MESSAGES = 240 };

static size_t length_of(int message)
{
    static const size_t lengths[] = {SLICED_BYTES, 8, 4001, 32768, 4000, 8193, 32769};
    return lengths[message % 7];
}

/* It repeats at no slice's length. */
static unsigned char byte_of(int message, size_t at)
{
    return (unsigned char)((at + (size_t)message) % 251);
}

static void send_flood(ferry_comm *world, unsigned char (*buffers)[1 << 16])
{
    ferry_request *requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        for (size_t at = 0; at < length_of(i); at++)
            buffers[i][at] = byte_of(i, at);
        CHECK_OK((i % 5 ? ferry_isend : ferry_issend)(world, buffers[i], length_of(i), FERRY_BYTE,
                                                      0, i, &requests[i]));
    }
    CHECK_OK(ferry_waitall(MESSAGES, requests, NULL));
}

/* The last half is received backwards, which makes all before it early. Some of the rest end in the
 * middle of a slice, and some receives are cancelled if they can be. */
static void receive_flood(ferry_comm *world, unsigned char (*buffers)[1 << 16])
{
    for (int turn = 0; turn < MESSAGES; turn++) {
        const bool in_order = turn < MESSAGES / 2;
        const int i = in_order ? turn : MESSAGES - 1 - (turn - MESSAGES / 2);
        const size_t room = i % 4 == 3 ? length_of(i) / 4 * 3 : sizeof *buffers;
        ferry_request *request = NULL;
        ferry_message got;
        for (int attempt = i % 3 ? 1 : 0; !request; attempt++) {
            CHECK_OK(ferry_irecv(world, buffers[i], room, FERRY_BYTE, FERRY_ANY_SOURCE,
                                 in_order ? FERRY_ANY_TAG : i, &request));
            if (attempt == 0)
                ferry_cancel(&request);
        }
        const bool fits = length_of(i) <= room;
        CHECK(ferry_wait(&request, &got) == (fits ? FERRY_OK : FERRY_ERR_TRUNCATED));
        CHECK(got.tag == i && got.source == 1 && got.bytes == length_of(i));
        const size_t end = fits ? length_of(i) : room;
        for (size_t at = 0; fits && at < end; at++)
            CHECK(buffers[i][at] == byte_of(i, at));
        CHECK(holds_only(buffers[i] + end, sizeof *buffers - end, 0));
    }
}

/* More slices than MPI's queues hold, between messages that are eager or in one piece. */
static void flood(const char *settings)
{
    ferry_comm *world = start(settings);
    void *buffers = filled((size_t)MESSAGES << 16, 0);
    (ferry_rank(world) == 0 ? receive_flood : send_flood)(world, buffers);
    free(buffers);
    CHECK_OK(ferry_finalize(world));
}

static void messages(void)
{
    truncation();
    flood(NULL);
    flood("timeout = 60s");
}

/* Too long for MPI_Bcast's count, so it goes as one message in three pieces. */
static void huge(void)
{
    const size_t bytes = ((size_t)1 << 31) + 4099;
    const size_t stride = 1 << 24;
    ferry_comm *world = start(blocking);
    unsigned char *buffer = calloc(bytes, 1);
    CHECK(buffer != NULL);
    for (size_t at = bytes - 1; ferry_rank(world) == 0 && at < bytes; at -= stride)
        buffer[at] = (unsigned char)(at / stride + 1);
    CHECK_OK(ferry_bcast(world, buffer, bytes, FERRY_BYTE, 0));
    for (size_t at = bytes - 1; at < bytes; at -= stride)
        CHECK(buffer[at] == at / stride + 1);
    free(buffer);
    CHECK_OK(ferry_finalize(world));
}

static bool goes_to_mpi(ferry_comm *world, ferry_type type, ferry_op op)
{
    ferry_choice choice;
    CHECK_OK(ferry_explain(world, FERRY_ALLREDUCE, 64, type, op, &choice));
    return strcmp(choice.algorithm, "MPI_Allreduce") == 0;
}

static void check_choice(const char *settings, ferry_type type, bool expected)
{
    ferry_comm *world = start(settings);
    CHECK(goes_to_mpi(world, type, FERRY_SUM) == expected);
    CHECK_OK(ferry_finalize(world));
}

static void blocking_choices(void)
{
    check_choice(NULL, FERRY_FLOAT32, false);
    check_choice(blocking, FERRY_FLOAT32, true);
    check_choice(blocking, FERRY_FLOAT16, false);
    check_choice("mpi.blocking = on\nreproducible = on", FERRY_FLOAT32, false);
    check_choice("mpi.blocking = on\nreproducible = on", FERRY_INT32, true);
    check_choice("mpi.blocking = on\ntimeout = 60s\nlog = error", FERRY_FLOAT32, false);
}

static void blocking_arithmetic(void)
{
    enum { N = 200 };
    ferry_comm *world = start(blocking);
    const int rank = ferry_rank(world);
    int16_t narrow[N];
    int32_t wide[N];
    uint64_t large[N];
    float highest[N];
    union {
        float values[N];
        uint32_t bits[N];
    } sums, theirs;
    for (int i = 0; i < N; i++) {
        narrow[i] = 30000;
        wide[i] = INT32_MAX;
        large[i] = rank == 0 ? UINT64_MAX : 1;
        highest[i] = i % 2 == rank ? NAN : 1;
        sums.bits[i] = i % 67 == 65 ? 0x7fc00001U + (uint32_t)rank : 0x3f800000U;
    }
    CHECK_OK(ferry_allreduce(world, narrow, narrow, N, FERRY_INT16, FERRY_SUM));
    CHECK_OK(ferry_allreduce(world, wide, wide, N, FERRY_INT32, FERRY_SUM));
    CHECK_OK(ferry_allreduce(world, large, large, N, FERRY_UINT64, FERRY_MIN));
    CHECK_OK(ferry_allreduce(world, highest, highest, N, FERRY_FLOAT32, FERRY_MAX));
    CHECK_OK(ferry_allreduce(world, sums.values, sums.values, N, FERRY_FLOAT32, FERRY_SUM));
    theirs = sums;
    CHECK_OK(ferry_bcast(world, theirs.bits, N, FERRY_UINT32, 0));
    for (int i = 0; i < N; i++) {
        CHECK(narrow[i] == 60000 - 65536 && wide[i] == -2 && large[i] == 1 && isnan(highest[i]));
        CHECK(i % 67 == 65 ? isnan(sums.values[i]) : sums.values[i] == 2);
        CHECK(sums.bits[i] == theirs.bits[i]);
    }
    CHECK_OK(ferry_finalize(world));
}

/* Each time rank 1 reaches the barrier only after work that rank 0, already there, must move. */
static void pass_barrier_with_work(ferry_comm *comm)
{
    const bool first = ferry_rank(comm) == 0;
    for (int work = 0; work < 3; work++) {
        unsigned char *buffer = filled(LONG_BYTES, first ? 1 : 2);
        ferry_request *request = NULL;
        if (work == 2)
            CHECK_OK(ferry_iallreduce(comm, buffer, buffer, LONG_BYTES, FERRY_UINT8, FERRY_SUM,
                                      &request));
        else if (first == (work == 0))
            CHECK_OK(ferry_isend(comm, buffer, LONG_BYTES, FERRY_BYTE, first, 0, &request));
        else
            CHECK_OK(ferry_irecv(comm, buffer, LONG_BYTES, FERRY_BYTE, first, 0, &request));
        if (!first)
            CHECK_OK(ferry_wait(&request, NULL));
        CHECK_OK(ferry_barrier(comm));
        CHECK_OK(ferry_wait(&request, NULL));
        CHECK(holds_only(buffer, LONG_BYTES, work + 1));
        free(buffer);
    }
}

static void blocking_progress(void)
{
    ferry_comm *world = start(blocking);
    pass_barrier_with_work(world);
    /* The second copy borrows the first one's counter of arrivals. */
    for (int i = 0; i < 2; i++) {
        ferry_comm *copy = NULL;
        CHECK_OK(ferry_comm_dup(world, &copy));
        pass_barrier_with_work(copy);
        CHECK_OK(ferry_comm_free(copy));
    }
    CHECK_OK(ferry_finalize(world));
}

static void use_window(ferry_comm *world, bool is_mapped)
{
    const int other = 1 - ferry_rank(world);
    const size_t bytes = LONG_BYTES + 3;
    ferry_window *shared = NULL;
    CHECK_OK(ferry_window_create(world, bytes, &shared));
    unsigned char *base = ferry_window_base(shared);
    CHECK((uintptr_t)base % 64 == 0 && holds_only(base, bytes, 0));
    CHECK((ferry_window_base_of(shared, other) != NULL) == is_mapped);
    unsigned char *buffer = filled(bytes, 1 + other);
    CHECK_OK(ferry_fence(shared));
    CHECK_OK(ferry_put(shared, buffer, bytes - 1, other, 1));
    CHECK_OK(ferry_fence(shared));
    CHECK(base[0] == 0 && holds_only(base + 1, bytes - 1, 2 - other));
    CHECK_OK(ferry_get(shared, buffer, bytes, other, 0));
    CHECK_OK(ferry_window_free(shared));
    CHECK(buffer[0] == 0 && holds_only(buffer + 1, bytes - 1, 1 + other));
    free(buffer);

    /* One that is left to ferry_finalize() must not upset MPI_Finalize. */
    CHECK_OK(ferry_window_create(world, 100, &shared));
    CHECK_OK(ferry_finalize(world));
}

static void window(void)
{
    use_window(start(NULL), true);
}

static void window_between_hosts(void)
{
    use_window(start_on_separate_hosts(), false);
}

static void window_under_a_timeout(void)
{
    use_window(start("timeout = 60s"), false);
}

static void window_past_the_file_limit(void)
{
    ferry_comm *world = start(NULL);
    CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LONG_BYTES, LONG_BYTES}), 0);
    use_window(world, false);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(messages),
                               TEST(huge),
                               TEST(blocking_choices),
                               TEST(blocking_arithmetic),
                               TEST(blocking_progress),
                               TEST(window),
                               TEST(window_between_hosts),
                               TEST(window_under_a_timeout),
                               TEST(window_past_the_file_limit)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
