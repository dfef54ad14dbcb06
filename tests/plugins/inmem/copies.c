/* Copies between processes: who makes them, and by which route. */
#include "kernel.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The sender stays away until the message is whole, and later finds the CTS that was revoked. */
static void the_receiver_finishes_alone(int rank)
{
    ferry_comm *const world = join(NULL);
    for (int i = 1; i <= 6; i++) { /* more than it takes for staging to be tried */
        ferry_request *send = NULL;
        memset(in, i, BYTES);
        if (rank == 0)
            CHECK_OK(ferry_isend(world, in, BYTES, FERRY_BYTE, 1, 0, &send));
        else
            CHECK_OK(ferry_recv(world, out, BYTES, FERRY_BYTE, 0, 0, NULL));
        CHECK(rank == 0 || holds_only(out, BYTES, i));
        memset(out, 0, BYTES);
        job_meet();
        CHECK_OK(ferry_wait(&send, NULL));
        CHECK_OK(ferry_barrier(world));
        CHECK(writes == 0 && holds_only(out, BYTES, 0));
    }
    CHECK_OK(ferry_finalize(world));
}

/* Fragments for the revoked CTS would fill the inbox of a receiver that has gone off to compute. */
static void a_revoked_cts_leaves_the_inbox_free(int rank)
{
    enum { EAGER = 32 << 10 };
    ferry_comm *const world = join(NULL);
    for (int i = 0; i < 6; i++) {
        ferry_request *send = NULL;
        CHECK_OK(rank == 0 ? ferry_isend(world, in, BYTES, FERRY_BYTE, 1, 0, &send)
                           : ferry_recv(world, out, BYTES, FERRY_BYTE, 0, 0, NULL));
        job_meet();
        if (rank == 0) {
            CHECK_OK(ferry_wait(&send, NULL));
            CHECK_OK(ferry_isend(world, in, EAGER, FERRY_BYTE, 1, 0, &send));
            CHECK_OK(ferry_test(&send, NULL));
        }
        job_meet();
        CHECK(rank == 0 || ferry_recv(world, out, EAGER, FERRY_BYTE, 0, 0, NULL) == FERRY_OK);
    }
    CHECK_OK(ferry_finalize(world));
}

/* The ranks take turns, so no wait is long enough for a CTS to be revoked. In the last message, the
 * sender goes away after its first turn. */
static void an_isend_is_staged_while_its_sender_is_there(int rank)
{
    enum { LENGTH = 1000000, TURNS = 8, MESSAGES = 5 };
    ferry_comm *const world = join(NULL);
    for (int message = 0; message < MESSAGES; message++) {
        ferry_request *request = NULL;
        for (int i = 0; i < LENGTH; i++)
            in[i] = (unsigned char)(i % 251 + message);
        reads = 0;
        CHECK_OK(rank == 0 ? ferry_isend(world, in, LENGTH, FERRY_BYTE, 1, 0, &request)
                           : ferry_irecv(world, out, LENGTH, FERRY_BYTE, 0, 0, &request));
        const bool leaves = message == MESSAGES - 1;
        for (int turn = 1; turn <= (leaves ? 2 : 2 * TURNS); turn++) {
            job_meet();
            if (turn % 2 == rank && request)
                (void)ferry_test(&request, NULL);
        }
        job_meet();
        if (rank == 1) {
            CHECK_OK(ferry_wait(&request, NULL));
            CHECK(memcmp(in, out, LENGTH) == 0 && (reads > 0) == (message < 2 || leaves));
        }
        job_meet();
        CHECK_OK(ferry_wait(&request, NULL));
    }
    CHECK_OK(ferry_finalize(world));
}

/* Makes three kinds of long call, and returns whether the kernel copied for any. */
static bool uses_the_kernel(ferry_comm *world, int rank)
{
    reads = writes = 0;
    memset(out, 0, BYTES);
    CHECK_OK(rank == 0 ? ferry_send(world, in, BYTES, FERRY_BYTE, 1, 0)
                       : ferry_recv(world, out, BYTES, FERRY_BYTE, 0, 0, NULL));
    CHECK(holds_only(out, BYTES, rank));
    CHECK_OK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM));
    CHECK(holds_only(out, BYTES, 3));
    CHECK_OK(ferry_allgather(world, in, out, BYTES / 2, FERRY_BYTE));
    CHECK(holds_only(out, BYTES / 2, 1) && holds_only(out + BYTES / 2, BYTES / 2, 2));
    return reads + writes > 0;
}

static void auto_tries_each_route_and_on_never_stages(int rank)
{
    ferry_comm *const tuned = join(NULL);
    ferry_comm *const direct = join("inmem.single_copy = on");
    for (int i = 0; i < 6; i++) {
        CHECK(uses_the_kernel(tuned, rank) == (i < 2));
        CHECK(uses_the_kernel(direct, rank));
    }
    CHECK_OK(ferry_finalize(direct));
    CHECK_OK(ferry_finalize(tuned));
}

static void shared_cores_leave_the_kernel_to_a_receiver_that_is_alone(int rank)
{
    CHECK(setenv("PRETENDED_CORES", "1", 1) == 0);
    ferry_comm *const world = join(NULL);
    for (int i = 0; i < 6; i++)
        CHECK(!uses_the_kernel(world, rank));
    CHECK_OK(ferry_finalize(world));
    the_receiver_finishes_alone(rank);
}

/* A receive that waited for the sender would take more than one test. Once the sender is back, its
 * next message is staged again. */
static void a_sender_that_is_away_is_waited_for_only_once(int rank)
{
    enum { MESSAGES = 5 };
    CHECK(setenv("PRETENDED_CORES", "1", 1) == 0);
    ferry_comm *const world = join(NULL);
    ferry_request *requests[MESSAGES] = {NULL};
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        CHECK_OK(ferry_isend(world, in, MIDDLING, FERRY_BYTE, 1, 0, &requests[i]));
    job_meet();
    for (int i = 0; rank == 1 && i < MESSAGES; i++) {
        CHECK_OK(ferry_irecv(world, out, MIDDLING, FERRY_BYTE, 0, 0, &requests[i]));
        CHECK_OK((i == 0 ? ferry_wait : ferry_test)(&requests[i], NULL));
    }
    job_meet();
    CHECK_OK(ferry_waitall(MESSAGES, requests, NULL));
    reads = writes = 0;
    memset(out, 0, MIDDLING);
    CHECK(rank == 1 || ferry_isend(world, in, MIDDLING, FERRY_BYTE, 1, 0, requests) == FERRY_OK);
    job_meet();
    if (rank == 1) {
        CHECK_OK(ferry_probe(world, 0, 0, NULL));
        CHECK_OK(ferry_irecv(world, out, MIDDLING, FERRY_BYTE, 0, 0, requests));
    }
    job_meet();
    CHECK(rank == 1 || ferry_test(requests, NULL) == FERRY_AGAIN);
    job_meet();
    CHECK_OK(ferry_wait(requests, NULL));
    CHECK(reads == 0 && writes == 0 && holds_only(out, MIDDLING, rank));
    CHECK_OK(ferry_finalize(world));
}

/* Rank 0 has tried the kernel's copy and is on to staging, while rank 1 has tried nothing. */
static void an_exchange_takes_the_lower_ranks_route(int rank)
{
    ferry_comm *const world = join(NULL);
    for (int i = 0; i < 3; i++) {
        const int sender = i < 2;
        reads = writes = 0;
        CHECK_OK(rank == sender ? ferry_send(world, in, BYTES, FERRY_BYTE, !rank, 0)
                                : ferry_recv(world, out, BYTES, FERRY_BYTE, !rank, 0, NULL));
    }
    CHECK(reads == 0 && writes == 0 && holds_only(out, BYTES, 2 - rank));
    CHECK_OK(ferry_finalize(world));
}

static bool explains(ferry_comm *world, ferry_collective collective, const char *algorithm)
{
    ferry_choice choice;
    CHECK_OK(ferry_explain(world, collective, MIDDLING, FERRY_BYTE, FERRY_SUM, &choice));
    return strcmp(choice.algorithm, algorithm) == 0;
}

/* Only one rank may run on all the cores. */
static void shared_cores_stage_more_and_all_ranks_agree(int rank)
{
    for (int cores = 2; cores <= 3; cores++) {
        CHECK(setenv("PRETENDED_CORES", rank != 1 ? "1" : cores == 2 ? "2" : "3", 1) == 0);
        ferry_comm *const world = join("inmem.staged_limit = 8K");
        CHECK(explains(world, FERRY_ALLGATHER, cores == 2 ? "staged" : "direct or staged"));
        CHECK(explains(world, FERRY_ALLGATHERV, cores == 2 ? "staged" : "direct or staged"));
        memset(out, 0, BYTES);
        CHECK_OK(ferry_allgather(world, in, out, MIDDLING, FERRY_BYTE));
        CHECK((writes > 0) == (cores == 3) && holds_only(out + 2 * MIDDLING, MIDDLING, 3));
        CHECK_OK(ferry_finalize(world));
    }
}

/* The receiver needs nothing more of the sender or the kernel, and the send still awaits it. */
static void a_short_synchronous_send_brings_its_data(int rank)
{
    enum { SENT = 10000 };
    ferry_comm *const world = join(NULL);
    ferry_request *send = NULL;
    if (rank == 0) {
        CHECK_OK(ferry_issend(world, in, SENT, FERRY_BYTE, 1, 0, &send));
        CHECK_EQUAL(ferry_test(&send, NULL), FERRY_AGAIN);
    }
    job_meet();
    CHECK(rank == 0 || ferry_recv(world, out, BYTES, FERRY_BYTE, 0, 0, NULL) == FERRY_OK);
    job_meet();
    CHECK_OK(ferry_wait(&send, NULL));
    CHECK(holds_only(out, SENT, rank) && out[SENT] == 0 && reads == 0);
    CHECK_OK(ferry_finalize(world));
}

static void meet_once(void)
{
    before_read = before_write = NULL;
    job_meet();
}

/* Neither side's first chunk can go on until the other side has one too. */
static void a_waiting_sender_copies_too(int rank)
{
    ferry_comm *const world = join("inmem.single_copy = on");
    before_read = before_write = meet_once;
    if (rank == 0)
        CHECK_OK(ferry_send(world, in, BYTES, FERRY_BYTE, 1, 0));
    else
        CHECK_OK(ferry_recv(world, out, BYTES, FERRY_BYTE, 0, 0, NULL));
    CHECK(rank == 0 ? writes > 0 : reads > 0 && holds_only(out, BYTES, 1));
    CHECK_OK(ferry_finalize(world));
}

static void window_memory_needs_no_kernel(int rank)
{
    ferry_comm *const world = join(NULL);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, 2 * BYTES, &window));
    unsigned char *const base = ferry_window_base(window);
    memcpy(base, in, BYTES);
    CHECK_OK(ferry_allreduce(world, base, base + BYTES, BYTES, FERRY_UINT8, FERRY_SUM));
    CHECK(holds_only(base + BYTES, BYTES, 3));
    CHECK_OK(ferry_bcast(world, base, BYTES, FERRY_BYTE, 1));
    CHECK(holds_only(base, BYTES, 2));
    CHECK_OK(rank == 0 ? ferry_send(world, base + BYTES, BYTES, FERRY_BYTE, 1, 0)
                       : ferry_recv(world, base, BYTES, FERRY_BYTE, 0, 0, NULL));
    CHECK(holds_only(base, BYTES, 2 + rank) && reads == 0 && writes == 0);
    CHECK_OK(ferry_finalize(world));
}

/* They are freed in another order than they were made in, and later ones take their addresses. */
static void each_of_many_windows_is_found(int rank)
{
    enum { WINDOWS = 300, SENT = 40000 };
    ferry_comm *const world = join("inmem.single_copy = on");
    ferry_window *windows[WINDOWS] = {0};
    for (int step = 0; step < 3 * WINDOWS; step++) {
        ferry_window **const window = &windows[step < WINDOWS ? step : step * 7 % WINDOWS];
        CHECK(!*window || ferry_window_free(*window) == FERRY_OK);
        CHECK_OK(ferry_window_create(world, SENT + (size_t)step % 5 * 4096, window));
        void *const older =
            memset(ferry_window_base(windows[step / 3]), step % 100 * (1 - rank), SENT);
        CHECK_OK(ferry_bcast(world, older, SENT, FERRY_BYTE, 0));
        CHECK(holds_only(older, SENT, step % 100));
    }
    CHECK(reads == 0 && writes == 0);
    CHECK_OK(ferry_finalize(world));
}

static void long_puts_and_gets_arrive_whole(int rank)
{
    enum { PUT = BYTES - MIDDLING };
    ferry_comm *const world = join("inmem.cached_limit = 1M");
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, BYTES, &window));
    unsigned char *const base = ferry_window_base(window);
    for (size_t i = 0; i < BYTES; i++)
        in[i] = (unsigned char)(i % 251);
    CHECK_OK(ferry_put(window, in, PUT, 1 - rank, 1));
    CHECK_OK(ferry_fence(window));
    CHECK(base[0] == 0 && memcmp(base + 1, in, PUT) == 0 && base[PUT + 1] == 0);
    CHECK_OK(ferry_get(window, out, PUT, 1 - rank, 1));
    CHECK_OK(ferry_fence(window));
    CHECK(memcmp(out, in, PUT) == 0 && out[PUT] == 0);
    CHECK_OK(ferry_finalize(world));
}

/* Rank 1 is still leaving ferry_window_free() when it is offered memory at the window's address. */
static void a_freed_windows_address_is_ordinary_memory(int rank)
{
    enum { SENT = 1 << 16 };
    ferry_comm *const world = join(NULL);
    cpu_set_t one;
    CPU_ZERO(&one);
    int core = sched_getcpu();
    CHECK_OK(ferry_bcast(world, &core, 1, FERRY_INT32, 0));
    CPU_SET(core, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    for (int round = 1; round <= 30; round++) {
        ferry_window *window = NULL;
        ferry_request *receive = NULL;
        CHECK_OK(ferry_window_create(world, SENT, &window));
        void *const base = ferry_window_base(window);
        if (rank == 1)
            CHECK_OK(ferry_irecv(world, out, SENT, FERRY_BYTE, 0, 0, &receive));
        else if (round % 2 == 0)
            usleep(100);
        CHECK_OK(ferry_window_free(window));
        if (rank == 0) {
            CHECK(mmap(base, SENT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
                  base);
            memset(base, round, SENT);
            CHECK_OK(ferry_send(world, base, SENT, FERRY_BYTE, 1, 0));
            CHECK(munmap(base, SENT) == 0);
        }
        CHECK_OK(ferry_wait(&receive, NULL));
        CHECK(rank == 0 || holds_only(out, SENT, round));
    }
    CHECK_OK(ferry_finalize(world));
}

static void a_later_denial_names_the_cure(int rank)
{
    ferry_comm *const world = join("inmem.single_copy = on");
    denied = rank == 1;
    CHECK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM) == FERRY_ERR_TRANSPORT);
    CHECK(error_says("inmem.single_copy = off"));
    CHECK_OK(ferry_finalize(world));
}

static void one_ranks_denial_makes_all_stage(int rank)
{
    denied = rank == 1;
    const ferry_options insisting = job_options("inmem.single_copy = on");
    ferry_comm *world = NULL;
    CHECK(ferry_init(&insisting, &world) == FERRY_ERR_CONFIG && error_says("process_vm_readv"));

    world = join(NULL);
    CHECK_OK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM));
    CHECK(holds_only(out, BYTES, 3) && reads == 0 && writes == 0);
    CHECK_OK(ferry_finalize(world));
}

int main(int argc, char **argv)
{
    CHECK(setenv("PRETENDED_CORES", "64", 1) == 0);
    const test_case tests[] = {
        TEST_PROGRAM(the_receiver_finishes_alone, .ranks = 2),
        TEST_PROGRAM(a_revoked_cts_leaves_the_inbox_free, .ranks = 2),
        TEST_PROGRAM(an_isend_is_staged_while_its_sender_is_there, .ranks = 2),
        TEST_PROGRAM(auto_tries_each_route_and_on_never_stages, .ranks = 2),
        TEST_PROGRAM(shared_cores_leave_the_kernel_to_a_receiver_that_is_alone, .ranks = 2),
        TEST_PROGRAM(a_sender_that_is_away_is_waited_for_only_once, .ranks = 2),
        TEST_PROGRAM(an_exchange_takes_the_lower_ranks_route, .ranks = 2),
        TEST_PROGRAM(shared_cores_stage_more_and_all_ranks_agree, .ranks = 3),
        TEST_PROGRAM(a_short_synchronous_send_brings_its_data, .ranks = 2),
        TEST_PROGRAM(a_waiting_sender_copies_too, .ranks = 2),
        TEST_PROGRAM(window_memory_needs_no_kernel, .ranks = 2),
        TEST_PROGRAM(each_of_many_windows_is_found, .ranks = 2),
        TEST_PROGRAM(long_puts_and_gets_arrive_whole, .ranks = 2),
        TEST_PROGRAM(a_freed_windows_address_is_ordinary_memory, .ranks = 2),
        TEST_PROGRAM(a_later_denial_names_the_cure, .ranks = 2),
        TEST_PROGRAM(one_ranks_denial_makes_all_stage, .ranks = 2),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
