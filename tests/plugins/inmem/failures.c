/* A peer that stops or dies in the middle of a copy, and what it may touch after a failure. */
#include "kernel.h"
#include "usage.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PATTERN = 0x5a };

static void stop(void)
{
    before_write = NULL;
    raise(SIGSTOP);
}

static void a_stopped_peer_writes_nothing_when_it_resumes(int rank)
{
    ferry_comm *const world = join("inmem.single_copy = on\ntimeout = 1s");
    int pid = getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    before_write = rank == 1 ? stop : NULL;
    CHECK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM) == FERRY_ERR_TIMEOUT);
    CHECK(error_says("for rank 1"));
    memset(out, PATTERN, BYTES);
    CHECK(rank == 1 || kill(pid, SIGCONT) == 0);
    job_meet();
    CHECK(holds_only(out, BYTES, PATTERN) && (rank == 0 || writes == 1));
    CHECK_OK(ferry_finalize(world));
}

static int own_rank;
static pthread_t main_thread;

static void *go_on_without_main(void *unused)
{
    (void)unused;
    CHECK(pthread_join(main_thread, NULL) == 0);
    a_stopped_peer_writes_nothing_when_it_resumes(own_rank);
    exit(0);
}

/* The kernel finds no memory behind the pid of such a process, and never shows it as stopped. */
static void processes_whose_main_threads_have_exited_do_the_same(int rank)
{
    pthread_t heir;
    own_rank = rank;
    main_thread = pthread_self();
    CHECK(pthread_create(&heir, NULL, go_on_without_main, NULL) == 0);
    pthread_exit(NULL);
}

static void stop_in_sum(const void *left, void *right, size_t count, ferry_type type, void *stops)
{
    (void)type;
    if (*(bool *)stops)
        raise(SIGSTOP);
    *(bool *)stops = false;
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)right)[i] += ((const unsigned char *)left)[i];
}

/* Rank 0 has done its part, so rank 1 ends well, with inputs that it reads after the failure. */
static void a_peer_that_stops_while_it_combines_holds_nobody(int rank)
{
    enum { SHARE = 1 << 16 }; /* one chunk */
    ferry_comm *const world =
        join(rank == 0 ? "inmem.single_copy = on\ntimeout = 1s" : "inmem.single_copy = on");
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, 3 * SHARE, &window));
    unsigned char *const base = ferry_window_base(window);
    memcpy(base, in, 2 * SHARE);
    int pid = getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    bool stops = rank == 1;
    ferry_op op;
    CHECK_OK(ferry_op_create("stop in sum", stop_in_sum, &stops, &op));
    const ferry_status status =
        ferry_reduce_scatter(world, base, base + 2 * SHARE, SHARE, FERRY_UINT8, op);
    CHECK(rank == 1 ? holds_only(base + 2 * SHARE, SHARE, 3) : status == FERRY_ERR_TIMEOUT);
    memset(base, PATTERN, 3 * SHARE);
    CHECK(rank == 1 || kill(pid, SIGCONT) == 0);
    job_meet();
    CHECK(holds_only(base, 3 * SHARE, PATTERN));
    CHECK_OK(ferry_finalize(world));
}

static void no_put_lands_after_a_failure(int rank)
{
    ferry_comm *const world = join(NULL);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, 8, &window));
    CHECK_OK(ferry_get(window, out, 8, 0, 0)); /* a window's first access looks for news */
    CHECK_OK(ferry_fence(window));
    job_meet();
    CHECK(rank == 1 || ferry_abort(world, NULL) == FERRY_OK);
    job_meet();
    (void)ferry_put(window, in, 8, 0, 0); /* rank 1 has yet to learn of the failure */
    CHECK(ferry_fence(window) == FERRY_ERR_ABORTED);
    job_meet();
    CHECK(holds_only(ferry_window_base(window), 8, 0));
    CHECK_OK(ferry_finalize(world));
}

/* Rank 0 has done its part of the barrier, so rank 1 has no need to wait. */
static void no_collective_starts_after_a_failure(int rank)
{
    ferry_comm *const world = join(NULL);
    ferry_request *request = NULL;
    job_meet();
    if (rank == 0) {
        CHECK_OK(ferry_ibarrier(world, &request));
        CHECK_OK(ferry_abort(world, NULL));
    }
    job_meet();
    if (rank == 1) {
        (void)ferry_ibarrier(world, &request);
        CHECK(!request || ferry_wait(&request, NULL) == FERRY_ERR_ABORTED);
    }
    CHECK_OK(ferry_finalize(world));
}

static void vanish(void)
{
    _exit(0);
}

static unsigned char *trap;

static void stop_and_disarm(int signal)
{
    (void)signal;
    job_meet();
    raise(SIGSTOP);
    mprotect(trap, (size_t)getpagesize(), PROT_READ);
}

/* This rank will stop when it touches the page of that byte. */
static void set_trap(unsigned char *byte)
{
    trap = byte - (uintptr_t)byte % (uintptr_t)getpagesize();
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stop_and_disarm}, NULL) == 0);
    CHECK(mprotect(trap, (size_t)getpagesize(), PROT_NONE) == 0);
}

static void resume_to_its_end(pid_t pid)
{
    const int ended = (int)syscall(SYS_pidfd_open, pid, 0);
    CHECK(ended >= 0);
    do
        kill(pid, SIGCONT);
    while (poll(&(struct pollfd){.fd = ended, .events = POLLIN}, 1, 10) == 0);
}

static size_t private_bytes(void)
{
    return status_bytes("/proc/self/smaps_rollup", "Anonymous:");
}

/* Rank 1 stops half-way through reading what it puts at rank 0, and rank 2 then dies. */
static void a_peer_that_is_stopped_in_a_put_delays_no_error(int rank)
{
    enum { OFFSET = 3 * BYTES + 100, WINDOW = OFFSET + BYTES };
    ferry_comm *const world = join(NULL);
    ferry_window *older = NULL, *window = NULL;
    CHECK_OK(ferry_window_create(world, 8, &older));
    CHECK_OK(ferry_window_create(world, WINDOW, &window));
    unsigned char *const base = ferry_window_base(window);
    memset(base, PATTERN, OFFSET);
    int pid = getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    if (rank == 1) {
        set_trap(in + BYTES / 2 + MIDDLING);
        CHECK_OK(ferry_put(window, in, BYTES, 0, OFFSET));
        CHECK(ferry_fence(window) == FERRY_ERR_PEER_LOST);
        CHECK_OK(ferry_finalize(world));
        return;
    }
    const size_t before = private_bytes();
    job_meet();
    if (rank == 2)
        vanish();
    CHECK(ferry_recv(world, NULL, 0, FERRY_BYTE, 2, 0, NULL) == FERRY_ERR_PEER_LOST);
    CHECK(private_bytes() < before + BYTES / 2); /* a chunk, however long the put */
    memcpy(out, base + OFFSET, BYTES);
    CHECK(!holds_only(out, BYTES, 2) && !holds_only(out, BYTES, 0));
    resume_to_its_end(pid);
    CHECK(holds_only(base, OFFSET, PATTERN) && memcmp(out, base + OFFSET, BYTES) == 0);
    CHECK_OK(ferry_finalize(world));
}

/* Rank 1 stops while it writes its share to rank 0. */
static void allocated_memory_is_safe_from_a_stopped_peer(int rank)
{
    ferry_comm *const world = join(rank == 0 ? "timeout = 1s" : NULL);
    int pid = getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    void *share = NULL, *all = NULL;
    CHECK_OK(ferry_alloc(world, BYTES, &share));
    CHECK_OK(ferry_alloc(world, 2 * BYTES, &all));
    memset(share, rank + 1, BYTES);
    ferry_request *request = NULL;
    if (rank == 1)
        set_trap((unsigned char *)share + BYTES / 2 + MIDDLING);
    CHECK_OK(ferry_igather(world, share, all, BYTES, FERRY_BYTE, 0, &request));
    if (rank == 0)
        job_meet();
    CHECK_EQUAL(ferry_wait(&request, NULL), FERRY_ERR_TIMEOUT);
    if (rank == 0) {
        memcpy(out, (char *)all + BYTES, BYTES);
        CHECK(holds_only(out, BYTES / 2, 2) && !holds_only(out, BYTES, 2));
        resume_to_its_end(pid);
        CHECK(memcmp(out, (char *)all + BYTES, BYTES) == 0);
    }
    CHECK_OK(ferry_finalize(world));
}

static atomic_bool counting = true;

/* Adds 1 to a word in each page, round after round. Returns NULL if none was ever lost. */
static void *count_in_pages(void *base)
{
    volatile uint32_t *const words = base;
    for (uint32_t round = 0; counting; round++)
        for (size_t i = 0; i < BYTES / sizeof *words; i += 1024)
            if (words[i]++ != round)
                return base;
    return NULL;
}

static void a_withdrawn_window_loses_no_write_of_another_thread(int rank)
{
    ferry_comm *const world = join(NULL);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, BYTES, &window));
    int pid = getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    if (rank == 1) {
        set_trap(in + MIDDLING);
        (void)ferry_put(window, in + MIDDLING, 4, 0, 4); /* beside the first of those words */
        return;
    }
    pthread_t counter;
    void *lost = NULL;
    CHECK(pthread_create(&counter, NULL, count_in_pages, ferry_window_base(window)) == 0);
    job_meet();
    CHECK_OK(ferry_abort(world, NULL));
    resume_to_its_end(pid);
    counting = false;
    CHECK(pthread_join(counter, &lost) == 0 && !lost);
    CHECK(((const uint32_t *)ferry_window_base(window))[1] == 0);
    CHECK_OK(ferry_finalize(world));
}

static void a_death_in_mid_copy_is_a_lost_peer(int rank)
{
    ferry_comm *const world = join("inmem.single_copy = on");
    before_write = rank == 1 ? vanish : NULL;
    int lost = -1;
    CHECK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM) == FERRY_ERR_PEER_LOST);
    CHECK(ferry_comm_status(world, &lost) == FERRY_ERR_PEER_LOST && lost == 1);
    CHECK_OK(ferry_finalize(world));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(a_stopped_peer_writes_nothing_when_it_resumes, .ranks = 2),
        TEST_PROGRAM(processes_whose_main_threads_have_exited_do_the_same, .ranks = 2),
        TEST_PROGRAM(a_peer_that_stops_while_it_combines_holds_nobody, .ranks = 2),
        TEST_PROGRAM(no_put_lands_after_a_failure, .ranks = 2),
        TEST_PROGRAM(no_collective_starts_after_a_failure, .ranks = 2),
        TEST_PROGRAM(a_peer_that_is_stopped_in_a_put_delays_no_error, .ranks = 3),
        TEST_PROGRAM(allocated_memory_is_safe_from_a_stopped_peer, .ranks = 2),
        TEST_PROGRAM(a_withdrawn_window_loses_no_write_of_another_thread, .ranks = 2),
        TEST_PROGRAM(a_death_in_mid_copy_is_a_lost_peer, .ranks = 3),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
