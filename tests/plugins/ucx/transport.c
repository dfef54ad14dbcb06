/* What the conformance suite cannot see of the ucx plugin: UCX's protocols, endpoints, sleep, pins,
 * and how it behaves as a guest. */
#include "harness.h"

#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

enum { LONG = 4 << 20 };

/* ---- Messages ------------------------------------------------------------------------------- */

static void truncate_one(ferry_comm *world, size_t bytes, size_t capacity, bool posted, bool sync)
{
    unsigned char *buffer = filled(bytes, ferry_rank(world));
    ferry_request *request = NULL;
    if (ferry_rank(world) == 0) {
        CHECK_OK(ferry_barrier(world));
        CHECK_OK(
            (sync ? ferry_ssend : ferry_send)(world, buffer, bytes, FERRY_BYTE, 1, FERRY_TAG_MAX));
    } else {
        if (!posted) {
            CHECK_OK(ferry_barrier(world));
            CHECK_OK(ferry_probe(world, 0, FERRY_TAG_MAX, NULL));
        }
        CHECK_OK(ferry_irecv(world, buffer, capacity, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_ANY_TAG,
                             &request));
        if (posted)
            CHECK_OK(ferry_barrier(world));
        ferry_message got;
        CHECK(ferry_wait(&request, &got) == (capacity < bytes ? FERRY_ERR_TRUNCATED : FERRY_OK));
        CHECK(got.source == 0 && got.tag == FERRY_TAG_MAX && got.bytes == bytes);
        CHECK(holds_only(buffer + capacity, bytes - capacity, 1));
        CHECK(capacity < bytes || holds_only(buffer, bytes, 0));
    }
    free(buffer);
}

/* UCX has a protocol for each range of lengths, and two paths for each: posted first, or sent
 * first. */
static void truncate_all(ferry_comm *world)
{
    for (size_t bytes = 2; bytes <= LONG; bytes = bytes * 3 + 1) {
        const size_t capacities[] = {0, bytes / 2, bytes - 1, bytes};
        for (unsigned way = 0; way < 16; way++)
            truncate_one(world, bytes, capacities[way % 4], way & 4U, way & 8U);
    }
}

static void every_protocol_truncates_cleanly(void)
{
    CHECK(!*job_run((job){.ranks = 2, .body = truncate_all, .captured = true}));
}

/* The others finalize one after another. */
static void send_one_message(ferry_comm *world)
{
    if (ferry_rank(world) == 0)
        CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 5, 0));
    if (ferry_rank(world) == 5)
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL));
    job_meet();
    for (int polls = 10 * (ferry_size(world) - ferry_rank(world)); polls > 0; polls--) {
        CHECK_OK(ferry_comm_status(world, NULL));
        pause_for(0.001);
    }
}

static void only_ranks_that_talk_get_endpoints(void)
{
    const char *log = job_run(
        (job){.ranks = 8, .settings = "log = debug", .captured = true, .body = send_one_message});
    CHECK_EQUAL(count_of("ferry[0] info: ucx: made an endpoint to rank 5 over ", log), 1);
    CHECK_EQUAL(count_of("ferry[5] info: ucx: made an endpoint to rank 0 over ", log), 1);
    CHECK_EQUAL(count_of("made an endpoint", log), 2);
}

/* Each receive is cancelled while its message may be arriving, and is then posted again. */
static void a_cancelled_receive_has_taken_nothing(ferry_comm *world)
{
    unsigned char *const buffer = filled(LONG, 0);
    for (int round = 1; round < 200; round++) {
        const size_t bytes = (size_t)LONG >> (3 + round % 7 * 3);
        if (ferry_rank(world) == 0) {
            CHECK_OK(ferry_ssend(world, memset(buffer, round, bytes), bytes, FERRY_BYTE, 1, round));
            continue;
        }
        memset(buffer, 0, bytes);
        ferry_message got = {.tag = -1};
        for (ferry_request *request = NULL; got.tag != round;) {
            CHECK(holds_only(buffer, bytes, 0));
            CHECK_OK(ferry_irecv(world, buffer, bytes, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_ANY_TAG,
                                 &request));
            CHECK_OK(ferry_comm_status(world, NULL));
            const bool cancelled = ferry_cancel(&request) == FERRY_OK;
            if (!cancelled)
                CHECK_OK(ferry_wait(&request, &got));
            CHECK(cancelled || got.tag == round);
        }
        CHECK(holds_only(buffer, bytes, round));
    }
    free(buffer);
}

static long resident_mebibytes(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss >> 10;
}

/* The ranks of host a could copy from each other, which once made all sends over TCP eager. */
static void long_messages_that_come_early_wait_at_their_sender(ferry_comm *world)
{
    enum { MESSAGES = 4, BYTES = 32 << 20 };
    exercise(world);
    if (ferry_rank(world) == 1)
        return;
    unsigned char *const buffer = filled(BYTES, ferry_rank(world) + 1);
    const long before = resident_mebibytes();
    ferry_request *sends[MESSAGES] = {NULL};
    for (int i = 0; i < MESSAGES && ferry_rank(world) == 0; i++)
        CHECK_OK((i % 2 ? ferry_isend : ferry_issend)(world, buffer, BYTES, FERRY_BYTE, 2, i,
                                                      &sends[i]));
    if (ferry_rank(world) == 2) {
        CHECK_OK(ferry_probe(world, 0, MESSAGES - 1, NULL));
        for (int i = 0; i < MESSAGES; i++)
            CHECK_OK(ferry_recv(world, buffer, BYTES, FERRY_BYTE, 0, i, NULL));
        CHECK(holds_only(buffer, BYTES, 1));
        CHECK(resident_mebibytes() - before < 30);
    }
    CHECK_OK(ferry_waitall(MESSAGES, sends, NULL));
    free(buffer);
}

static void an_unexpected_message_takes_about_twice_its_length(ferry_comm *world)
{
    enum { MESSAGES = 20000, BYTES = 1100 };
    static char buffer[BYTES];
    exercise(world);
    const long before = resident_mebibytes();
    for (int i = 0; i < MESSAGES && ferry_rank(world) == 1; i++)
        CHECK_OK(ferry_send(world, buffer, BYTES, FERRY_BYTE, 0, 0));
    CHECK_OK(ferry_barrier(world));
    CHECK((resident_mebibytes() - before) << 20 < 3L * MESSAGES * BYTES);
    for (int i = 0; i < MESSAGES && ferry_rank(world) == 0; i++)
        CHECK_OK(ferry_recv(world, buffer, BYTES, FERRY_BYTE, 1, 0, NULL));
}

/* ---- Costs that must not grow with a backlog ------------------------------------------------ */

/* UCX walks a queue for any mask but the full one, which it hashes, and a probe's empty one. */
static int receives_in_ucx, walks_in_ucx;

static void *ucx_function(const char *name)
{
    return dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), name);
}

__attribute__((visibility("default"))) ucs_status_ptr_t
ucp_tag_recv_nbx(ucp_worker_h worker, void *buffer, size_t count, ucp_tag_t tag, ucp_tag_t tag_mask,
                 const ucp_request_param_t *param)
{
    static __typeof__(ucp_tag_recv_nbx) *real;
    if (!real)
        *(void **)&real = ucx_function("ucp_tag_recv_nbx");
    receives_in_ucx++;
    walks_in_ucx += tag_mask != UINT64_MAX;
    return real(worker, buffer, count, tag, tag_mask, param);
}

__attribute__((visibility("default"))) ucp_tag_message_h
ucp_tag_probe_nb(ucp_worker_h worker, ucp_tag_t tag, ucp_tag_t tag_mask, int remove,
                 ucp_tag_recv_info_t *info)
{
    static __typeof__(ucp_tag_probe_nb) *real;
    if (!real)
        *(void **)&real = ucx_function("ucp_tag_probe_nb");
    walks_in_ucx += tag_mask != 0;
    return real(worker, tag, tag_mask, remove, info);
}

/* Every pattern matches every message, so only the order of posting decides, although UCX has the
 * first receives and the core's queue the rest. */
static void wildcards_keep_their_order_and_make_ucx_walk_no_queue(ferry_comm *world)
{
    enum { MESSAGES = 4000, TAG = 7 };
    static ferry_request *receives[MESSAGES];
    static int got[MESSAGES];
    for (int early = 0; early <= MESSAGES; early += MESSAGES / 2) {
        for (int i = 0; i < early && ferry_rank(world) == 1; i++)
            CHECK_OK(ferry_send(world, &i, 1, FERRY_INT32, 0, TAG));
        CHECK_OK(ferry_barrier(world));
        if (early > 0 && ferry_rank(world) == 0)
            CHECK_OK(ferry_probe(world, 1, FERRY_ANY_TAG, NULL));
        const int before = receives_in_ucx;
        for (int i = 0; i < MESSAGES && ferry_rank(world) == 0; i++)
            CHECK_OK(ferry_irecv(world, &got[i], 1, FERRY_INT32, i & 4 ? FERRY_ANY_SOURCE : 1,
                                 i & 8 ? FERRY_ANY_TAG : TAG, &receives[i]));
        CHECK_EQUAL(receives_in_ucx - before, early < MESSAGES && ferry_rank(world) == 0 ? 4 : 0);
        CHECK_OK(ferry_barrier(world));
        for (int i = early; i < MESSAGES && ferry_rank(world) == 1; i++)
            CHECK_OK(ferry_send(world, &i, 1, FERRY_INT32, 0, TAG));
        CHECK_OK(ferry_waitall(MESSAGES, receives, NULL));
        for (int i = 0; i < MESSAGES && ferry_rank(world) == 0; i++)
            CHECK_EQUAL(got[i], i);
        memset(got, 0, sizeof got);
    }
    CHECK_EQUAL(walks_in_ucx, 0);
}

static long bytes_read_from_files(void)
{
    char line[64] = "";
    FILE *const counters = fopen("/proc/self/io", "re");
    if (!counters)
        skip_test("the kernel does not count a process's reads");
    CHECK(fgets(line, sizeof line, counters) && fclose(counters) == 0);
    CHECK_CONTAINS(line, "rchar: ");
    return strtol(line + strlen("rchar: "), NULL, 10);
}

/* UCX reads /proc/self/maps, which grows with every window, to register memory for some devices. */
static void a_window_costs_no_more_for_those_before_it(ferry_comm *world)
{
    enum { WINDOWS = 500 };
    static ferry_window *windows[WINDOWS];
    exercise(world);
    const long before = bytes_read_from_files();
    for (int i = 0; i < WINDOWS; i++)
        CHECK_OK(ferry_window_create(world, 4096, &windows[i]));
    CHECK(bytes_read_from_files() - before < WINDOWS * 4096L);
    for (int i = 0; i < WINDOWS; i++)
        CHECK_OK(ferry_window_free(windows[i]));
}

/* ---- Registered memory ---------------------------------------------------------------------- */

static void deregister_in_flight(ferry_comm *world)
{
    const int other = 1 - ferry_rank(world);
    unsigned char *buffer = filled(2 * (size_t)LONG, ferry_rank(world));
    ferry_request *requests[2] = {NULL, NULL};
    CHECK_OK(ferry_register(world, buffer + LONG, LONG));
    CHECK_OK(ferry_register(world, buffer, 2 * (size_t)LONG));
    CHECK_OK(ferry_irecv(world, buffer + LONG, LONG, FERRY_BYTE, other, 0, &requests[0]));
    CHECK_OK(ferry_isend(world, buffer, LONG, FERRY_BYTE, other, 0, &requests[1]));
    CHECK_OK(ferry_deregister(world, buffer + LONG));
    CHECK_OK(ferry_deregister(world, buffer));
    CHECK_OK(ferry_waitall(2, requests, NULL));
    CHECK(holds_only(buffer + LONG, LONG, other));
    free(buffer);
}

static void registered_memory_is_pinned_for_as_long_as_it_is_used(void)
{
    const char *log = job_run((job){
        .ranks = 2, .settings = "log = debug", .captured = true, .body = deregister_in_flight});
    CHECK_EQUAL(count_of("pinned 4194304 bytes", log), 2);
    CHECK_EQUAL(count_of("pinned 8388608 bytes", log), 2);
}

/* ---- Sleep ---------------------------------------------------------------------------------- */

/* The sender fills the queue of a receiver that is away, and then the receiver waits for it. */
static void a_long_wait_sleeps(ferry_comm *world)
{
    CHECK_OK(ferry_barrier(world));
    for (int away = 1; away >= 0; away--) {
        const clock_t start = clock();
        if (ferry_rank(world) == away)
            pause_for(0.6);
        for (int i = 0; i < 500; i++)
            CHECK_OK(ferry_rank(world) == 0 ? ferry_send(world, NULL, 0, FERRY_BYTE, 1, 0)
                                            : ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL));
        CHECK_OK(ferry_barrier(world));
        CHECK(clock() - start < CLOCKS_PER_SEC / 5);
    }
}

static _Thread_local int sleeps_ended_by_events;

/* Stands in for libc's, in which the core sleeps. */
__attribute__((visibility("default"))) int ppoll(struct pollfd *fds, nfds_t nfds,
                                                 const struct timespec *timeout, const sigset_t *ss)
{
    struct timespec left = timeout ? *timeout : (struct timespec){0};
    const int ready = (int)syscall(SYS_ppoll, fds, nfds, timeout ? &left : NULL, ss, _NSIG / 8);
    sleeps_ended_by_events += ready > 0;
    return ready;
}

static void a_message_ends_the_sleep(ferry_comm *world)
{
    for (int round = 0, fewest = 0; fewest < 10; round++) {
        CHECK(round < 200);
        if (ferry_rank(world) == round % 2)
            pause_for(0.03);
        fewest = sleeps_ended_by_events;
        CHECK_OK(ferry_allreduce(world, &fewest, &fewest, 1, FERRY_INT32, FERRY_MIN));
    }
}

/* ---- A good guest --------------------------------------------------------------------------- */

static void start_again(int rank)
{
    struct sigaction before[SIGSYS];
    for (int number = 1; number < SIGSYS; number++)
        CHECK(sigaction(number, NULL, &before[number]) == 0);
    ferry_comm *world = job_join(NULL);
    CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 1 - rank, 0)); /* which is never read */
    CHECK_OK(ferry_barrier(world));
    CHECK_OK(ferry_finalize(world));

    const int descriptors = count_descriptors();
    for (int i = 0; i < 3; i++) {
        ferry_window *window = NULL;
        world = job_join(NULL);
        const ferry_status status = ferry_window_create(world, 4096, &window);
        CHECK(status == FERRY_OK || (i == 1 && status == FERRY_ERR_ABORTED));
        if (i == 1)
            CHECK_OK(ferry_abort(world, NULL));
        CHECK_OK(ferry_finalize(world));
    }
    CHECK_EQUAL(count_descriptors(), descriptors);
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0);
        CHECK(action.sa_handler == before[number].sa_handler);
    }
}

/* The log has the core's word of the abort, and no other. */
static void it_leaves_no_handler_descriptor_or_word_behind(void)
{
    const char *log = job_run((job){.ranks = 2, .program = start_again, .captured = true});
    CHECK_EQUAL(count_of("\n", log),
                count_of("the world has failed", log) + count_of("warning: call ", log));
}

static int do_nothing(ferry_comm *world, void *argument)
{
    (void)world, (void)argument;
    return 0;
}

static void a_child_of_an_open_world_is_told_why_it_cannot_start(ferry_comm *world)
{
    exercise(world);
    const pid_t child = fork();
    if (child == 0) {
        alarm(50);
        CHECK_ERROR(ferry_run_threads(2, NULL, do_nothing, NULL), FERRY_ERR_TRANSPORT,
                    "fork before ferry_init, or exec");
        _exit(0);
    }
    int ending = -1;
    CHECK(waitpid(child, &ending, 0) == child && ending == 0);
    exercise(world);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_protocol_truncates_cleanly),
        TEST(only_ranks_that_talk_get_endpoints),
        TEST_JOB(a_cancelled_receive_has_taken_nothing, .ranks = 2),
        TEST_JOB(long_messages_that_come_early_wait_at_their_sender, .hosts = "aab"),
        TEST_JOB(an_unexpected_message_takes_about_twice_its_length, .ranks = 2),
        TEST_JOB(wildcards_keep_their_order_and_make_ucx_walk_no_queue, .ranks = 2),
        TEST_JOB(a_window_costs_no_more_for_those_before_it, .ranks = 2),
        TEST(registered_memory_is_pinned_for_as_long_as_it_is_used),
        TEST_JOB(a_long_wait_sleeps, .ranks = 2),
        TEST_JOB(a_message_ends_the_sleep, .ranks = 2),
        TEST(it_leaves_no_handler_descriptor_or_word_behind),
        TEST_JOB(a_child_of_an_open_world_is_told_why_it_cannot_start, .ranks = 2),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
