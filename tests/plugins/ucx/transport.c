/* What the conformance suite cannot see of the ucx plugin: UCX's protocols, endpoints, sleep, pins,
 * and how it behaves as a guest (promise 10). */
#include "job.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LONG = 4 << 20 };

static int occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* ---- Messages ------------------------------------------------------------------------------- */

static void truncate_one(ferry_comm *world, size_t bytes, size_t capacity, bool posted, bool sync)
{
    unsigned char *buffer = filled(bytes, ferry_rank(world));
    ferry_request *request = NULL;
    if (ferry_rank(world) == 0) {
        job_meet(world);
        MUST((sync ? ferry_ssend : ferry_send)(world, buffer, bytes, FERRY_BYTE, 1, FERRY_TAG_MAX));
    } else {
        if (!posted) {
            job_meet(world);
            MUST(ferry_probe(world, 0, FERRY_TAG_MAX, NULL));
        }
        MUST(ferry_irecv(world, buffer, capacity, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_ANY_TAG,
                         &request));
        if (posted)
            job_meet(world);
        ferry_message got;
        REQUIRE(ferry_wait(&request, &got) == (capacity < bytes ? FERRY_ERR_TRUNCATED : FERRY_OK));
        REQUIRE(got.source == 0 && got.tag == FERRY_TAG_MAX && got.bytes == bytes);
        REQUIRE(holds_only(buffer + capacity, bytes - capacity, 1));
        REQUIRE(capacity < bytes || holds_only(buffer, bytes, 0));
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

static void every_protocol_truncates_cleanly(void **state)
{
    (void)state;
    assert_string_equal(job_run(&(job){.ranks = 2, .body = truncate_all}), "");
}

static void send_one_message(ferry_comm *world)
{
    if (ferry_rank(world) == 0)
        MUST(ferry_send(world, NULL, 0, FERRY_BYTE, 5, 0));
    if (ferry_rank(world) == 5)
        MUST(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL));
    job_signal(0); /* a listener would move on from a neighbor that has finalized */
    job_await(0, ferry_size(world));
}

static void only_ranks_that_talk_get_endpoints(void **state)
{
    (void)state;
    const char *log =
        job_run(&(job){.ranks = 8, .settings = "log = debug", .body = send_one_message});
    assert_int_equal(occurrences(log, "ferry[0] debug: ucx: made an endpoint to rank 5"), 1);
    assert_int_equal(occurrences(log, "ferry[5] debug: ucx: made an endpoint to rank 0"), 1);
    /* The core may also look for word from any rank, which takes an endpoint to the next. */
    const int neighbors = occurrences(log, "ferry[0] debug: ucx: made an endpoint to rank 1") +
                          occurrences(log, "ferry[5] debug: ucx: made an endpoint to rank 6") +
                          occurrences(log, "ferry[1] debug: ucx: made an endpoint to rank 0") +
                          occurrences(log, "ferry[6] debug: ucx: made an endpoint to rank 5");
    assert_int_equal(occurrences(log, "made an endpoint"), 2 + neighbors);
}

static void deregister_in_flight(ferry_comm *world)
{
    const int other = 1 - ferry_rank(world);
    unsigned char *buffer = filled(2 * (size_t)LONG, ferry_rank(world));
    ferry_request *requests[2] = {NULL, NULL};
    MUST(ferry_register(world, buffer + LONG, LONG));
    MUST(ferry_register(world, buffer, 2 * (size_t)LONG));
    MUST(ferry_irecv(world, buffer + LONG, LONG, FERRY_BYTE, other, 0, &requests[0]));
    MUST(ferry_isend(world, buffer, LONG, FERRY_BYTE, other, 0, &requests[1]));
    MUST(ferry_deregister(world, buffer + LONG));
    MUST(ferry_deregister(world, buffer));
    MUST(ferry_waitall(2, requests, NULL));
    REQUIRE(holds_only(buffer + LONG, LONG, other));
    free(buffer);
}

static void registered_memory_is_pinned_for_as_long_as_it_is_used(void **state)
{
    (void)state;
    const char *log =
        job_run(&(job){.ranks = 2, .settings = "log = debug", .body = deregister_in_flight});
    assert_int_equal(occurrences(log, "pinned 4194304 bytes"), 2);
    assert_int_equal(occurrences(log, "pinned 8388608 bytes"), 2);
}

/* ---- Sleep ---------------------------------------------------------------------------------- */

/* The sender fills the queue of a receiver that is away, and then the receiver waits for it. */
static void wait_long(ferry_comm *world)
{
    job_meet(world);
    for (int away = 1; away >= 0; away--) {
        const clock_t start = clock();
        if (ferry_rank(world) == away)
            pause_for(0.6);
        for (int i = 0; i < 500; i++)
            MUST(ferry_rank(world) == 0 ? ferry_send(world, NULL, 0, FERRY_BYTE, 1, 0)
                                        : ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL));
        job_meet(world);
        REQUIRE(clock() - start < CLOCKS_PER_SEC / 5);
    }
}

static void a_long_wait_sleeps(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 2, .body = wait_long});
}

/* A sleep that no message ended would last 250 ms, and these together 10 s. */
static void wake_each_other(ferry_comm *world)
{
    const double start = seconds_now();
    for (int i = 0; i < 40; i++) {
        if (ferry_rank(world) == i % 2)
            pause_for(0.015);
        job_meet(world);
    }
    REQUIRE(seconds_now() - start < 4);
}

static void a_message_ends_the_sleep(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 2, .body = wake_each_other});
}

/* ---- A good guest --------------------------------------------------------------------------- */

static void start_again(void)
{
    const int before = job_open_descriptors();
    for (int i = 0; i < 3; i++) {
        ferry_comm *world = NULL;
        ferry_window *window = NULL;
        MUST(job_init(&world));
        const ferry_status status = ferry_window_create(world, 4096, &window);
        REQUIRE(status == FERRY_OK || (i == 1 && status == FERRY_ERR_ABORTED));
        if (i == 1)
            MUST(ferry_abort(world, NULL));
        MUST(ferry_finalize(world));
    }
    REQUIRE(job_open_descriptors() == before);
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        REQUIRE(sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    }
}

static void leave_a_message_unread(ferry_comm *world)
{
    MUST(ferry_send(world, NULL, 0, FERRY_BYTE, 1 - ferry_rank(world), 0));
    job_meet(world);
}

static void it_leaves_no_handler_descriptor_or_word_behind(void **state)
{
    (void)state;
    const job twice = {.ranks = 2, .body = leave_a_message_unread, .after_finalize = start_again};
    const char *log = job_run(&twice); /* which has the core's word of the abort, and no other */
    assert_int_equal(occurrences(log, "\n"),
                     occurrences(log, "the world has failed") + occurrences(log, "warning: call "));
}

static int exchange_long_data(ferry_comm *world, void *argument)
{
    (void)argument;
    unsigned char data[4096] = {0};
    return ferry_bcast(world, data, sizeof data, FERRY_BYTE, 0) != FERRY_OK;
}

static void start_a_world_in_a_child(ferry_comm *world)
{
    job_meet(world);
    const pid_t child = fork();
    if (child == 0) {
        const ferry_options options = {
            .size = sizeof options,
            .settings = "backend = ucx\nucx.transports = tcp,self\nucx.devices = lo"};
        alarm(20);
        MUST(ferry_run_threads(2, &options, exchange_long_data, NULL));
        _exit(0);
    }
    int ending = -1;
    REQUIRE(waitpid(child, &ending, 0) == child && ending == 0);
    job_meet(world);
}

static void a_forked_child_accepts_connections(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 2, .body = start_a_world_in_a_child});
}

static void ask_ucx_to_talk(void)
{
    setenv("UCX_TSL", "a misspelt name", 1);
}

static void what_ucx_says_goes_to_the_standard_error(void **state)
{
    (void)state;
    assert_non_null(strstr(
        job_run(&(job){.ranks = 2, .body = job_meet, .before_init = ask_ucx_to_talk}), "UCX_TSL"));
}

static void an_unknown_transport_is_refused_with_the_cure(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 2,
                   .settings = "ucx.transports = pigeon",
                   .refusal = FERRY_ERR_CONFIG,
                   .reason = "check ucx.transports"});
}

static void talk_without_a_path(ferry_comm *world)
{
    REQUIRE(ferry_barrier(world) == FERRY_ERR_TRANSPORT);
    REQUIRE(strstr(ferry_last_error(), "cannot reach rank"));
}

static void ranks_with_no_path_between_them_are_told(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 2, .settings = "ucx.transports = self", .body = talk_without_a_path});
}

/* ---- The watch's port ----------------------------------------------------------------------- */

static int strays;

/* With shared memory alone, the only TCP listener of this process is the watch's. */
static bool find_port(struct sockaddr_in *address)
{
    for (int descriptor = 0; descriptor < 128; descriptor++) {
        int listens = 0;
        socklen_t length = sizeof listens;
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &length);
        length = sizeof *address;
        if (listens && getsockname(descriptor, (struct sockaddr *)address, &length) == 0 &&
            address->sin_family != AF_UNIX)
            return true;
    }
    return false;
}

static void call_by_mistake(void)
{
    struct sockaddr_in address = {0};
    if (!find_port(&address))
        return;
    REQUIRE(address.sin_family == AF_INET && address.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
    static const char zeros[16];
    for (size_t bytes = 0; bytes <= sizeof zeros; bytes += 8, strays++) {
        const int stray = socket(AF_INET, SOCK_STREAM, 0);
        REQUIRE(connect(stray, (struct sockaddr *)&address, sizeof address) == 0);
        REQUIRE(write(stray, zeros, bytes) == (ssize_t)bytes);
        if (bytes > 0)
            close(stray);
    }
}

static void find_the_port_closed(ferry_comm *world)
{
    struct sockaddr_in address = {0};
    REQUIRE(strays > 0 && !find_port(&address));
    pause_for(0.1);
    job_meet(world);
}

static void stray_connections_do_no_harm(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 3,
                   .settings = "ucx.transports = sm,self",
                   .in_exchange = call_by_mistake,
                   .body = find_the_port_closed});
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_protocol_truncates_cleanly),
        cmocka_unit_test(only_ranks_that_talk_get_endpoints),
        cmocka_unit_test(registered_memory_is_pinned_for_as_long_as_it_is_used),
        cmocka_unit_test(a_long_wait_sleeps),
        cmocka_unit_test(a_message_ends_the_sleep),
        cmocka_unit_test(it_leaves_no_handler_descriptor_or_word_behind),
        cmocka_unit_test(a_forked_child_accepts_connections),
        cmocka_unit_test(what_ucx_says_goes_to_the_standard_error),
        cmocka_unit_test(an_unknown_transport_is_refused_with_the_cure),
        cmocka_unit_test(ranks_with_no_path_between_them_are_told),
        cmocka_unit_test(stray_connections_do_no_harm),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
